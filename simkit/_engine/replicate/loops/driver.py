"""Compiles the loop that calls a function on each row of a chunk.

A loop depends only on the types that go in and out, and is given the function's address. So one
serves every cell, copy of the program and later run, and even a function that has been edited.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np import numpy_support
from numpy.typing import NDArray

from simkit._engine.isolation.streams import STREAM_WORDS
from simkit._engine.patches.numba_calls import result_of_call
from simkit._engine.replicate.loops.emitting import Emitter
from simkit._engine.replicate.loops.inputs import InputReader
from simkit._engine.replicate.loops.results import Format, format_of_result
from simkit._engine.replicate.loops.tapes import GOES_ON, TapeWriter

_MOST_LOOPS_KEPT = 256


class Argument(NamedTuple):
    """What a loop passes to one parameter."""

    type: Any
    """As an ordinary call would give it, which a declared signature may convert."""
    varies: bool
    """Whether each replicate has its own. If not, it is shared, or is left to its default."""

    @property
    def is_shared(self) -> bool:
        return not self.varies and not isinstance(self.type, types.Omitted)


class Addresses(NamedTuple):
    """Where a loop finds what it works on. Plain numbers are the quickest to compile for."""

    function: int
    inputs: int
    """Of the addresses of the buffers that `InputReader` reads."""
    tapes: int
    """Of their table."""
    replicates: int
    states: int
    """Of the four words at which each replicate's stream starts."""
    generator: int
    """Of the state of the generator that the function is given."""
    calls_begun: int
    current_replicate: int
    """The loop keeps these two words up to date, as a `Watch` does."""
    completed: int
    """Of a flag for each row, which the loop sets."""


class Driver(NamedTuple):
    """A compiled loop, and how to read what it writes."""

    run: Callable[[Addresses, int, tuple[Any, ...]], int]
    """Takes the number of rows and the shared arguments, and returns how the last row left it."""
    result_format: Format
    tape_dtypes: list[np.dtype[Any]]


@functools.lru_cache(_MOST_LOOPS_KEPT)
def driver_for(signature: Any, arguments: tuple[Argument, ...]) -> Driver:
    """Return the loop for functions of a signature, or raise `UnstackableError` if it has none."""
    tape_types: list[Any] = []
    result_format = format_of_result(signature.return_type, tape_types)

    def emit_loop(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        emit = Emitter(context, builder)
        addresses, row_count, shared = values
        at = Addresses(*cgutils.unpack_tuple(builder, addresses))
        writer = TapeWriter(emit, at.tapes, tape_types)
        with cgutils.for_range(builder, row_count) as loop:
            _begin_row(emit, at, loop.index)
            given = _arguments_of_row(
                emit, InputReader(emit, at.inputs, loop.index), arguments, shared
            )
            converted = [
                context.cast(builder, value, argument.type, declared)
                for value, argument, declared in zip(given, arguments, signature.args, strict=True)
            ]
            with result_of_call(context, builder, at.function, signature, converted) as result:
                result_format.write(writer, result)
                flag = emit.pointer(at.completed, types.boolean, loop.index)
                builder.store(flag.type.pointee(1), flag)
            outcome = builder.load(writer.outcome)
            with builder.if_then(builder.icmp_signed("!=", outcome, emit.integer(GOES_ON))):
                loop.do_break()
        return builder.load(writer.outcome)

    # None comes first, since numba would take a tuple of nothing but functions for one type.
    shared_types = types.Tuple([types.none, *(a.type for a in arguments if a.is_shared)])
    addresses_type = types.UniTuple(types.int64, len(Addresses._fields))
    loop_signature = types.int64(addresses_type, types.int64, shared_types)
    emitted = intrinsic(lambda _typing, addresses, rows, shared: (loop_signature, emit_loop))
    loop = numba.njit(no_cfunc_wrapper=True)(lambda at, rows, shared: emitted(at, rows, shared))
    entry_point = loop.compile(loop_signature)
    return Driver(
        lambda addresses, rows, shared: entry_point(addresses, rows, (None, *shared)),
        result_format,
        list(map(numpy_support.as_dtype, tape_types)),
    )


def _begin_row(emit: Emitter, at: Addresses, row: Any) -> None:
    """Emit the code that says which replicate is starting, and moves to the start of its stream."""
    builder = emit.builder
    calls_begun = emit.pointer(at.calls_begun, types.int64)
    builder.store(builder.add(builder.load(calls_begun), emit.integer(1)), calls_begun)
    replicate = emit.load(at.replicates, types.int64, row)
    builder.store(replicate, emit.pointer(at.current_replicate, types.int64))
    first = builder.mul(row, emit.integer(STREAM_WORDS))
    state = [
        emit.load(at.states, types.int64, builder.add(first, emit.integer(word)))
        for word in range(STREAM_WORDS)
    ]
    # The generator's last word is a buffer, which starts empty.
    for word, value in enumerate([*state, emit.integer(0)]):
        builder.store(value, emit.pointer(at.generator, types.int64, emit.integer(word)))


def _arguments_of_row(
    emit: Emitter, reader: InputReader, arguments: tuple[Argument, ...], shared: Any
) -> list[Any]:
    """Emit the code that gets each parameter's value."""
    _none, *shared_values = cgutils.unpack_tuple(emit.builder, shared)
    values = []
    for argument in arguments:
        if argument.varies:
            values.append(reader.read(argument.type))
        elif argument.is_shared:
            values.append(shared_values.pop(0))
        else:
            values.append(emit.context.get_constant_null(argument.type))
    return values


def address_of(array: NDArray[np.generic]) -> int:
    """Return where an array's first item lies. That holds only for as long as the array lives."""
    return array.ctypes.data
