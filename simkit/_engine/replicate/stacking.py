"""Stacks the values of a chunk for a compiled loop, if that would change nothing about them."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

_NUMBER_TYPES = {float: np.float64, int: np.int64, bool: np.bool_}
_NUMERIC_KINDS = "biufc"


class UnstackableError(Exception):
    """Some values are ragged, of several types, or other than arrays, numbers and tuples."""


def stack_rows(rows: list[Any]) -> Any:
    """Return values with replicates first. Raise `UnstackableError` unless all have one form."""
    first = rows[0]
    kind = type(first)
    if len(set(map(type, rows))) > 1:
        raise UnstackableError
    if first is None:
        return None
    if kind is np.ndarray:
        # Rounding can depend on how an array lies in memory, so that has to stay as it is.
        is_plain = first.dtype.kind in _NUMERIC_KINDS and first.flags.c_contiguous
        if not is_plain or len({(row.shape, row.strides, row.dtype) for row in rows}) > 1:
            raise UnstackableError
        return np.array(rows)
    if kind in _NUMBER_TYPES or isinstance(first, np.number | np.bool_):
        try:
            return np.array(rows, dtype=_NUMBER_TYPES.get(kind, kind))
        except OverflowError:
            raise UnstackableError from None
    if _is_plain_tuple(first) and len(set(map(len, rows))) == 1:
        return _like(first, [stack_rows(list(field)) for field in zip(*rows, strict=True)])
    raise UnstackableError


def contiguous_block(stacked: Any) -> Any:
    """Return a batched stage's values as `stack_rows` would, or raise `UnstackableError`."""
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
