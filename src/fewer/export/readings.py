"""The first stage of a step: `Watch`, from raw inputs to the channels' slots, in floats."""

import math

import numpy as np

from fewer.data.angles import TURNS
from fewer.errors import InputError
from fewer.export.frames import ONE, channel_frame, decimal_step
from fewer.export.section import (
    COSF,
    FLOAT,
    FLOORF,
    Code,
    Constants,
    Field,
    Section,
    unsigned,
    whole,
)
from fewer.predictor.predictor import Predictor
from fewer.predictor.watch import grains_of
from fewer.predictor.watching import LEEWAY

_READINGS = Code(330, 770, 840, 940)
_CATEGORIES = Code(140, 310, 290, 330)
_METERS = Code(80, 90, 200, 230)
_DECIMALS = Code(130, 150, 340, 370)
_STAND_INS = Code(290, 320, 760, 840)
_TWINS = Code(190, 200, 490, 520)
_DEAD_VALUES = Code(60, 60, 150, 130)
_WAVES = Code(90, 90, 190, 190)
_SLEEP = Code(120, 140, 260, 260)


def check_range(name: str, mean: float, sd: float) -> None:
    if abs(mean) > 1e34 or (sd and not 1e-34 < sd < 1e34):
        raise InputError(
            f"The column {name!r} has a mean of {mean:g} and an SD of {sd:g}, "
            "which is too much to ask of a C float. Train on it in other units."
        )


def readings_section(predictor: Predictor, integer: bool) -> Section:
    channels, watch = predictor.channels, predictor.watch
    if not channels:
        return Section("")
    for channel in channels:
        check_range(channel.column, channel.mean, channel.sd)
    frames, unit = [channel_frame(channel, integer) for channel in channels], ONE if integer else 1
    meters = any(channel.differenced for channel in channels)
    categories = any(channel.category is not None for channel in channels)
    decimals, waves = any(map(decimal_step, channels)), any(channel.wave for channel in channels)
    stands_in = watch.stand_ins is not None
    twins, dead_values = stands_in and bool(watch.leashes), bool(watch.dead_values)
    fades = twins or (stands_in and bool(watch.pace.any()))
    weights = np.zeros((len(channels), 0))
    if watch.stand_ins is not None and watch.stand_ins.any():
        scales = np.array([frame.scale for frame in frames])
        weights = watch.stand_ins * scales / scales[:, None]
    grains = grains_of(weights)

    def row(i: int) -> dict[str, float]:
        channel, frame = channels[i], frames[i]
        leeway = LEEWAY * (channel.high - channel.low)
        points = {"mean": channel.mean, "least": channel.limits[0], "most": channel.limits[1]}
        points |= {"too_low": channel.low - leeway, "too_high": channel.high + leeway}
        points |= {"low": channel.low, "high": channel.high} if stands_in else {}
        reals = {key: unit * frame.stored(point) for key, point in points.items()}
        reals |= {"level": frame.offset, "factor": unit / frame.scale}
        reals |= {"grain": grains[i]} if weights.size else {}
        reals |= {"pace": watch.pace[i]} if fades else {}
        reals |= {"shrink": watch.shrink[i]} if stands_in else {}
        if twins:
            reals["leash"] = unit * watch.leashes.get(channel.column, 0) / frame.scale
        if waves:
            reals["turn"] = math.tau / channel.wave.period if channel.wave else 0
            reals["furthest"] = TURNS * channel.wave.period if channel.wave else 0
            reals["quarter"] = math.tau / 4 if channel.wave and channel.wave.sine else 0
        if decimals:
            reals["step"] = decimal_step(channel)
            reals["excess"] = float(FLOAT.type(frame.offset)) - frame.offset
        counts = {"patience": watch.patience[i], "frozen_after": watch.frozen_after[i]}
        counts["input"] = predictor.kept.index(channel.column)
        if dead_values:
            reals["dead_value"] = watch.dead_values.get(channel.column, 0)
            counts["has_dead_value"] = channel.column in watch.dead_values
        if categories:
            codes = predictor.categories(channel.column)
            counts["code"] = 0 if channel.category is None else codes.index(channel.category)
            counts["codes"] = len(codes)
        counts |= {"differenced": channel.differenced} if meters else {}
        counts |= {"period": watch.periods.get(channel.column, 1)} if watch.periods else {}
        return {k: float(v) for k, v in reals.items()} | {k: int(v) for k, v in counts.items()}

    pieces = {_READINGS: True, _CATEGORIES: categories, _METERS: meters, _STAND_INS: stands_in}
    pieces |= {_DECIMALS: decimals, FLOORF: decimals, _TWINS: twins, _DEAD_VALUES: dead_values}
    pieces |= {_WAVES: waves, COSF: waves}
    pieces[_SLEEP] = sleeps = bool(watch.periods)
    return Section(
        '{% include "readings.c.jinja" %}',
        code=[piece for piece, used in pieces.items() if used],
        stack=290 if waves else 190,
        operations=(19 if decimals else 9) * len(channels),
        facts={"categories": categories, "decimals": decimals, "meters": meters}
        | {"twins": twins, "dead_values": dead_values, "sleeps": sleeps, "waves": waves}
        | {"stands_in": stands_in, "fades": fades, "others": weights.shape[1]},
        tables=[
            Constants.of_structs(
                "channels",
                "A number, or one category of an input. Its mean and its ends are already scaled.",
                list(map(row, range(len(channels)))),
            ),
            Constants(
                "stand_ins",
                "Each channel's weights for the others, in units of its grain.",
                np.dtype("i2"),
                list(whole(weights / grains[:, None], np.int16)),
            ),
        ],
        state=[
            Field("last", FLOAT, len(channels)),
            Field("offsets", FLOAT, fades * len(channels)),
            Field("ceded", FLOAT, fades * len(channels)),
            Field("factor", FLOAT, int(stands_in)),
            Field("silence", unsigned(watch.patience.max() + 2), len(channels)),
            Field("repeats", unsigned(watch.frozen_after.max() + twins), len(channels)),
            Field("flags", np.dtype("u1"), len(channels)),
            *[Field("phase", np.dtype("u1"))] * sleeps,
        ],
    )
