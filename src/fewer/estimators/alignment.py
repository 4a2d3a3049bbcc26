"""Keeps scikit-learn from comparing a forecast with the label of the row that it was made on.

Its tools don't tell an estimator what they will do with an answer, so the callers are looked at.
"""

import inspect

from fewer.errors import InputError

# Its functions that pair each row of what they get with the same row of y.
_PAIRING = {"score", "_score", "_fit_and_predict", "_fit_transform_one"}


def refuse_misaligned(horizon: int) -> None:
    frame = inspect.currentframe() if horizon else None
    while frame and (package := frame.f_globals["__name__"].split(".")[0]) in ("fewer", "sklearn"):
        if package == "sklearn" and frame.f_code.co_name in _PAIRING:
            raise InputError(
                f"With a horizon, row t stands for row t + {horizon}, but scikit-learn would pair "
                "it with row t of y. Leave `scoring` out, which uses the model's own score, and "
                "make it a pipeline's last step. Or shift y yourself, and leave the horizon out."
            )
        frame = frame.f_back
