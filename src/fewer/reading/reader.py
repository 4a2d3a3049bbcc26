"""From files to a table."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fewer.reading.table import Table


def read(paths: Any, targets: str | Sequence[str] = (), **options: Any) -> Table:
    paths = paths if isinstance(paths, list | tuple) else [paths]
    targets = [targets] if isinstance(targets, str) else list(targets or ())
    frame = pd.concat(map(pd.read_csv, paths), keys=range(len(paths)))
    groups = frame.index.get_level_values(0)
    frame = frame.reset_index(drop=True)
    recipe = {key: options[key] for key in ("recording", "time") if options.get(key)}
    if "recording" in recipe:
        groups = pd.MultiIndex.from_arrays([groups, frame[recipe["recording"]]])
    labels = frame[[*recipe.values()]]
    X = frame.drop(columns=[*targets, *labels, *options.get("ignore", ())])
    return Table(X, frame[targets].astype(float), pd.factorize(groups)[0], recipe, labels)


def read_like(
    paths: Any,
    recipe: dict[str, Any] | None,
    inputs: Sequence[str],
    targets: Sequence[str] = (),
    *,
    categories: Sequence[str] = (),
    **options: Any,
) -> Table:
    table = read(paths, targets, **(recipe or {}) | options)
    X = pd.concat([table.X, table.y], axis=1)[list(inputs)]
    return Table(X, table.y, table.groups, table.recipe, table.labels)
