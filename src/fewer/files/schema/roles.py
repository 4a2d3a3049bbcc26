"""What each column of a header is for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from fewer.errors import InputError, shown
from fewer.files.names import match
from fewer.files.request import Request


@dataclass(frozen=True)
class Roles:
    """Places in the header. Columns go by the names that they were asked for by."""

    needed: dict[str, int]
    ignored: dict[str, int]
    recording: int | None
    time: int | None  # if it is named
    long: list[int]  # a sensor's name and its value, if each row is one reading
    free: list[int]

    @classmethod
    def of(cls, names: Sequence[str], request: Request) -> Self:
        options, given = request.options, request.given
        first = {name: i for i, name in reversed(list(enumerate(names)))}
        place = {name: first[own] for name, own in match(request.named, names).items()}

        def places(wanted: Sequence[str | None]) -> dict[str, int]:
            return {name: place[name] for name in wanted if name in place}

        targets = [*places(request.targets).values()]
        uses = [place[n] for n in (options.recording, given.time, *options.long) if n in place]
        uses += targets + [i for i in places(given.ignore).values() if i in targets]
        for i in [i for i in uses if uses.count(i) > 1][:1]:
            raise InputError(f"The column {shown(names[i])} is named for two uses. Give it one.")
        long, taken = [*places(options.long).values()], {*place.values()}
        return cls(
            places(request.needed),
            places(options.ignore),
            place.get(options.recording or ""),
            place.get(request.time or ""),
            long if len(long) == 2 else [],
            [i for i in range(len(names)) if i not in taken],
        )

    def has_only_readings(self, names: Sequence[str], request: Request) -> bool:
        """With nothing but a model's readings, an empty row is one in which none was heard."""
        wanted = request.needed if request.late_labels else request.inputs or []
        places = {self.needed.get(name) for name in wanted}
        return all(i in places for i, name in enumerate(names) if name)
