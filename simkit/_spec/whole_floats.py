"""Levels such as 100.0, which arrive as floats even where a function wants a count."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

# How Python, numpy, pandas, scipy, numba and scikit-learn say that a float is not an integer.
_ABOUT_TYPES = re.compile(
    r"\binteg(er|ral)|\bu?int(\d*|p)\b|'(numpy\.)?float(64)?'|type float|\bfloat64\b|whole number",
    re.IGNORECASE,
)
# These also mention integers, but are about a value and not its type.
_ABOUT_VALUES = re.compile(r"NaN to integer|infinity to integer|by zero")


def is_whole_float(level: Any) -> bool:
    """Whether a level, or every level in a sweep's array, is a float with no fraction."""
    if isinstance(level, np.ndarray):
        return level.ndim == 1 and level.size > 0 and all(map(is_whole_float, level.tolist()))
    return isinstance(level, float) and level.is_integer()


def explain_whole_floats(error: BaseException, levels: Mapping[str, Any]) -> str:
    """Return what to add to the message of a call that may have wanted an integer, or "".

    Libraries raise no particular type of error for this, so their wording is all there is to go
    by. It decides only whether the hint is added.
    """
    floats = [name for name, level in sorted(levels.items()) if is_whole_float(level)]
    message = str(error)
    if not floats or not _ABOUT_TYPES.search(message) or _ABOUT_VALUES.search(message):
        return ""
    examples = {name: float(np.ravel(levels[name])[0]) for name in floats}
    given = " and ".join(f"{name}={level!r}" for name, level in examples.items())
    integers = " or ".join(f"{name}={int(level)}" for name, level in examples.items())
    kind = "floats" if len(floats) > 1 else "a float"
    return (
        f"Levels arrive as written, so it got {given} as {kind}. "
        f"If it needs an integer, write {integers} in the grid, or use int() in the function."
    )
