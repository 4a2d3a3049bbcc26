"""The first stage of a step: from raw inputs to the channels' slots. It works in floats."""

from fewer.data.channels import Channel
from fewer.errors import InputError
from fewer.export.frames import ONE, channel_frame, decimal_step
from fewer.export.section import FLOAT, Field, Section, Table
from fewer.predictor.predictor import Predictor


def check_range(name: str, mean: float, sd: float) -> None:
    if abs(mean) > 1e34 or (sd and not 1e-27 < sd < 1e34):
        raise InputError(
            f"The column {name!r} has a mean of {mean:g} and an SD of {sd:g}, "
            "which is too much to ask of a C float. Train on it in other units."
        )


def readings_section(predictor: Predictor, integer: bool) -> Section:
    channels = predictor.channels
    if not channels:
        return Section("", code=0)
    meters = sum(channel.differenced for channel in channels)
    categories = any(channel.category is not None for channel in channels)
    decimals = any(map(decimal_step, channels))

    def row(channel: Channel) -> dict[str, float]:
        check_range(channel.column, channel.mean, channel.sd)
        frame, unit = channel_frame(channel, integer), ONE if integer else 1
        mean, low, high = (unit * frame.stored(v) for v in (channel.mean, *channel.limits))
        row = {"level": frame.offset, "factor": unit / frame.scale, "mean": mean}
        row |= {"low": low, "high": high}
        if decimals:
            row["step"] = decimal_step(channel)
            row["excess"] = float(FLOAT.type(frame.offset)) - frame.offset
        row = {key: float(value) for key, value in row.items()}
        row["input"] = predictor.kept.index(channel.column)
        if categories:
            codes = predictor.categories(channel.column)
            row["code"] = 0 if channel.category is None else codes.index(channel.category)
            row["codes"] = len(codes)
        return row | ({"differenced": int(channel.differenced)} if meters else {})

    return Section(
        '{% include "readings.c.jinja" %}',
        code=200 + 104 * categories + 176 * decimals + 120 * bool(meters),
        stack=80,
        operations=(15 if decimals else 5) * len(channels),
        facts={"categories": categories, "decimals": decimals, "meters": meters},
        tables=[
            Table.of_structs(
                "channels",
                "A number, or one category of an input. Its mean and limits are already scaled.",
                list(map(row, channels)),
            )
        ],
        state=[Field("meters", FLOAT, meters)],
        library=["floorf"] * decimals,
    )
