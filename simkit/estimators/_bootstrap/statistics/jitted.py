"""A user's numba function as a statistic that is called inside the resampling loop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.calling import caller_of, loop_for
from simkit._compiled.bootstrap.resampling import Rows
from simkit._spec.annotations import signature_of
from simkit._spec.chunked import unwrapped
from simkit.estimators._checks import Floats


def is_jitted(function: Callable[..., Any]) -> bool:
    """Whether a function, or the one beneath its partials, comes from ``numba.njit``."""
    return bool(numba.extending.is_jitted(unwrapped(function).function))


@dataclass(frozen=True)
class CompiledLoop:
    """Evaluates a numba function on the resamples of some replicates."""

    loop: Callable[..., bool]
    caller: Any
    parts: list[NDArray[Any]]
    """The data, with replicates first."""
    words: tuple[NDArray[Any], ...]
    """The same memory as unsigned integers, so that one loop copies rows of any type and shape."""
    fixed: tuple[Any, ...]
    """The further arguments that a partial gives."""
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, function: Callable[..., Any], parts: Sequence[Any], shape: tuple[int, ...]
    ) -> CompiledLoop | None:
        """Return the loop for a function that `is_jitted`, or None if only Python can call it."""
        if not all(type(part[0]) is np.ndarray and part[0].dtype.kind in "biufc" for part in parts):
            return None
        arrays = [np.ascontiguousarray(part) for part in parts]
        jitted, keywords = unwrapped(function)
        fixed = _by_position(jitted, len(parts), keywords) if keywords else ()
        if fixed is None:
            return None
        try:
            fixed_types = tuple(map(numba.typeof, fixed))
        except ValueError:  # Only a function in object mode takes such an argument.
            return None
        forms = tuple((array.dtype, array.ndim - 1) for array in arrays)
        caller = caller_of(jitted, forms, fixed_types, len(shape))
        if caller is None:
            return None
        word = np.dtype(f"u{math.gcd(8, *(array.itemsize for array in arrays))}")
        words = tuple(array.reshape(*array.shape[:2], -1).view(word) for array in arrays)
        return cls(loop_for(fixed_types), caller, arrays, words, fixed, shape)

    def evaluate(self, rows: Sequence[Rows]) -> Floats | None:
        """Return the values, or None if a call went wrong, which calls from Python then explain."""
        replicates, count, _ = rows[0].shape
        resamples = [
            np.empty((lines.shape[2], *part.shape[2:]), part.dtype)
            for part, lines in zip(self.parts, rows, strict=True)
        ]
        word = self.words[0].dtype
        targets = tuple(resample.reshape(len(resample), -1).view(word) for resample in resamples)
        components = math.prod(self.shape)
        value, values = np.empty(components), np.empty((replicates, components, count))
        arguments = (*resamples, *self.fixed)
        worked = self.loop(
            self.caller, arguments, self.words, targets, tuple(rows), self.shape, value, values
        )
        return values if worked else None


def _by_position(function: Any, given: int, keywords: dict[str, Any]) -> tuple[Any, ...] | None:
    """Return keywords as the arguments that follow `given` others, unless they leave a gap."""
    names = list(signature_of(function).parameters)[given : given + len(keywords)]
    return tuple(keywords[name] for name in names) if set(names) == set(keywords) else None
