"""Under a horizon, a target may be forecast as a change from its present value."""

from dataclasses import replace
from functools import partial

import numpy as np

from fewer.data.channels import differences, learn_channels
from fewer.data.columns import Columns
from fewer.data.dataset import Dataset
from fewer.data.spikes import find_spikes
from fewer.data.task import Numbers


def as_changes(data: Dataset, which: np.ndarray) -> Dataset:
    """The same data, with `which` targets' scores as changes. Their own past is differenced too,
    so that nothing depends on a level that may drift out of its training range."""
    assert data.present is not None
    names = [name for name, chosen in zip(data.target_names, which, strict=True) if chosen]
    moves = Columns(names, differences(data.present[:, which], data.starts), {}, True)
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
    task = Numbers.learn(
        data.target_names, targets, data.task.metric, data.horizon, data.present, which
    )
    return replace(data, values=values, channels=channels, task=task).relabelled(targets, *notes)
