"""Stacks the values of a chunk for a compiled loop, if that would change nothing about them.

A *column* has a number or an array for each replicate. The columns of tuples are a tuple of them.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NUMBER_TYPES = {float: np.float64, int: np.int64, bool: np.bool_}
_NUMERIC_KINDS = "biufc"


class UnstackableError(Exception):
    """Some values are of several types, or of a kind that a compiled loop cannot take or give."""


class Ragged:
    """A column of arrays whose shapes may differ. Their items lie in one flat array."""

    def __init__(
        self, flat: NDArray[Any], starts: NDArray[np.int64], shapes: NDArray[np.int64]
    ) -> None:
        self.flat = flat
        self.starts = np.ascontiguousarray(starts)
        self.shapes = np.ascontiguousarray(shapes)

    @classmethod
    def end_to_end(cls, flat: NDArray[Any], shapes: NDArray[np.int64]) -> Ragged:
        """Return the column of arrays that lie one after another."""
        sizes = shapes.prod(axis=1)
        return cls(flat, sizes.cumsum() - sizes, shapes)

    @classmethod
    def of(cls, column: NDArray[Any] | Ragged) -> Ragged:
        """Return any column of arrays in this form."""
        if isinstance(column, Ragged):
            return column
        count, *shape = column.shape
        starts = np.arange(count, dtype=np.int64) * math.prod(shape)
        return cls(column.ravel(), starts, np.full((count, len(shape)), shape, np.int64))

    def __getitem__(self, rows: slice | list[int]) -> Ragged:
        return Ragged(self.flat, self.starts[rows], self.shapes[rows])

    @property
    def nbytes(self) -> int:
        return int(self.shapes.prod(axis=1).sum()) * self.flat.itemsize

    def rows(self) -> list[NDArray[Any]]:
        """Return a view of each array."""
        stops = self.starts + self.shapes.prod(axis=1)
        places = zip(self.starts.tolist(), stops.tolist(), self.shapes.tolist(), strict=True)
        return [self.flat[start:stop].reshape(shape) for start, stop, shape in places]

    def simplified(self) -> NDArray[Any] | Ragged:
        """Return one array with a row for each, if they all have the same shape."""
        if (self.shapes != self.shapes[0]).any():
            return self
        shape = self.shapes[0].tolist()
        items = self.flat[self.starts[:, np.newaxis] + np.arange(math.prod(shape))]
        return items.reshape(len(self.starts), *shape)


def stack_rows(rows: list[Any]) -> Any:
    """Return values as columns. Raise `UnstackableError` if they differ in more than shape."""
    first = rows[0]
    kind = type(first)
    if len(set(map(type, rows))) > 1:
        raise UnstackableError
    if first is None:
        return None
    if kind is np.ndarray:
        return _stack_arrays(rows)
    if kind in _NUMBER_TYPES or isinstance(first, np.number | np.bool_):
        try:
            return np.array(rows, dtype=_NUMBER_TYPES.get(kind, kind))
        except OverflowError:
            raise UnstackableError from None
    if _is_plain_tuple(first) and len(set(map(len, rows))) == 1:
        return _like(first, [stack_rows(list(field)) for field in zip(*rows, strict=True)])
    raise UnstackableError


def _stack_arrays(rows: list[NDArray[Any]]) -> NDArray[Any] | Ragged:
    first = rows[0]
    # Rounding can depend on how an array lies in memory, so that has to stay as it is.
    kinds = {(row.dtype, row.ndim, row.flags.c_contiguous) for row in rows}
    if kinds != {(first.dtype, first.ndim, True)} or first.dtype.kind not in _NUMERIC_KINDS:
        raise UnstackableError
    shapes = [row.shape for row in rows]
    if len(set(shapes)) == 1:
        return np.array(rows)
    return Ragged.end_to_end(np.concatenate(rows, axis=None), np.array(shapes, np.int64))


def repeated(value: Any, count: int) -> Any:
    """Return columns that have the same value in every row, and hold each array only once."""
    if _is_plain_tuple(value):
        return _like(value, [repeated(field, count) for field in value])
    column, always_the_first = stack_rows([value]), [0] * count
    if column is None:
        return None
    return column[always_the_first] if column.ndim == 1 else Ragged.of(column)[always_the_first]


def contiguous_block(stacked: Any) -> Any:
    """Return stacked values as plain contiguous arrays, or raise `UnstackableError`."""
    if stacked is None:
        return None
    if _is_plain_tuple(stacked):
        return _like(stacked, [contiguous_block(field) for field in stacked])
    if type(stacked) is not np.ndarray or stacked.dtype.kind not in _NUMERIC_KINDS:
        raise UnstackableError
    if not stacked[0, ...].copy(order="K").flags.c_contiguous:
        raise UnstackableError
    return np.ascontiguousarray(stacked)


def form_of(stacked: Any) -> Hashable:
    """Return the types and shapes of each replicate in some stacked values."""
    if isinstance(stacked, tuple):
        return type(stacked), *map(form_of, stacked)
    return None if stacked is None else (stacked.dtype, stacked.shape[1:])


def _is_plain_tuple(value: object) -> bool:
    return type(value) is tuple or (isinstance(value, tuple) and hasattr(value, "_make"))


def _like(original: tuple[Any, ...], fields: list[Any]) -> Any:
    return getattr(type(original), "_make", tuple)(fields)
