"""The terms that a forecaster chooses from.

None holds a centre or a scale, so none needs to see data first, and a change of units only
changes its weight.
"""

from collections.abc import Sequence
from itertools import combinations

from fewer.errors import InputError
from fewer.terms import Term

MOST_INPUTS = 2000  # each model holds the products of all pairs of terms: 20 MB at this many
INPUT_TERMS = 200  # with many inputs, each gets fewer terms, since a row costs their square
_LINEAR = ("reading", "lag", "mean")


def check_input_count(count: int) -> None:
    if count > MOST_INPUTS:
        raise InputError(
            f"There are {count:,} inputs, and a stream's limit is {MOST_INPUTS:,}. "
            "Find those that matter with `fewer screen` or `fewer select`, and pass only them."
        )


def usual(target: str) -> Term:
    """The target's average over recent periods, at the position being forecast."""
    return Term.of(usual_name(target))


def usual_name(target: str) -> str:
    return f"usual {target}"


def lag_in_period(period: int, horizon: int) -> int:
    """How far back the latest row lies that has the position being forecast."""
    return -horizon % period


def is_linear(term: Term) -> bool:
    return term.op in _LINEAR and all(map(is_linear, term.args))


def target_terms(target: str, period: int | None, horizon: int) -> list[Term]:
    """Terms of the target's own past, the plainest first."""
    y = Term.of(target)
    # A short period is the natural window; a long one would bring too many lags.
    span = period if period and 4 < period <= 32 else 12
    windows = sorted({3, 4, 8, span, 2 * span, 4 * span})
    linear = [y.lag(rows) for rows in range(2 * span + 1)] + [y.mean(rows) for rows in windows]
    spreads = [y.sd(rows) for rows in (2, *windows[:-1])]
    recent = [y.lag(rows) for rows in range(4)]
    levels = [y.mean(4), y.mean(span)]
    if period:
        back = lag_in_period(period, horizon)
        linear += [y.lag(back + cycles * period) for cycles in range(4)]
        linear += [y.lag(max(back - 1, 0)), y.lag(back + 1), y.lag(back + horizon)]
        linear += [y.mean(rows).lag(back + horizon) for rows in (2, 4, span)]
        linear += [y.mean(2 * half + 1).lag(back - half) for half in (2, 8) if half <= back]
        linear += [usual(target).lag(rows) for rows in (0, horizon, horizon + 1)]
        recent.append(y.lag(back))
    curved = [abs(term).sqrt() for term in recent + levels]
    curved += [abs(term).log() for term in levels]
    curved += [term.sqrt() for term in spreads]
    curved += [term**2 for term in recent] + [abs(y), abs(y.lag(1)), y**3]
    curved += [first * second for first, second in combinations(recent[:3], 2)]
    if period:
        spreads += [y.sd(rows).lag(back + horizon) for rows in (2, 4, span)]
        spreads += [y.sd(2).lag(rows) for rows in (1, 2, 3)]
        curved += [abs(y.lag(rows)).sqrt() for rows in range(4, span + 2)]
    return list(dict.fromkeys(linear + spreads + curved))


def input_terms(target: str, known: Sequence[str], new: Sequence[str]) -> list[Term]:
    """Terms for the `new` inputs: the most useful kinds, as far as there is room."""
    y, inputs, others = Term.of(target), list(map(Term.of, new)), list(map(Term.of, known))
    pairs = [(u, v) for i, u in enumerate(inputs) for v in others + inputs[:i]]
    kinds = [
        *([u.lag(rows) for u in inputs] for rows in (1, 2, 3)),
        [u**2 for u in inputs],
        [v * u for u, v in pairs] if len(pairs) <= INPUT_TERMS else [],
        *([u.lag(rows) for u in inputs] for rows in (4, 5)),
        *([u.mean(rows) for u in inputs] for rows in (4, 16)),
        [u * y for u in inputs],
        [abs(u) for u in inputs],
        [u**3 for u in inputs],
        [abs(u).sqrt() for u in inputs],
        [abs(u).log() for u in inputs],
        *([u.lag(rows) for u in inputs] for rows in (6, 7, 8)),
        *([u.lag(rows) ** 2 for u in inputs] for rows in (1, 2)),
        [(v * u).lag(1) for u, v in pairs] if len(pairs) <= INPUT_TERMS else [],
        [u.sd(8) for u in inputs],
        *([u.lag(rows) for u in inputs] for rows in (9, 10, 11, 12)),
    ]
    terms, room = list(inputs), INPUT_TERMS * len(new) / (len(known) + len(new))
    for kind in kinds:
        if len(terms) + len(kind) <= room:
            terms += kind
    return terms
