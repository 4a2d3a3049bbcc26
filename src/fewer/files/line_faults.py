"""Tells the user what was wrong with a feed's lines."""

import logging

from fewer.files.lines import Record

_REPEATS = 5  # lines running on which one fault is reported


class FaultLog:
    """Reports records' faults, but a lasting one only on its first lines."""

    def __init__(self) -> None:
        self.lines = self.faulty = 0
        self._runs: dict[str, int] = {}

    def add(self, record: Record) -> None:
        self.lines += 1
        if not (record.faults or self._runs):
            return
        self.faulty += bool(record.faults)
        self._runs = {fault: self._runs.get(fault, 0) + 1 for fault in record.faults}
        for fault, run in self._runs.items():
            if run <= _REPEATS:
                more = " Not repeated while it lasts." if run == _REPEATS else ""
                logging.getLogger("fewer").warning(f"Line {record.line}: {fault}.{more}")
