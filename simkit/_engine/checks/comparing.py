"""Tells whether two results of one replicate are the same, or the same but for rounding."""

from __future__ import annotations

import math
import warnings
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from simkit._engine.plan.work import Output, Piece
from simkit._spec.declaring.grid import Label
from simkit._spec.outputs.lacking import is_lacking, lengths_without_padding
from simkit._spec.reading.text import as_text
from simkit._spec.record import Status

# A matrix product of another size, or at another address, can change the last digits.
_LAST_DIGITS = 1e-9
# The last digits are taken to be those of a number at least this large. Otherwise a value that is
# zero but for rounding would never agree with itself.
_SMALLEST_SCALE = 1e-5
# Another processor or library moves an optimiser's answer by more than its last digits. That is
# negligible below these shares of the spread between replicates, and of the Monte Carlo error.
_SHARE_OF_SPREAD = 1e-3
_SHARE_OF_MCSE = 0.1
# With fewer replicates than this there is no spread, and a share of the value is allowed instead.
_FEWEST_FOR_A_SPREAD = 3
_SHARE_OF_VALUE = 1e-5
_CLIPPING_QUANTILE = 0.95
_MOST_DISCRETE_NUMBERS = 7  # An output with more whole numbers than this seldom agrees by chance.


class Term(NamedTuple):
    """An output, or one labelled element of an output that came as a pandas Series."""

    output: str
    label: Label | None


Values = dict[Term, np.ndarray]


def values_by_term(piece: Piece, rows: Any) -> Values:
    """Return some rows of a piece. Two pieces may have their outputs and labels in other orders.

    They may also number their categories differently, so a text is given as its checksum.
    """
    by_term: Values = {}
    for output, values in zip(piece.outputs, piece.values, strict=True):
        chosen = values[rows]
        if output.categories is not None:
            checksums = [zlib.crc32(text.encode()) for text in output.categories]
            chosen = as_text(np.asarray(chosen), checksums).astype(float)
        by_term |= _by_term(output, chosen)
    return by_term


def _by_term(output: Output, values: np.ndarray) -> Values:
    if output.labels is None:
        return {Term(output.name, None): values}
    return {
        Term(output.name, label): values[..., column] for column, label in enumerate(output.labels)
    }


def values_at(piece: Piece, replicate: int) -> Values | None:
    """Return one replicate's outputs without any padding, or None if it failed."""
    row = replicate - piece.start
    if piece.status[row] > Status.WARNED:
        return None
    by_term: Values = {}
    for output, values in zip(piece.outputs, piece.values, strict=True):
        for term, value in _by_term(output, values[row]).items():
            if output.shortest is not None:
                (lengths,) = lengths_without_padding(value[np.newaxis])
                unpadded: tuple[Any, ...] = (..., *map(slice, lengths))
                value = value[unpadded]
            if not value.size or (output.shortest is not None and is_lacking(value).all()):
                continue
            if output.categories is not None:
                value = as_text(value, output.categories)
            by_term[term] = value
    return by_term


def error_at(piece: Piece, replicate: int) -> str | None:
    """Return the message of the error that a replicate's own code raised, if it did.

    A time-out, a crash or an error of the operating system says nothing about the code.
    """
    if piece.status[replicate - piece.start] != Status.ERROR:
        return None
    incidents = [incident for incident, at in piece.incidents.items() if replicate in at]
    if any(incident.from_system for incident in incidents):
        return None
    messages = (incident.message for incident in incidents if incident.status is Status.ERROR)
    return next(messages, "an error")


def is_evidence(piece: Piece, span: range) -> bool:
    """Whether any replicate in a span completed, or raised an error of its own."""
    if not piece.incidents:  # Every replicate completed, which is much quicker to see this way.
        return True
    return any(
        piece.status[replicate - piece.start] <= Status.WARNED or error_at(piece, replicate)
        for replicate in span
    )


