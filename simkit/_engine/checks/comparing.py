"""Tells whether two results of one replicate are the same, or the same but for rounding."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from simkit._engine.plan.work import Piece
from simkit._spec.record import Status

# A matrix product of another size, or at another address, can change the last digits.
_LAST_DIGITS = 1e-9
# Another processor or library moves an optimiser's answer by more. That is negligible below this
# share of the spread between replicates, and below this share of the Monte Carlo error.
_SHARE_OF_SPREAD, _SHARE_OF_MCSE = 1e-3, 0.1
_WITHOUT_SPREAD = 1e-5  # Relative, where there are too few replicates to have a spread.
_ENOUGH_FOR_SPREAD = 3

Values = dict[tuple[str, object], np.ndarray]
"""Outputs by name and, for the terms of a pandas Series, by label."""


def _by_term(piece: Piece, rows: Any) -> Values:
    found: Values = {}
    for output, values in zip(piece.outputs, piece.values, strict=True):
        if output.labels is None:
            found[output.name, None] = values[rows]
        else:
            for place, label in enumerate(output.labels):
                found[output.name, label] = values[rows, place]
    return found


def result_at(piece: Piece, replicate: int) -> Values | Status | None:
    """Return one replicate's outputs, or ERROR, or None where the machine is to blame.

    A time-out, a crash or an error of the operating system says nothing about the code.
    """
    row = replicate - piece.start
    if piece.status[row] <= Status.WARNED:
        return _by_term(piece, row)
    from_system = any(
        incident.from_system and replicate in at for incident, at in piece.incidents.items()
    )
    return None if from_system or piece.status[row] > Status.ERROR else Status.ERROR


def error_at(piece: Piece, replicate: int) -> str:
    """Return the message of a replicate that raised."""
    errors = (
        n for n, at in piece.incidents.items() if n.status is Status.ERROR and replicate in at
    )
    return next((incident.message for incident in errors), "an error")


def rounding_of(pieces: Iterable[Piece], replicates: int) -> Values:
    """Return how far each output may move by rounding, from some of a series' many replicates."""
    completed = [_by_term(p, p.status <= Status.WARNED) for p in pieces if p.completed]
    share = min(_SHARE_OF_SPREAD, _SHARE_OF_MCSE / math.sqrt(replicates))
    allowed = {}
    for key in completed[0] if completed else ():
        values = np.concatenate([each[key] for each in completed])
        with warnings.catch_warnings(action="ignore"):  # An output may be all NaN.
            centre = np.nanmedian(values, axis=0)
            # One wild replicate would inflate a standard deviation, and the median deviation is 0
            # where most estimates lie on a bound.
            deviations = np.abs(values - centre)
            most = np.nanquantile(deviations, 0.95, axis=0, method="lower")
            spread = np.nanmean(np.minimum(deviations, most), axis=0)
        few = len(values) < _ENOUGH_FOR_SPREAD
        allowance = _WITHOUT_SPREAD * np.abs(centre) if few else share * spread
        allowed[key] = np.nan_to_num(allowance, posinf=0)
    return allowed


def difference(
    one: Values, other: Values, allowed: Mapping[tuple[str, object], Any] | None = None
) -> str | None:
    """Say how two results differ, if they do by more than their last digits or than `allowed`."""
    if one.keys() != other.keys():
        return "there are other outputs"
    for key, value in one.items():
        if value.shape != other[key].shape:
            return f"{key[0]} has shape {value.shape} against {other[key].shape}"
        scale = np.abs(value[np.isfinite(value)] if value.ndim else 0).max(initial=0)
        # The floor spares a value that is zero but for rounding.
        margin = _LAST_DIGITS * max(scale, 1e-5) + (allowed or {}).get(key, 0)
        same = np.isclose(value, other[key], _LAST_DIGITS, margin, equal_nan=True)
        if not same.all():
            at = np.argmin(same)
            return f"{key[0]} is {value.flat[at]:.12g} against {other[key].flat[at]:.12g}"
    return None


def relative_gap(one: Values, other: Values) -> float:
    """Return the largest relative difference between two results with the same outputs."""
    with np.errstate(all="ignore"):
        gaps = (np.abs(one[k] - other[k]) / (np.abs(one[k]) + np.abs(other[k])) for k in one)
        return max(float(np.nan_to_num(gap).max(initial=0)) for gap in gaps)


def disagreement(one: Piece, other: Piece, replicate: int) -> str | None:
    """Say how two computations of a replicate differ, in their values or in that one raised."""
    first, second = result_at(one, replicate), result_at(other, replicate)
    if isinstance(first, dict) and isinstance(second, dict):
        return difference(first, second)
    if first is None or second is None or first is second:
        return None
    return f"one raised {error_at(one if first is Status.ERROR else other, replicate)}"


def are_identical(one: Piece, other: Piece, span: range) -> bool:
    """Whether two pieces have the same bits in a range of replicates, as they nearly always do."""

    def part(piece: Piece) -> list[bytes]:
        rows = slice(span.start - piece.start, span.stop - piece.start)
        arrays: list[np.ndarray] = [piece.status, *piece.values]
        return [array[rows].tobytes() for array in arrays]

    return one.outputs == other.outputs and part(one) == part(other)


def is_discrete(piece: Piece) -> bool:
    """Whether a piece holds only a few whole numbers, which agree by chance too often."""
    return bool(piece.values) and all(
        values[0].size < 8 and bool((values[0] == values[0].round()).all())
        for values in piece.values
    )
