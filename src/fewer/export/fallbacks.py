"""The parts that take over while a sensor is lost.

Each fallback is built as a model of its own, on the terms that all share. So its tables, functions
and state need names of their own, which the preprocessor gives them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fewer.export.section import FLOAT, Code, Constants, Section
from fewer.predictor.predictor import Predictor

_CHOOSING = Code(170, 220, 420, 420)
_DEFINED = r"^(?:STAGE|INLINE|HELPER|static) [\w ]+ (\w+)\(|^struct (\w+) \{"
_TEXT = """
/* The first fallback whose sensor is lost, counted from 1, or else 0. */
static size_t fallback(const model_state *state)
{
    size_t first = 0;
    for (size_t i = 0; i < CHANNELS; i++) {
        const size_t own = INDEX(channel_fallbacks[i]);
        if (own && (!first || own < first) && state->flags[i] & ({{ NAME }}_SILENT | {{ NAME }}_FROZEN))
            first = own;
    }
    return first;
}
"""  # noqa: E501


def choosing_section(predictor: Predictor, intercepts: Sequence[np.ndarray]) -> Section:
    """`intercepts` has each fallback's, less that of the model's own parts."""
    if not intercepts:
        return Section("")
    numbers = predictor.engine.fallback_numbers.tolist()
    return Section(
        _TEXT,
        code=[_CHOOSING],
        tables=[
            Constants.of_indices("channel_fallbacks", "Each channel's, or 0.", [numbers]),
            Constants("fallback_intercepts", "What each adds to the scores.", FLOAT, intercepts),
        ],
    )


def apart(sections: Sequence[Section], fallback: int) -> list[Section]:
    """Each has its own copy of the code, and pays for it."""
    return [
        replace(
            section,
            code=[replace(piece) for piece in section.code],
            state=[f._replace(name=f"{f.name}_{fallback}") for f in section.state],
            twin=None,
            fallback=fallback,
        )
        for section in sections
    ]


def renamed(sections: Sequence[Section], text: str, fallback: int) -> str:
    """The C of one model's parts, in which all that they define ends in a fallback's number."""
    tables = [table for section in sections for table in section.tables if table.size]
    names = [table.name for table in tables]
    names += [f"{table.name}_row" for table in tables if table.dtype.names]
    names += [f.name.removesuffix(f"_{fallback}") for s in sections for f in s.state if f.size]
    names += ["".join(found) for found in re.findall(_DEFINED, text, re.MULTILINE)]
    names = list(dict.fromkeys(names)) if fallback else []
    macros = re.findall(r"^#define (\w+)", text, re.MULTILINE)
    return "\n".join(
        [
            *(f"#define {name} {name}_{fallback}" for name in names),
            text,
            *(f"#undef {name}" for name in dict.fromkeys(names + macros)),
        ]
    )
