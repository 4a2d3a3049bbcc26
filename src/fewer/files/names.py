"""Column names, forgiving spaces and letter case."""

import unicodedata
from collections import Counter
from collections.abc import Iterable


def tidy(name: str) -> str:
    """A name without the spaces around it, or line breaks inside it."""
    return " ".join(unicodedata.normalize("NFC", name).split())


def fold(name: str) -> str:
    """What all spellings of a name have in common."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def match(wanted: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """The known name for each wanted one that has a single match. Exact spellings go first.

    >>> match(["level", "t", "T"], ["LEVEL", "t"])
    {'level': 'LEVEL', 't': 't'}
    """
    wanted, spelled = list(wanted), {tidy(name): name for name in known if name}
    others = spelled.keys() - map(tidy, wanted)
    counts = Counter(map(fold, others))
    folded = {fold(name): spelled[name] for name in others if counts[fold(name)] == 1}
    found = {name: spelled.get(tidy(name)) or folded.get(fold(name)) for name in wanted}
    return {name: own for name, own in found.items() if own}


def listed(names: Iterable[str], most: int = 6) -> str:
    """Some names, for a message."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


def shown(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
