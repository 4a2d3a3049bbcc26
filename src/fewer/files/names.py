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
    if not (wanted := [name for name in wanted if name]):
        return {}
    spelled = {tidy(name): name for name in known if name}
    exact = set(map(tidy, wanted))
    others = set() if exact <= spelled.keys() else spelled.keys() - exact
    counts = Counter(map(fold, others))
    folded = {fold(name): spelled[name] for name in others if counts[fold(name)] == 1}
    found = {name: spelled.get(tidy(name)) or folded.get(fold(name)) for name in wanted}
    return {name: own for name, own in found.items() if own}
