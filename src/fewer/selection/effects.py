"""How the prediction responds to a step in each kept input."""

import numpy as np

from fewer.data.angles import Circle
from fewer.data.dataset import Dataset, Subset
from fewer.predictor.parts import Parts
from fewer.selection.result import Entry
from fewer.terms import Term
from fewer.training.problem import Problem

_STRETCHES = 16  # of real rows, so that the response is that of the plant's usual states
_BEFORE, _AFTER = 8, 48  # rows around the step, beyond any dead time and slow response
_STEP = 0.5  # SDs: small enough to be local, and large enough to cross the trees' thresholds
_TURN = 1 / 12  # of an angle's period: 30 degrees, or two hours
_ONE_WAY = 0.6  # the mean response over the mean of its size: four stretches in five agree
_POINTS = 60
_RARE = 0.5  # of the stretches: a response is rare if fewer show it on a row
_MOST_ROWS = 15_000  # in all stretches, for such a response


def effects(problem: Problem, kept: Subset, parts: Parts) -> dict[str, Entry]:
    """For each kept column: how the model answers a step, and the response that was identified."""
    data, memory = problem.data, problem.memory(problem.plan)
    channels = {data.channels[c].column: c for c in reversed(data.channels_of(kept))}
    spans = {
        c: max((s.delay + 3 * s.slowness for s in memory if s.position == c), default=0)
        for c in channels.values()
    }
    found: dict[int, Entry] = {}
    for span in set(spans.values()):
        alike = [c for c in spans if spans[c] == span]
        after, count = (1, _STRETCHES**2) if data.tabular else (span + _AFTER, _STRETCHES)
        responses = dict(zip(alike, _responses(data, alike, parts, after, count), strict=True))
        # Few stretches meet a threshold, and when they happen to would pass for a delay.
        more = _MOST_ROWS // (_BEFORE + after)
        if after > 1 and more > count and (rare := [c for c in alike if _is_rare(responses[c])]):
            responses |= zip(rare, _responses(data, rare, parts, after, more), strict=True)
        found |= {c: _describe(data, c, r) for c, r in responses.items()}
    entries = {column: found[channels[column]] for column in data.columns_of(kept)}
    return {name: Entry(e | _identified(problem, name, e.target)) for name, e in entries.items()}


def _identified(problem: Problem, column: str, target: str) -> dict[str, object]:
    """The column's strongest response. A long one counts only if held-out rows bore it out."""
    data = problem.data
    for response in problem.responses:
        channel, k = data.channels[response.position], response.score
        brief = not response.integrates and response.delay + response.time_constant <= _AFTER
        ours = channel.column == column and (k is None or data.task.targets[k].name == target)
        offered = any(s.position == response.position for s in problem.memory(problem.plan))
        if not (ours and (brief or offered)):
            continue
        curve = None
        if k is not None and not (channel.category or channel.wave or data.task.targets[k].wave):
            x, y = response.outline(
                *((end - channel.mean) / channel.sd for end in (channel.low, channel.high))
            )
            readings, changes = channel.mean + channel.sd * x, y * data.task.targets[k].scale
            curve = [
                [float(f"{a:.9g}"), float(f"{b:.4g}")]
                for a, b in zip(readings, changes, strict=True)
            ]
        return {
            "dead_time": int(response.delay),
            "time_constant": None if response.integrates else round(response.time_constant, 1),
            "period": round(response.period, 1) if response.rings else None,
            "curve": curve,
        }
    return dict.fromkeys(["dead_time", "time_constant", "period", "curve"])


def _is_rare(responses: np.ndarray) -> bool:
    sizes = np.abs(responses).sum(axis=2)
    return bool(np.sum(sizes**2) * _RARE > np.sum(sizes.mean(axis=0) ** 2) * len(sizes))


