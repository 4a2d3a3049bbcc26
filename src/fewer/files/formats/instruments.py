"""The channels of TDMS and MDF files, through the libraries of the extra 'instruments'."""

import gc
import io
import logging
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

import numpy as np
import pandas as pd

from fewer.data.durations import UNITS
from fewer.files.cells import TIME_NAME
from fewer.files.formats.channels import Channel, Found, Times, dated
from fewer.files.formats.columnar import SECONDS

_ONE_AT_A_TIME = threading.Lock()  # since stdout and the loggers belong to all threads


def read_tdms(file: io.BytesIO, count: Callable[[int], None]) -> Found:
    import nptdms

    count(len(file.getvalue()))
    with _overheard("nptdms.reader", "nptdms.tdms_segment", "nptdms.base_segment") as complaints:
        tdms, found = nptdms.TdmsFile.read(file), Found()
    last = tdms.file_status.channel_statuses or {}
    is_cut = any(own.read_length < own.expected_length for own in last.values())
    if tdms.file_status.incomplete_final_segment or any("incomplete" in c.msg for c in complaints):
        found.notes.append("read a TDMS file up to where it was cut short, as a power cut leaves")
    clocks: dict[tuple[object, ...], Times] = {}
    for channel in (channel for group in tdms.groups() for channel in group.channels()):
        # A block that is cut holds more of some channels than of others.
        lost = last[channel.path].read_length if is_cut and channel.path in last else 0
        values, name, facts = channel[: len(channel) - lost], channel.name, channel.properties
        if TIME_NAME.fullmatch(name) and (unit := UNITS.get(facts.get("unit_string", ""))):
            values, name = (values, name) if values.dtype.kind == "M" else (values * unit, SECONDS)
        step, offset = facts.get("wf_increment", 0), facts.get("wf_start_offset", 0)
        start = facts.get("wf_start_time", np.datetime64(0, "s"))
        unit = UNITS.get(facts.get("wf_xunit_string") or "s")  # none, as for a spectrum in Hz
        key = (start, step, offset, unit, len(values))
        if step and unit and key not in clocks:
            clocks[key] = dated((offset + step * np.arange(len(values))) * unit, start, "UTC")
        found.add(Channel(channel.group_name, name, values, clocks.get(key), zone="UTC"))
    if not found.channels and (found.notes or not tdms.groups()):
        raise EOFError("it ends before its first whole block")
    return found


def read_mdf(file: io.BytesIO, count: Callable[[int], None]) -> Found:
    found = Found()
    with _overheard("asammdf"), _open_mdf(file) as mdf:
        heads = [group.channel_group for group in mdf.groups]
        count(sum(head.cycles_nr * head.samples_byte_nr for head in heads))
        titles = [getattr(head, "acq_name", "") or head.comment.split("<")[0] for head in heads]
        repeats = Counter(titles)
        for i, title in enumerate(titles):
            title = title if title and repeats[title] == 1 else f"group{i + 1}"
            for channel in _mdf_channels(mdf, i, title):
                found.add(channel)
    return found


def _open_mdf(file: io.BytesIO) -> Any:
    import asammdf

    try:
        return asammdf.MDF(file)
    except Exception as error:
        cause = str(error)
    # A half-opened file fails again as it is collected, which would print a traceback.
    hook, sys.unraisablehook = sys.unraisablehook, lambda _: None
    gc.collect()
    sys.unraisablehook = hook
    raise ValueError(cause)


def _mdf_channels(mdf: Any, index: int, title: str) -> Iterator[Channel]:
    group, master = mdf.groups[index], mdf.masters_db.get(index)
    wanted = [(None, index, i) for i in range(len(group.channels)) if i != master]
    if not wanted or not group.channel_group.cycles_nr:
        return
    # asammdf fills what a file lacks with whatever was in memory.
    if len(seconds := mdf.get_master(index)) < group.channel_group.cycles_nr:
        raise EOFError(f"{title} lacks some of its rows")
    signals, start, times = (
        mdf.select(wanted, copy_master=False),
        pd.Timestamp(mdf.start_time),
        None,
    )
    name, kind = signals[0].master_metadata or ("", 0)
    if kind == 1:
        zone = start.strftime("%z")
        times = dated(seconds, start.to_datetime64(), zone and f"{zone[:3]}:{zone[3:]}")
    elif master is not None:  # an angle, a distance or a count
        yield Channel(title, name, seconds)
    for signal in signals:
        values, invalid = signal.samples, signal.invalidation_bits
        if values.dtype.kind == "S":
            texts, which = np.unique(values, return_inverse=True)
            values = np.char.decode(texts, signal.encoding or "latin-1", "replace")[which]
        yield Channel(
            title, signal.name, values, times, invalid if invalid is None else np.asarray(invalid)
        )


@contextmanager
def _overheard(*loggers: str) -> Iterator[list[logging.LogRecord]]:
    """The libraries' complaints, which they would print, even amid fewer's answers on stdout."""
    complaints: list[logging.LogRecord] = []
    keep: Any = complaints.append  # as a filter it gives None, and so lets nothing pass
    with _ONE_AT_A_TIME, redirect_stdout(io.StringIO()), ExitStack() as stack:
        for logger in map(logging.getLogger, loggers):
            logger.addFilter(keep)
            stack.callback(logger.removeFilter, keep)
        yield complaints
