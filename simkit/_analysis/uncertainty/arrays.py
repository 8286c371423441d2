"""Small tools for the arrays that the analysis passes around."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]


def with_trailing_axes(values: Array, ndim: int) -> Array:
    """Return `values` with axes of length 1 added at the end, so that it has `ndim` in all.

    This lets an array by cell broadcast against one by cell and further dimensions.
    """
    return values.reshape(values.shape + (1,) * (ndim - values.ndim))


def with_axes_moved(values: Array, sources: Sequence[int], destinations: Sequence[int]) -> Array:
    """Return `np.moveaxis`, whose checks cost more than a small cell's sums if no axis moves."""
    if list(sources) == list(destinations):
        return values
    return np.moveaxis(values, sources, destinations)


def positions_by_key(keys: Array) -> list[Array]:
    """Return the positions that have each distinct key, in ascending order of the keys."""
    if not keys.size:
        return []
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def row_numbers(table: Array) -> Array:
    """Number the distinct rows of a table of floats in order of appearance. NaN equals itself."""
    plain = np.add(table, 0.0, order="C")  # This makes -0.0 equal to 0.0.
    plain[np.isnan(plain)] = np.nan  # There are NaNs with other bits.
    rows_as_bytes = plain.view(f"V{plain.itemsize * plain.shape[1]}").ravel().astype(object)
    numbers, _ = pd.factorize(rows_as_bytes)
    return numbers


def with_gaps_filled(values: Array, used: Array) -> Array:
    """Give the gaps the first used replicate's values, which are of the right kind and size."""
    if used.all():
        return values
    filler = np.take_along_axis(values, used.argmax(axis=0, keepdims=True), axis=0)
    return np.where(used, values, filler)


def total(values: Array) -> Array:
    """Sum over the first axis. Across a short last axis, einsum is up to four times as fast."""
    if values.ndim > 2 and values.shape[-1] > 1 and values.dtype == np.float64:
        return np.asarray(np.einsum("r...->...", values))
    return np.asarray(values.sum(axis=0, dtype=float))


def sum_of_squares(values: Array) -> Array:
    """Sum the squares over the first axis, with no temporary array."""
    return np.asarray(np.einsum("r...,r...->...", values, values))


def larger_in_size(first: Array, second: Array) -> Array:
    """Return whichever is further from zero in each place, with its sign."""
    return np.where(np.abs(second) > np.abs(first), second, first)


def up_to_last(flags: Array) -> Array:
    """Return, along the last axis, the positions up to and including the last true flag."""
    return np.asarray(np.logical_or.accumulate(flags[..., ::-1], axis=-1)[..., ::-1])
