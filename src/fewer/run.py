"""The way into every selection: short data is searched whole, and long data through a sample.

What only networks or long data need is imported when they come, since that takes time.
"""

from numbers import Integral
from typing import Any

from fewer.data.preparing import read_targets
from fewer.files.table import Table
from fewer.scale import sampling
from fewer.scale.archive import Archive
from fewer.scale.rows import in_memory
from fewer.selection.nested import Progress
from fewer.selection.select import arranged_for, checked_model, select
from fewer.selection.settings import NetworkSettings, Settings
from fewer.selection.summary import Outcome


def select_in_memory(
    settings: Settings, X: Any, y: Any, groups: Any = None, progress: Progress | None = None
) -> Outcome:
    arranged = arranged_for(settings, X, y, groups)
    if isinstance(settings, NetworkSettings):
        from fewer.selection.network.select import select_network

        return select_network(settings, arranged, progress)
    long = len(arranged.clock.starts) > sampling.GROWTH * sampling.SAMPLE_ROWS
    long &= not settings.pools  # its sample is as large as memory allows, and so can't be smaller
    if long and _may_sample(settings) and checked_model(settings).abilities.fits_from_sums:
        from fewer.scale.select import select_long

        return select_long(settings, in_memory(arranged, read_targets(arranged)), y, [], progress)
    return select(settings, arranged, y, progress)


def select_in_files(
    settings: Settings, files: Table | Archive, progress: Progress | None
) -> Outcome:
    """On what `open_files` gave."""
    if isinstance(files, Archive) and _may_sample(settings) and not settings.calendar:
        from fewer.scale.select import select_long

        return select_long(settings, files.blocks, files.y, files.remarks, progress)
    table = files.whole() if isinstance(files, Archive) else files
    y = table.y.squeeze(axis=1) if table.y.shape[1] else None
    return select_in_memory(settings, table.X, y, table.groups, progress)


def _may_sample(settings: Settings) -> bool:
    """The user's own splits name every row, and a network needs all."""
    return isinstance(settings.cv, Integral | None) and not isinstance(settings, NetworkSettings)
