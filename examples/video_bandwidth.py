"""Forecast a video's frame sizes, and reserve bandwidth for each frame from its forecast.

python examples/video_bandwidth.py                           a simulated trace
python examples/video_bandwidth.py trace.csv --period 16     frame sizes in bits, one a line
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fewer import Forecaster, InputError
from fewer.files.formats.decoding import open_lines
from fewer.files.lines import LineReader
from fewer.files.request import Request

OVERFLOW = 0.01  # the share of frames that may exceed their reservation
WARM_UP = 50  # groups of pictures that are left out of the comparison


def simulate(frames, period, seed=0):
    """Scenes of differing detail and motion, coded as I, P and B frames."""
    random = np.random.default_rng(seed)
    cuts = random.random(frames) < 1 / 150
    scene = np.cumsum(cuts)
    wander = np.convolve(random.normal(size=frames), 0.03 * 0.97 ** np.arange(200))[:frames]
    detail = random.lognormal(0, 0.35, scene[-1] + 1)[scene] * np.exp(wander / 2)
    motion = random.lognormal(0, 0.45, scene[-1] + 1)[scene] * np.exp(wander)
    position = np.arange(frames) % period
    share = np.where(position % 3 == 0, 0.4 * motion**0.6, 0.15 * motion)
    share[(position == 0) | cuts] = 1
    return np.round(400_000 * detail * share * random.lognormal(0, 0.05, frames))


def read(path):
    request = Request(("size",))
    with open_lines(path, request) as lines:
        rows = [each for each in LineReader(lines, request) if each.kind != "blank"]
    return np.array([each.readings.get("size", np.nan) for each in rows])


def reserve(sizes, period):
    """Each frame's forecast and reservation, both made before the frame is seen."""
    forecaster = Forecaster(period=period, target="size")
    forecasts, reserved = np.zeros(len(sizes)), np.zeros(len(sizes))
    for frame, size in enumerate(sizes):
        forecasts[frame] = forecaster.forecast()
        reserved[frame] = forecaster.forecast(quantile=1 - OVERFLOW)
        forecaster.learn_one(size)
    return forecasts, reserved


def plot(frames, sizes, forecasts, reserved, fixed, period, title):
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    figure.suptitle(title)
    near, whole = figure.subplots(2)
    shown = slice(len(sizes) // 2, len(sizes) // 2 + 10 * period)
    near.bar(frames[shown], sizes[shown] / 1e3, color="0.75", label="frame size")
    near.plot(frames[shown], forecasts[shown] / 1e3, ".", color="C0", label="forecast")
    near.step(frames[shown], reserved[shown] / 1e3, where="mid", color="C1", lw=1, label="reserved")
    near.set(xlabel="frame", ylabel="kbit")

    def by_group(values):
        return values[: len(values) // period * period].reshape(-1, period).mean(axis=1)

    whole.fill_between(by_group(frames), by_group(sizes) / 1e3, color="0.75", label="frame size")
    whole.plot(by_group(frames), by_group(reserved) / 1e3, color="C1", lw=1, label="reserved")
    whole.set(xlabel="frame", ylabel="kbit, mean over a group of pictures", ylim=(0, None))
    for axes in (near, whole):
        axes.axhline(fixed / 1e3, color="C3", ls="--", label="fixed reservation")
        axes.set_ylim(top=1.2 * max(axes.get_ylim()[1], fixed / 1e3))
        axes.margins(x=0)
        axes.legend(loc="upper left", ncols=4, frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trace", nargs="?", type=Path, help="bare numbers, or a column 'size'")
    parser.add_argument("--period", type=int, help="frames in a group of pictures")
    parser.add_argument("--out", default="video_bandwidth.png")
    options = parser.parse_args()
    if options.trace and not options.period:
        parser.error("a trace needs its --period")
    period = options.period or 12
    try:
        sizes = read(options.trace) if options.trace else simulate(12_000, period)
        forecasts, reserved = reserve(sizes, period)
    except (InputError, OSError) as error:
        parser.error(str(error))
    frames = np.flatnonzero(np.isfinite(sizes))[WARM_UP * period :]
    if len(frames) < WARM_UP * period:
        parser.error(f"the trace needs at least {2 * WARM_UP * period} frames")
    sizes, forecasts, reserved = sizes[frames], forecasts[frames], reserved[frames]

    overflow = np.mean(sizes > reserved)
    fixed = np.quantile(sizes, 1 - overflow)  # chosen in hindsight, which favours it
    title = (
        f"Forecasts save {1 - reserved.mean() / fixed:.0%} of the bandwidth, "
        f"with {overflow:.1%} of frames overflowing either way"
    )
    print(f"{title}: {reserved.mean():,.0f} bits a frame against {fixed:,.0f}.")
    plot(frames, sizes, forecasts, reserved, fixed, period, title).savefig(options.out, dpi=110)
    print(f"Wrote {options.out}.")


if __name__ == "__main__":
    main()
