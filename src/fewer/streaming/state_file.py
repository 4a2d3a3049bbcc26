"""The state file's schema. Every key is spelled out here, so no renaming elsewhere changes it.

The file carries its own terms, experts and levels, so it doesn't depend on today's defaults.
A change to a key or to its meaning needs a migration.
"""

from collections import deque

import numpy as np

from fewer.storage import Content, StrPath, load_document, save_document
from fewer.streaming.changes import KEPT, Change
from fewer.streaming.experts import EXPERT, Experts
from fewer.streaming.history import History
from fewer.streaming.migrations import MIGRATIONS
from fewer.streaming.packing import pack, pack_float, unpack, unpack_float
from fewer.streaming.quantiles import Quantiles
from fewer.streaming.ranges import RecentRange
from fewer.streaming.season import Season
from fewer.streaming.state import StreamState
from fewer.streaming.updating import MODEL
from fewer.terms import Term

KIND = "stream state"
# The keys for the fields of EXPERT and MODEL, in their order.
_EXPERT_KEYS = ("cycle", "memory", "bar", "lifetime", "skips_peak", "first")
_MODEL_KEYS = (
    "size", "age", "weight", "weight_squares", "loss", "rival_loss",
    "error", "error_products", "error_squares",
)  # fmt: skip


def save_state(state: StreamState, path: StrPath) -> None:
    save_document(path, KIND, MIGRATIONS, _write(state))


def load_state(path: StrPath) -> StreamState:
    return load_document(path, KIND, MIGRATIONS, _read)


def _write(state: StreamState) -> Content:
    history, season = state.history, state.season
    columns = {term: column for column, term in enumerate(state.terms, 1)}
    return {
        "target": state.target,
        "period": state.period,
        "horizon": state.horizon,
        "rows": state.rows,
        "spikes": state.spikes,
        "terms": [term.to_data() for term in state.terms],
        "readings": [term.name for term in history.readings],
        "history": pack(history.table()),
        "ranges": [*map(_write_range, [state.target_range, *state.input_ranges.values()])],
        "season": {
            "usual": pack(season.usual),
            "latest": pack(season.latest),
            "visits": pack(season.visits),
            "peak": season.peak,
        },
        "stall": {"rows": state.still, "usual_wait": state.usual_wait},
        "errors": {"rows": state.scored, "squares": state.squares},
        "changes": [[row, at, columns[term], added] for row, at, term, added in state.changes],
        "in_use": state.in_use,
        **_write_experts(state.experts),
        "pending": {
            "terms": pack(state.pending_terms),
            "experts": pack(state.pending_experts),
            "forecasts": pack(state.pending_forecasts),
        },
        "quantiles": _write_quantiles(state.quantiles),
    }


def _read(data: Content) -> StreamState:
    terms, names = [*map(Term.from_data, data["terms"])], data["readings"]
    horizon, period = data["horizon"], data["period"]
    season, pending = data["season"], data["pending"]
    target_range, *input_ranges = map(_read_range, data["ranges"])
    experts = _read_experts(data, columns=1 + len(terms))
    changes = [Change(row, at, terms[term - 1], added) for row, at, term, added in data["changes"]]
    state = StreamState(
        target=data["target"],
        period=period,
        horizon=horizon,
        rows=data["rows"],
        spikes=data["spikes"],
        history=History(terms, [*map(Term.of, names)], unpack(data["history"], float)),
        target_range=target_range,
        input_ranges=dict(zip(names[2:], input_ranges, strict=True)),
        season=Season(
            usual=unpack(season["usual"], float, period or 1),
            latest=unpack(season["latest"], float, period or 1),
            visits=unpack(season["visits"], np.int64, period or 1),
            peak=season["peak"],
        ),
        still=data["stall"]["rows"],
        usual_wait=data["stall"]["usual_wait"],
        scored=data["errors"]["rows"],
        squares=data["errors"]["squares"],
        changes=deque(changes, KEPT),
        in_use=data["in_use"],
        experts=experts,
        pending_terms=unpack(pending["terms"], float, horizon, 1 + len(terms)),
        pending_experts=unpack(pending["experts"], float, horizon, 1 + len(experts.settings)),
        pending_forecasts=unpack(pending["forecasts"], float, horizon, 3),
        quantiles=_read_quantiles(data["quantiles"], horizon),
    )
    if data["quantiles"] is None and state.target_range.changes:
        state.issue_margins(state.rows - 1 + horizon)  # so that the current forecast has them
    return state


