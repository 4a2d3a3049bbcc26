"""Decides which responses a signal has: one after another, each in its simplest form."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.data.responses import Response
from fewer.data.sources import BRIEF
from fewer.diagnostics.responses.fitting import Explanation, Fitter
from fewer.diagnostics.responses.forms import in_best_form
from fewer.diagnostics.responses.record import Record
from fewer.diagnostics.responses.scan import Scanner
from fewer.significance.sign_flips import critical_score
from fewer.workers import stopping

_MOST_RESPONSES = 8
_FEWEST_LABELS = 60  # with fewer, only an exact law could pass the bar
_TRIED = 2  # of each scan's proposals
_SCANNED = 16  # of more channels, each round gives up the worse half
# The fitted noise takes in any slow response that is still missing. These taps leave it to be seen.
_MILD = np.array([1, -0.7])
# Of the variance, whitened or plain. In many rows, a response that leaves more may be significant,
# but it changes no error by more than the usual tolerance.
LEAVES = 0.96
# A response may only stand out once the others are known. So this many are taken on trial, if each
# leaves at most this share of the plain variance.
_ON_TRIAL, _TRIAL_LEAVES = 2, 0.85


def identify(record: Record, positions: Sequence[int], reach: int, among: int) -> list[Response]:
    """The responses to some channels, the strongest first.

    Each must stand out as the best of all filters and lags of `among` channels would not by luck.
    """
    if record.count < _FEWEST_LABELS or not len(positions):
        return []
    reach = min(reach, len(record.rows) - 1)
    scanner, found = Scanner(record, positions, reach), Explanation.empty(record)
    bar, on_trial = critical_score(among * scanner.comparisons) ** 2, 0
    for _ in range(_MOST_RESPONSES):
        stopping.check()
        more = _with_another(found, scanner)
        if min(more.noise[1] / found.noise[1], more.variance / found.variance) > LEAVES:
            break
        more = in_best_form(found, more.responses[-1], more.taps, reach)
        if _worth(more, found) < bar:
            if on_trial == _ON_TRIAL or more.variance > _TRIAL_LEAVES * found.variance:
                break
            on_trial += 1
        elif (delay := int(more.responses[-1].delay)) >= BRIEF:
            # The first rows of a recording answer to readings from before it.
            more = more.on(more.record.from_age(delay))
        found = more
    # The oldest was fitted without the later ones, which may even have taken its place.
    for _ in found.responses:
        others = found.without(0)
        again = in_best_form(others, found.responses[0], found.taps, reach)
        found = again if _worth(again, others) >= bar else others
    return [found.responses[k] for k in np.argsort(-found.outputs.var(axis=1), kind="stable")]


def _worth(richer: Explanation, simpler: Explanation) -> float:
    """The gain in χ², less 1 for each further weight of the new curve, which luck would give."""
    return richer.gain_over(simpler) - (len(richer.responses[-1].weights) - 1)


def _with_another(found: Explanation, scanner: Scanner) -> Explanation:
    scans = [scanner.proposals(found.record, found.residuals, t) for t in (found.taps, _MILD)]
    if (count := len(scanner.positions)) > _SCANNED:
        scanner.narrow([r.position for scan in scans for r in scan[: max(count // 3, _SCANNED)]])
    fitter = Fitter(found, found.taps, scanner.reach)
    proposals = dict.fromkeys(r for scan in scans for r in scan[:_TRIED])
    trials = [fitter.fit(replace(each, shape="pieces"), steps=1) for each in proposals]
    return max(trials, key=lambda trial: _worth(trial, found))
