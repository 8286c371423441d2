"""The buffers to whose ends a loop adds its results, since it cannot know their sizes before."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from simkit._engine.replicate.loops.emitting import Emitter

# A table has these words for each tape. The last two count items.
_ADDRESS, _CAPACITY, _USED = _WORDS = range(3)

GOES_ON, OUT_OF_ROOM, UNSUITABLE = range(3)
"""How a row can leave the loop. A result is unsuitable if a tape would not keep all of it."""


class Tapes:
    """New tapes, each with room for so many items of its own type."""

    def __init__(self, dtypes: Sequence[np.dtype[Any]], capacities: NDArray[np.int64]) -> None:
        self._buffers = [
            np.empty(capacity, dtype) for dtype, capacity in zip(dtypes, capacities, strict=True)
        ]
        self.table = np.zeros((len(dtypes), len(_WORDS)), np.int64)
        self.table[:, _ADDRESS] = [buffer.ctypes.data for buffer in self._buffers]
        self.table[:, _CAPACITY] = capacities

    @property
    def used(self) -> NDArray[np.int64]:
        """How many items each tape was given, including any for which it had no room."""
        return self.table[:, _USED]

    def __getitem__(self, tape: int) -> NDArray[Any]:
        return self._buffers[tape][: self.used[tape]]


class TapeWriter:
    """Emits the code that adds to tapes, given the address of their table."""

    def __init__(self, emit: Emitter, table: Any, item_types: Sequence[Any]) -> None:
        self.emit = emit
        self.outcome = cgutils.alloca_once_value(emit.builder, emit.integer(GOES_ON))
        self._table = table
        self._item_types = item_types

    def stop(self, outcome: int) -> None:
        """Have the loop end after this row."""
        self.emit.builder.store(self.emit.integer(outcome), self.outcome)

    @contextmanager
    def room(self, tape: int, count: Any) -> Iterator[Any]:
        """Return a context for the code that writes some items, with a pointer to the first."""
        emit, builder = self.emit, self.emit.builder
        address, capacity, used = (
            emit.pointer(self._table, types.int64, emit.integer(tape * len(_WORDS) + word))
            for word in _WORDS
        )
        start = builder.load(used)
        end = builder.add(start, count)
        builder.store(end, used)
        fits = builder.icmp_signed("<=", end, builder.load(capacity))
        with builder.if_else(fits, likely=True) as (if_it_fits, otherwise):
            with if_it_fits:
                yield emit.pointer(builder.load(address), self._item_types[tape], start)
            with otherwise:
                self.stop(OUT_OF_ROOM)

    def add(self, tape: int, *items: Any) -> None:
        """Add a few items to a tape."""
        context, builder = self.emit
        with self.room(tape, self.emit.integer(len(items))) as first:
            for position, item in enumerate(items):
                place = builder.gep(first, [self.emit.integer(position)])
                context.pack_value(builder, self._item_types[tape], item, place)

    def add_memory(self, tape: int, source: Any, count: Any) -> None:
        """Add the items that lie one after another at a pointer."""
        item_bytes = self.emit.item_bytes(self._item_types[tape])
        with self.room(tape, count) as first:
            cgutils.raw_memcpy(self.emit.builder, first, source, count, item_bytes)
