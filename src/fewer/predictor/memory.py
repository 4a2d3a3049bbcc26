"""How long a model's past matters, where that wasn't measured in training."""

import numpy as np

from fewer.data.channels import Channel
from fewer.predictor.cold_start import ColdStart
from fewer.predictor.engine import Engine
from fewer.predictor.excerpt import Excerpt

LONGEST = 1000  # rows: a longer memory is reported as this
# In the scores' units, the errors that are assumed of a good model that states none.
_NUMBERS_ERROR, _CLASSES_ERROR = 0.1, 0.5
_TOUR = [0, 1, 2, 3, 0, 2, 0, 3, 1, 3, 2, 1]  # from each stretch of the excerpt to every other


def memory_of(engine: Engine, excerpt: Excerpt | None) -> int:
    if engine.task.pools:
        return LONGEST
    if not engine.remembers:
        return 0
    differenced = any(channel.differenced for channel in engine.watch.channels)
    cold_start = engine.cold_start or guess_cold_start(engine, excerpt)
    return min(max(cold_start.rows if cold_start else 0, int(differenced)), LONGEST)


def guess_cold_start(engine: Engine, excerpt: Excerpt | None) -> ColdStart | None:
    """From readings like those of training. None if the model can't start cold."""
    if not engine.starts_cold:
        return None
    error = _NUMBERS_ERROR if engine.task.continuous else _CLASSES_ERROR
    channels = engine.watch.channels
    values = _drawn_out(excerpt or Excerpt.made_up(channels), channels)
    return ColdStart.measure(
        engine.scores,
        values,
        np.arange(len(values)) == 0,
        engine.errors.rms[engine.task.output_of] / engine.task.units if engine.errors else error,
    )


def _drawn_out(excerpt: Excerpt, channels: list[Channel]) -> np.ndarray:
    """Long enough for slow terms: each stretch runs to and fro, as its level moves to the next."""
    quarters = np.array_split(np.resize(excerpt.values, (400, len(channels))), 4)
    stretches = np.array(quarters)[_TOUR]
    levels = stretches.mean(axis=1, keepdims=True)
    values = np.concatenate([stretches, stretches[:, ::-1]], axis=1)
    values += (np.roll(levels, -1, axis=0) - levels) * np.linspace(0, 1, values.shape[1])[:, None]
    # Four stretches of a slow input seldom show how far it strays.
    mean, sd = np.array([(channel.mean, channel.sd) for channel in channels]).T
    centred = values.reshape(-1, len(channels)) - mean
    return mean + centred / np.clip(np.sqrt(np.mean((centred / sd) ** 2)), 0.5, 1)
