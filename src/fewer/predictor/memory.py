"""How long a model's past matters, from how its answers differ once that past is forgotten."""

import numpy as np

from fewer.data.channels import Channel
from fewer.predictor.engine import Engine
from fewer.predictor.excerpt import Excerpt

LONGEST = 1000  # rows: a longer memory is reported as this
# The past matters while forgetting it adds this share to the squared error, or 5% to the RMSE.
_MATTERS = 0.1
# In the scores' units: the error of a model that states none, and the least that is assumed.
_USUAL_ERROR, _LEAST_ERROR = 0.1, 0.001
_RESTARTS, _LEAD = 4, 550  # the first restart is half-way along a stretch of the excerpt


def memory_of(engine: Engine, excerpt: Excerpt | None) -> int:
    if engine.task.pools:
        return LONGEST
    if not engine.remembers:
        return 0
    error = engine.errors.rms / engine.task.scale if engine.errors else _USUAL_ERROR
    values = _probe(engine.watch.channels, excerpt)
    warm = engine.scores(values, np.arange(len(values)) == 0)[_LEAD:]
    cold = engine.scores(values[_LEAD:], np.arange(len(warm)) % LONGEST == 0)
    shares = ((warm - cold) / np.maximum(error, _LEAST_ERROR)) ** 2
    by_age = shares.reshape(_RESTARTS, LONGEST, -1).mean(axis=0).max(axis=1)
    differenced = any(channel.differenced for channel in engine.watch.channels)
    return int(np.flatnonzero(by_age > _MATTERS).max(initial=differenced - 1)) + 1


def _probe(channels: list[Channel], excerpt: Excerpt | None) -> np.ndarray:
    """Readings like those of training. Each stretch runs to and fro, for slow terms to follow."""
    if excerpt is None:
        mean, sd = np.array([(channel.mean, channel.sd) for channel in channels]).T
        waves = np.sin(np.arange(400)[:, None] / (7 + np.sqrt(np.arange(len(channels)))))
        excerpt = Excerpt(mean + np.sqrt(2) * sd * waves, np.arange(len(waves)) == 0)
    stretches = [part for part in np.array_split(excerpt.values, _RESTARTS) if len(part)]
    long = [np.resize(np.r_[part, part[::-1]], (LONGEST, len(channels))) for part in stretches]
    return np.resize(np.concatenate(long), (_RESTARTS * LONGEST + _LEAD, len(channels)))