def _write_range(recent: RecentRange) -> Content:
    return {
        "block": recent.block,
        "last": pack_float(recent.last),
        "low": pack_float(recent.low),
        "high": pack_float(recent.high),
        "block_low": pack_float(recent.block_low),
        "block_high": pack_float(recent.block_high),
        "changes": recent.changes,
        "doubted": recent.doubted,
    }


def _read_range(data: Content) -> RecentRange:
    return RecentRange(
        block=data["block"],
        last=unpack_float(data["last"]),
        low=unpack_float(data["low"]),
        high=unpack_float(data["high"]),
        block_low=unpack_float(data["block_low"]),
        block_high=unpack_float(data["block_high"]),
        changes=data["changes"],
        doubted=data["doubted"],
    )


def _write_experts(experts: Experts) -> Content:
    return {
        "experts": _write_records(experts.settings, _EXPERT_KEYS),
        "ranking": {
            "leaders": pack(experts.leaders),
            "scores": pack(experts.scores),
            "scales": pack(experts.scales),
        },
        "models": {
            **_write_records(experts.models, _MODEL_KEYS),
            "fees": pack(experts.fees),
            "chosen": pack(experts.chosen),
            "weights": pack(experts.weights),
            "means": pack(experts.means),
            "sums": pack(experts.sums),
        },
    }


def _read_experts(data: Content, columns: int) -> Experts:
    ranking, models = data["ranking"], data["models"]
    settings = _read_records(data["experts"], _EXPERT_KEYS, EXPERT)
    count = int(settings["cycle"].sum())
    chosen = unpack(models["chosen"], np.int64, count, -1)
    return Experts(
        settings=settings,
        leaders=unpack(ranking["leaders"], np.int64, 2),
        scores=unpack(ranking["scores"], float, 2, len(settings)),
        scales=unpack(ranking["scales"], float, -1, 2),
        models=_read_records(models, _MODEL_KEYS, MODEL).reshape(count),
        fees=unpack(models["fees"], float, columns),
        chosen=chosen,
        weights=unpack(models["weights"], float, *chosen.shape),
        means=unpack(models["means"], float, count, columns),
        sums=unpack(models["sums"], float, count, columns * (columns + 1) // 2),
    )


def _write_records(records: np.ndarray, keys: tuple[str, ...]) -> Content:
    fields = records.dtype.names or ()
    return {key: pack(records[field]) for key, field in zip(keys, fields, strict=True)}


def _read_records(data: Content, keys: tuple[str, ...], kind: np.dtype) -> np.ndarray:
    fields = [unpack(data[key], kind[place]) for place, key in enumerate(keys)]
    return np.array([*zip(*fields, strict=True)], kind)


def _write_quantiles(quantiles: Quantiles) -> Content:
    return {
        "levels": quantiles.levels.tolist(),
        "corrections": pack(quantiles.corrections),
        "window": len(quantiles.errors),
        "errors": pack(quantiles.errors[: quantiles.count]),
        "count": quantiles.count,
        "volatility": quantiles.volatility,
        "usual_errors": pack(quantiles.pending_usual),
        "scales": pack(quantiles.pending_scales),
        "margins": pack(quantiles.pending_margins),
    }


def _read_quantiles(data: Content | None, horizon: int) -> Quantiles:
    if data is None:
        return Quantiles.start(horizon)
    levels, errors = np.array(data["levels"], float), unpack(data["errors"], float)
    return Quantiles(
        levels=levels,
        corrections=unpack(data["corrections"], float, len(levels)),
        errors=np.pad(errors, (0, data["window"] - len(errors))),
        count=data["count"],
        volatility=data["volatility"],
        pending_usual=unpack(data["usual_errors"], float, horizon),
        pending_scales=unpack(data["scales"], float, horizon),
        pending_margins=unpack(data["margins"], float, horizon, len(levels)),
    )
