"""Simulated dynamic systems, each with a recording to learn from and a new one to test on."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.signal import butter, cheby1, lfilter

Random = np.random.Generator
Recording = tuple[dict[str, np.ndarray], np.ndarray]  # the inputs, and the target without noise


def smooth(random: Random, rows: int, band: float) -> np.ndarray:
    values = lfilter(*butter(2, band), random.normal(size=rows + 500))[500:]
    return values / np.sqrt(band * 1.1)


def steps(random: Random, rows: int, hold: int) -> np.ndarray:
    return random.uniform(-1, 1, rows)[np.cumsum(random.random(rows) < 1 / hold)]


def spring(random: Random, rows: int) -> Recording:
    """A mass on a spring that stiffens."""
    force, position, x, v = smooth(random, rows, 0.25), np.zeros(rows), 0.0, 0.0
    for t in range(rows):
        position[t] = x
        for _ in range(4):
            v += (0.08 * force[t] - 0.05 * v - 0.16 * x - 0.04 * x**3) / 4
            x += v / 4
    return {"force": force}, position


def amplifier(random: Random, rows: int) -> Recording:
    """A filter, a soft saturation on one side, and another filter."""
    signal = smooth(random, rows, 0.4)
    inner = lfilter(*cheby1(2, 1, 0.15), signal)
    return {"signal": signal}, lfilter(*butter(3, 0.2), inner - np.logaddexp(0, 5 * inner - 2) / 6)


def slide(random: Random, rows: int) -> Recording:
    """A carriage with dry friction, whose controller follows a wandering goal."""
    goal = np.cumsum(steps(random, rows, 150))
    goal = 0.01 * (goal - lfilter([0.002], [1, -0.998], goal))
    force, position, x, v = np.zeros(rows), np.zeros(rows), 0.0, 0.0
    for t in range(rows):
        position[t], force[t] = x, np.clip(12 * (goal[t] - x) - 3 * v, -3, 3)
        v += 0.02 * (force[t] - 0.6 * v - 0.3 * np.tanh(30 * v) + 0.05)
        x += 0.01 * v
    return {"force": force}, position


def press(random: Random, rows: int, knocked: bool = False) -> Recording:
    """A ram with friction repeats one stroke. Only in the test is its drive knocked."""
    speeds = np.repeat([0.4, 0, 1, 0.2, -0.6, 0, -1], rows // 28 + 1)
    goal = 0.002 * np.cumsum(lfilter([0.02], [1, -0.98], np.resize(speeds, rows)))
    knocks = knocked * (steps(random, rows, 100) > 0.3) * steps(random, rows, 100)
    force, position, x, v = np.zeros(rows), np.zeros(rows), 0.0, 0.0
    for t in range(rows):
        position[t], force[t] = x, np.clip(300 * (goal[t] - x) - 8 * v + knocks[t], -4, 4)
        friction = (0.5 + 0.1 * np.exp(-30 * v * v)) * np.tanh(60 * v) * (1 + 0.03 * np.sin(9 * x))
        v += 0.008 * (force[t] - 0.7 * v - friction + 0.1 + random.normal(0, 0.03))
        x += 0.002 * v
    return {"force": force}, position


def tanks(random: Random, rows: int) -> Recording:
    """A pump fills a tank that drains into another. Both can overflow."""
    pump, level = np.maximum(1 + 0.35 * smooth(random, rows, 0.025), 0), np.zeros(rows)
    upper = lower = 0.8
    for t in range(rows):
        level[t] = lower
        upper += 0.05 * (pump[t] - np.sqrt(upper))
        lower += 0.04 * (np.sqrt(max(upper, 0)) - np.sqrt(lower)) + 0.4 * max(upper - 1.6, 0)
        upper, lower = np.clip(upper, 0, 1.6), np.clip(lower, 0, 1.7)
    return {"pump": pump}, level


def belt(random: Random, rows: int) -> Recording:
    """An elastic drive, whose sensor can't tell the direction."""
    voltage = steps(random, rows, 6) + 0.15
    speed = lfilter([0, 0.06], np.convolve([1, -0.75], [1, -1.55, 0.8]), voltage)
    return {"voltage": voltage}, np.abs(speed)


def battery(random: Random, rows: int) -> Recording:
    charge, load = 1 + steps(random, rows, 20), 1 + 0.5 * smooth(random, rows, 0.1)
    return {"charge": charge, "load": load}, 50 + 0.05 * np.cumsum(charge - load)


def heater(random: Random, rows: int) -> Recording:
    """The square of a current heats a body, and a fan cools it towards the room's temperature."""
    current, fan, room = (
        steps(random, rows, 15),
        steps(random, rows, 40),
        smooth(random, rows, 0.01),
    )
    temperature, x = np.zeros(rows), 1.5
    for t in range(rows):
        temperature[t] = x
        x += 0.1 * current[t] ** 2 - (0.02 + 0.012 * fan[t]) * (x - 0.3 * room[t])
    return {"current": current, "fan": fan, "room": room}, temperature


# Each with its rows, and the noise on its target as a share of the target's SD.
SYSTEMS: dict[str, tuple[Callable[[Random, int], Recording], int, float]] = {
    "spring": (spring, 8000, 0.01),
    "amplifier": (amplifier, 20000, 0.002),
    "slide": (slide, 8000, 0.002),
    "press": (press, 16000, 0.0005),
    "tanks": (tanks, 1200, 0.02),
    "belt": (belt, 600, 0.03),
    "battery": (battery, 4000, 0.02),
    "heater": (heater, 4000, 0.03),
}


def simulate(name: str, seed: int, others: int = 0) -> tuple[pd.DataFrame, pd.DataFrame, float]:
    """Training rows, test rows, and the noise's SD. The target is `y`.

    `others` more columns are a noisy copy of the first input, and then unrelated readings.
    """
    (system, rows, share), random = SYSTEMS[name], np.random.default_rng(seed)
    recordings = [
        system(random, rows),
        press(random, rows, True) if system is press else system(random, rows),
    ]
    noise, frames = share * recordings[0][1].std(), []
    for inputs, target in recordings:
        first = next(iter(inputs.values()))
        extra = {"copy": first + 0.3 * first.std() * random.normal(size=rows)} if others else {}
        extra |= {f"other{k}": smooth(random, rows, 0.3 / 3 ** (k % 4)) for k in range(others - 1)}
        frames.append(pd.DataFrame(inputs | extra | {"y": target + random.normal(0, noise, rows)}))
    return frames[0], frames[1], noise