def _responses(
    data: Dataset, channels: list[int], parts: Parts, after: int, count: int
) -> np.ndarray:
    """The scores' response to a rise, by channel, stretch, row and score."""
    before = 0 if data.tabular else _BEFORE
    labelled, length = np.flatnonzero(data.labelled), before + after
    firsts = labelled[np.arange(count) * len(labelled) // count]
    rows = ((firsts[:, None] + np.arange(length)) % len(data)).ravel()
    ages, steps = np.tile(np.arange(length), count), []
    for c in channels:
        channel, values = data.channels[c], data.values[rows, c]
        # Towards the mean, which stays within the range that the model knows.
        signs = np.where(values.reshape(count, length).mean(axis=1) > channel.mean, -1, 1)
        stepped = ages == before if channel.differenced else ages >= before
        added = np.repeat(signs, length) * stepped * _step(data, c)
        if channel.category is not None:
            steps.append(_switch(data, c, rows, stepped))
        elif channel.wave:
            steps.append((np.ones(1), _turn(data, c, rows, stepped)))
        else:
            steps.append((signs, {channel.term: added}))
    total = np.zeros((len(channels), count, length, data.scores.shape[1]))
    for weight, part in parts:
        moved = {
            k: additions
            for k, (_, added) in enumerate(steps)
            if (additions := {i: added[r] for i, r in enumerate(part.readings) if r in added})
        }
        if moved:
            table = data.table([data.position[r] for r in part.readings], rows)
            changes = [
                ([*additions], np.column_stack([*additions.values()]))
                for additions in moved.values()
            ]
            for k, effect in zip(moved, part.effects(table, ages == 0, changes), strict=True):
                total[k] += weight * effect.reshape(count, length, -1) * steps[k][0][:, None, None]
    for k in data.task.cosines:  # an angle's two scores become its turn
        cosine, sine = np.nan_to_num(data.targets[rows, k : k + 2]).T.reshape(2, count, length)
        total[..., k], total[..., k + 1] = cosine * total[..., k + 1] - sine * total[..., k], 0
    return total[:, :, before:]


def _turn(data: Dataset, c: int, rows: np.ndarray, stepped: np.ndarray) -> dict[Term, np.ndarray]:
    """What turns an angle on by a step."""
    channel = data.channels[c]
    assert channel.wave
    pair = np.arange(2) + c - channel.wave.sine
    circle, now = Circle(channel.wave.period), data.table(pair.tolist(), rows).T
    turned = circle.angle(*now) + _step(data, c)
    each = zip(pair, circle.waves, now, strict=True)
    return {data.channels[i].term: (wave.of(turned) - own) * stepped for i, wave, own in each}


def _switch(
    data: Dataset, c: int, rows: np.ndarray, stepped: np.ndarray
) -> tuple[np.ndarray, dict[Term, np.ndarray]]:
    """What turns one category on and the others off, and a factor for the rows that had it on."""
    column = data.channels[c].column
    added = {
        other.term: ((i == c) - data.values[rows, i]) * stepped
        for i, other in enumerate(data.channels)
        if other.column == column
    }
    switched = added[data.channels[c].term][stepped].mean()
    return np.array([1 / switched if switched else 0.0]), added


def _step(data: Dataset, c: int) -> float:
    """A switch or a category goes all the way. Other steps are round numbers."""
    channel, sample = data.channels[c], data.values[:: 1 + len(data) // 1000, c]
    if channel.wave:
        return float(f"{_TURN * channel.wave.period:.2g}")
    if np.isin(sample, [channel.low, channel.high]).all():
        return channel.high - channel.low or channel.sd
    return float(f"{_STEP * channel.sd:.1g}")


def _describe(data: Dataset, c: int, responses: np.ndarray) -> Entry:
    channel, task = data.channels[c], data.task
    k = task.leading_score((responses**2).sum(axis=(0, 1)))
    target, step = task.targets[k], _step(data, c)
    moved = responses[:, :, k] * task.units[k] + step * (
        target.change and target.column == channel.column
    )
    size, mean = np.abs(moved).mean(axis=0), moved.mean(axis=0)
    # The delay is the time until half of the effect is there, which for a dead time is itself.
    delay = int(np.argmax(size >= size.max() / 2))
    totals = moved[:, delay:].sum(axis=1)
    one_way = abs(totals.sum()) > _ONE_WAY * np.abs(totals).sum() and channel.category is None
    if one_way:  # where stretches disagree, their early swings cancel and are no effect yet
        delay = int(np.argmax(np.abs(mean) >= np.abs(mean).max() / 2))
    shown = np.linspace(0, len(mean) - 1, min(_POINTS, len(mean))).round().astype(int)
    shown = np.union1d(shown, [*range(min(_BEFORE, len(mean))), max(delay - 1, 0), delay])
    return Entry(
        delay=delay,
        direction=int(np.sign(totals.sum())) if one_way else 0,
        target=target.name,
        step=step,
        category=channel.category,
        rows=shown.tolist(),
        response=[float(f"{value:.4g}") for value in mean[shown]],
    )
