"""A historian's export, in which each sensor stands beside a time of its own."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from fewer.data.ordering import PAUSE
from fewer.files.formats.raw import RawTable
from fewer.files.names import match
from fewer.files.request import Request
from fewer.files.schema.timing import first_times, kind_of

_PROBE = 100  # rows
_TIME_WORD = re.compile(r"(?i)(^|[\W_])(time|timestamp|ts)([\W_\d]|$)")


def split_pairs(raw: RawTable, request: Request) -> list[RawTable]:
    """A table for each column of times and the columns that go with it, or else `raw` alone."""
    if request.options.long or request.options.tabular or request.given.time:
        return [raw]
    used = [i for i, column in enumerate(raw.columns) if column.null_count < len(column)]
    asked = match([*request.needed, *request.given.keep, *request.given.ignore], raw.names).values()
    hinted = [i for i in used if _may_be_time(raw, i) and raw.names[i] not in asked]
    found = {i: first_times(raw, i, request) for i in hinted} if hinted[1:] else {}
    times = {i: seconds for i, seconds in found.items() if seconds is not None}
    order = used if not used or used[0] in times else used[::-1]  # a time may follow its value
    cuts = [at for at, i in enumerate(order) if i in times]
    blocks = [order[a:b] for a, b in pairwise([*cuts, len(order)]) if b - a > 1]
    if len(blocks) < 2 or cuts[0]:
        return [raw]
    if all(_ends_the_row(raw, blocks[0][0], block[0]) for block in blocks[1:]):
        return [raw]
    firsts, lasts = np.array([(times[own[0]].min(), times[own[0]].max()) for own in blocks]).T
    if firsts.max() > lasts.min() + PAUSE * (lasts - firsts).max():
        return [raw]  # times of another period, such as hours of operation, are readings
    # A second time of each row, such as when it arrived, keeps step with the first.
    own_rates = (lasts - firsts).max() > 1.2 * (lasts - firsts).min()
    alike = len({len(block) for block in blocks}) == 1 and len(blocks) == len(cuts)
    if not own_rates and not (alike and (len(blocks[0]) == 2 or len(blocks) > 2)):
        return [raw]
    return [_table(raw, block, request) for block in sorted(_with_extras_moved(raw, blocks))]


def _ends_the_row(raw: RawTable, start: int, end: int) -> bool:
    """Whether each row's period ends where the next row's begins."""
    starts, ends = (np.array(raw.text(i, slice(_PROBE)).to_pylist()) for i in (start, end))
    return any(np.mean(a[1:] == b[:-1]) > 0.5 for a, b in ((starts, ends), (ends, starts)))


def _may_be_time(raw: RawTable, column: int) -> bool:
    cells = raw.columns[column]
    written = pa.types.is_string(cells.type) and re.search(r"\w[-/:]|\d\.\d+\.", str(cells[0]))
    return bool(
        written or pa.types.is_timestamp(cells.type) or _TIME_WORD.search(raw.names[column])
    )


def _with_extras_moved(raw: RawTable, blocks: list[list[int]]) -> list[list[int]]:
    """A further column that outlasts its neighbour's times, such as remarks, joins the longest."""
    ends = {i: raw.select([i]).filled_rows().max(initial=0) for block in blocks for i in block}
    longest = max(blocks, key=lambda block: ends[block[0]])
    for block in [block for block in blocks if block is not longest]:
        for i in [i for i in block[2:] if ends[i] > ends[block[0]]]:
            block.remove(i)
            longest.append(i)
    return blocks


def _table(raw: RawTable, block: list[int], request: Request) -> RawTable:
    """Further columns that each pair has, such as "Quality", lose their name and are set aside."""
    table, counts = raw.select(block), Counter(raw.names)
    time, value, *others = table.names
    time = time if kind_of(table, 0, request) or counts[time] > 1 else "time"
    return replace(table, names=[time, value, *(name * (counts[name] == 1) for name in others)])