def allowed_rounding(pieces: Iterable[Piece], replicates: int) -> Values:
    """Return how far each output may move by rounding, from some of a series' `replicates`."""
    completed = [values_by_term(p, p.status <= Status.WARNED) for p in pieces if p.completed]
    if not completed:
        return {}
    share = min(_SHARE_OF_SPREAD, _SHARE_OF_MCSE / math.sqrt(replicates))
    allowed = {}
    for term in {term for by_term in completed for term in by_term}:
        arrays = [by_term[term] for by_term in completed if term in by_term and by_term[term].size]
        if not arrays:
            continue
        # Arrays that stop early are judged by the part that all the pieces have.
        shared = np.min([array.shape[1:] for array in arrays], axis=0)
        values = np.concatenate([array[:, *map(slice, shared)] for array in arrays])
        with warnings.catch_warnings(action="ignore"):  # An output may be all NaN.
            centre = np.nanmedian(values, axis=0)
            if len(values) < _FEWEST_FOR_A_SPREAD:
                allowance = _SHARE_OF_VALUE * np.abs(centre)
            else:
                allowance = share * _clipped_mean(np.abs(values - centre))
        allowed[term] = np.nan_to_num(allowance, posinf=0)
    return allowed


def _clipped_mean(deviations: np.ndarray) -> Any:
    # One wild replicate would inflate a standard deviation, and the median deviation is 0 where
    # most estimates lie on a bound. This measure of spread has neither fault.
    largest = np.nanquantile(deviations, _CLIPPING_QUANTILE, axis=0, method="lower")
    return np.nanmean(np.minimum(deviations, largest), axis=0)


def difference(one: Values, other: Values, allowed: Values | None = None) -> str | None:
    """Say how two results differ, if they do by more than their last digits and `allowed`."""
    if one.keys() != other.keys():
        return "there are other outputs"
    for term, value in one.items():
        if value.shape != other[term].shape:
            return f"{term.output} has shape {value.shape} against {other[term].shape}"
        if object in (value.dtype, other[term].dtype):
            if (differs := value != other[term]).any():
                at = np.argmax(differs)
                return f"{term.output} is {value.item(at)!r} against {other[term].item(at)!r}"
            continue
        rounding = np.asarray((allowed or {}).get(term, 0))
        if rounding.shape != value.shape:
            rounding = rounding.min()
        # An array's small elements may have been computed from its large ones. A single number
        # needs no such scale, since the comparison is relative too.
        scale = np.abs(value[np.isfinite(value)]).max(initial=0) if value.ndim else 0
        margin = _LAST_DIGITS * max(scale, _SMALLEST_SCALE) + rounding
        is_close = np.isclose(value, other[term], rtol=_LAST_DIGITS, atol=margin, equal_nan=True)
        if not is_close.all():
            at = np.argmin(is_close)
            return f"{term.output} is {value.flat[at]:.12g} against {other[term].flat[at]:.12g}"
    return None


def relative_gap(one: Values, other: Values) -> float:
    """Return the largest relative difference between two results with the same outputs."""
    with np.errstate(all="ignore"):
        numeric = [term for term, value in one.items() if value.dtype != object]
        gaps = (np.abs(one[t] - other[t]) / (np.abs(one[t]) + np.abs(other[t])) for t in numeric)
        return max(float(np.nan_to_num(gap).max(initial=0)) for gap in gaps)


def disagreement(one: Piece, other: Piece, replicate: int) -> str | None:
    """Say how two computations of a replicate differ: in their values, or in that one raised."""
    values, other_values = values_at(one, replicate), values_at(other, replicate)
    if values is not None and other_values is not None:
        return difference(values, other_values)
    if values is None and other_values is None:
        return None
    error = error_at(one if values is None else other, replicate)
    return f"one raised {error}" if error else None


def are_identical(one: Piece, other: Piece, span: range) -> bool:
    """Whether two pieces have the same bits in a span. They nearly always do, and this is quick."""

    def bits(piece: Piece) -> list[bytes]:
        rows = slice(span.start - piece.start, span.stop - piece.start)
        return [piece.status[rows].tobytes(), *[values[rows].tobytes() for values in piece.values]]

    return one.outputs == other.outputs and bits(one) == bits(other)


def is_discrete(piece: Piece) -> bool:
    """Whether a piece begins with only a few whole numbers, which often agree by chance."""
    for values in piece.values:
        if values.size and values.item(0) % 1 > 0:  # This settles most pieces, and is quick.
            return False
    first_rows = [values[0][~is_lacking(values[0])] for values in piece.values]
    return bool(first_rows) and all(
        row.size <= _MOST_DISCRETE_NUMBERS and (row == row.round()).all() for row in first_rows
    )
