"""How a loop gets each replicate's own arguments, out of columns.

Python lists the addresses of the columns with `buffers_of`, and the loop reads them in the same
order with `InputReader`. Each array is copied just before its call, so the function may alter it.
"""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.np import arrayobj, numpy_support
from numpy.typing import NDArray

from simkit._engine.replicate.loops.emitting import Emitter
from simkit._engine.replicate.stacking import Ragged, UnstackableError


def buffers_of(column: Any, value_type: Any) -> list[NDArray[Any]]:
    """Return what a loop reads a column from. Raise `UnstackableError` if it is of another type."""
    if column is None and value_type is types.none:
        return []
    if isinstance(column, tuple) and isinstance(value_type, types.BaseTuple):
        _require(type(column) is getattr(value_type, "instance_class", tuple))
        fields = zip(column, value_type, strict=True)
        return [buffer for field in fields for buffer in buffers_of(*field)]
    if isinstance(column, np.ndarray) and isinstance(value_type, types.Number | types.Boolean):
        _require(column.ndim == 1 and column.dtype == numpy_support.as_dtype(value_type))
        return [np.ascontiguousarray(column)]
    _require(isinstance(column, np.ndarray | Ragged) and isinstance(value_type, types.Array))
    ragged = Ragged.of(column)
    flat, starts, shapes = ragged.flat, ragged.starts, ragged.shapes
    _require(flat.dtype == numpy_support.as_dtype(value_type.dtype))
    _require(value_type.layout == "C" and shapes.shape[1] == value_type.ndim)
    scratch = np.empty(shapes.max(axis=0).prod(), flat.dtype)
    return [flat, starts, shapes, scratch]


def _require(condition: bool) -> None:
    if not condition:
        raise UnstackableError


class InputReader:
    """Emits the code that reads one row's arguments, given the address of the list of addresses."""

    def __init__(self, emit: Emitter, addresses: Any, row: Any) -> None:
        self._emit = emit
        self._addresses = addresses
        self._row = row
        self._positions = itertools.count()

    def read(self, value_type: Any) -> Any:
        """Return the next argument."""
        context, builder = self._emit
        if value_type is types.none:
            return context.get_dummy_value()
        if isinstance(value_type, types.BaseTuple):
            return context.make_tuple(builder, value_type, list(map(self.read, value_type)))
        if isinstance(value_type, types.Array):
            return self._read_array(value_type)
        return self._emit.load(self._next_address(), value_type, self._row)

    def _next_address(self) -> Any:
        position = self._emit.integer(next(self._positions))
        return self._emit.load(self._addresses, types.int64, position)

    def _read_array(self, array_type: Any) -> Any:
        """Copy one row's array to the scratch buffer, and return an array that lies there."""
        emit, item_type = self._emit, array_type.dtype
        context, builder = emit
        flat, starts, shapes, scratch = (self._next_address() for _ in range(4))
        first_length = builder.mul(self._row, emit.integer(array_type.ndim))
        shape = [
            emit.load(shapes, types.int64, builder.add(first_length, emit.integer(axis)))
            for axis in range(array_type.ndim)
        ]
        item_bytes = emit.integer(emit.item_bytes(item_type))
        source = emit.pointer(flat, item_type, emit.load(starts, types.int64, self._row))
        data = emit.pointer(scratch, item_type)
        cgutils.raw_memcpy(builder, data, source, emit.product(shape), item_bytes)
        strides = [emit.product([item_bytes, *shape[axis + 1 :]]) for axis in range(len(shape))]
        array = context.make_array(array_type)(context, builder)
        arrayobj.populate_array(array, data, shape, strides, item_bytes, meminfo=None)
        return array._getvalue()
