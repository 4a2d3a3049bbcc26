"""Under a horizon, a target may be forecast as a change from its present value."""

from dataclasses import replace
from functools import partial

import numpy as np

from fewer.data.channels import differences, learn_channels
from fewer.data.columns import Columns
from fewer.data.dataset import Dataset
from fewer.data.numbers import Numbers
from fewer.data.spikes import find_spikes


def as_changes(data: Dataset, which: np.ndarray) -> Dataset:
    """The same data, with `which` targets' scores as changes. Their own past is differenced too,
    so that nothing depends on a level that may drift out of its training range, unless another
    horizon needs that level."""
    assert data.present is not None
    assert isinstance(data.task, Numbers)
    levels = {target.column for k, target in enumerate(data.task.targets) if not which[k]}
    places = {t.column: k for k, t in enumerate(data.task.targets) if t.column not in levels}
    moves = Columns(
        [*places], differences(data.present[:, [*places.values()]], data.starts), {}, True
    )
    differenced, columns, on_spikes = learn_channels(
        moves,
        data.starts,
        partial(find_spikes, targets=data.targets),
        data.clock.source,
        data.repair,
    )
    notes = [f"In the changes from row to row: {note}" for note in on_spikes]
    values, channels = data.values.copy(), list(data.channels)
    place = {channel.column: i for i, channel in enumerate(channels)}
    for channel, column in zip(differenced, columns.T, strict=True):
        i = place[channel.column]
        values[:, i] = column
        channels[i] = replace(channel, differenced=True, sd=channel.sd or channels[i].sd)
    targets = np.where(np.isnan(data.present) & which, np.nan, data.targets)
    task = data.task.relearned(targets, data.present, which)
    return replace(data, values=values, channels=channels, task=task).relabelled(targets, *notes)
