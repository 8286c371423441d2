"""For each kind of result, how a loop writes it to tapes, and how it is read back as a column."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from simkit._engine.patches.numba_calls import each_entry
from simkit._engine.replicate.loops.column_values import column_rows, rows_in
from simkit._engine.replicate.loops.tapes import UNSUITABLE, Tapes, TapeWriter
from simkit._engine.replicate.stacking import Ragged, UnstackableError

# Python's strings have one, two or four bytes for each character.
_CHARACTER_TYPES = {1: np.uint8, 2: np.uint16, 4: np.uint32}


class Format(Protocol):
    """How the results of one of numba's types are kept."""

    def write(self, writer: TapeWriter, value: Any) -> None:
        """Emit the code that adds one result to the tapes."""

    def read(self, tapes: Tapes) -> Any:
        """Return all that were added, as a column or a structure of columns."""


def format_of_result(result_type: Any, tapes: list[Any]) -> Format:
    """Return a type's format, and add to `tapes` the item type of each tape that it needs.

    Raise `UnstackableError` for a type that has none, such as a list.
    """
    if isinstance(result_type, types.DictType) and _is_text(result_type.key_type):
        return _Dict(result_type, tapes)
    return _format_of(result_type, tapes)


def _format_of(value_type: Any, tapes: list[Any]) -> Format:
    """Return the format of a result, or of a part of one."""
    if value_type is types.none:
        return _Nothing()
    if isinstance(value_type, types.LiteralStrKeyDict):
        names = value_type.fields
        return _Fields(value_type, tapes, lambda items: dict(zip(names, items, strict=True)))
    if isinstance(value_type, types.BaseNamedTuple):
        return _Fields(value_type, tapes, _maker_of(value_type))
    if isinstance(value_type, types.BaseTuple):
        return _Fields(value_type, tapes, tuple)
    if _is_text(value_type):
        return _Text(value_type, tapes)
    if type(value_type) is types.Array and value_type.ndim and _is_real(value_type.dtype):
        return _Array(value_type, tapes)
    # Python gets a uint64 as an int, which may not fit in a column of them.
    if _is_real(value_type) and value_type != types.uint64:
        return _Number(value_type, tapes)
    raise UnstackableError


def _maker_of(tuple_type: Any) -> Callable[[Iterable[Any]], Any]:
    """Return what makes a named tuple of columns, unless its class would add values of its own.

    numba leaves out the last fields if they have defaults, and Python fills those in.
    """
    kind = tuple_type.instance_class
    defaults = [kind._field_defaults[name] for name in kind._fields[len(tuple_type) :]]
    if "_fields" not in vars(kind) or any(default is not None for default in defaults):
        raise UnstackableError
    return lambda columns: kind(*columns)


def _is_text(value_type: Any) -> bool:
    return isinstance(value_type, types.UnicodeType | types.StringLiteral)


def _is_real(value_type: Any) -> bool:
    return isinstance(value_type, types.Float | types.Integer | types.Boolean)


def _new_tape(tapes: list[Any], item_type: Any) -> int:
    tapes.append(item_type)
    return len(tapes) - 1


class _Nothing:
    def write(self, writer: TapeWriter, value: Any) -> None:
        pass

    def read(self, tapes: Tapes) -> None:
        return None


class _Number:
    """A number, widened as it is when an ordinary call hands it to Python."""

    def __init__(self, number_type: Any, tapes: list[Any]) -> None:
        self._type = number_type
        if isinstance(number_type, types.Boolean):
            self._widened = types.boolean
        elif isinstance(number_type, types.Integer):
            self._widened = types.int64
        else:
            self._widened = types.float64
        self._tape = _new_tape(tapes, self._widened)

    def write(self, writer: TapeWriter, value: Any) -> None:
        context, builder = writer.emit
        writer.add(self._tape, context.cast(builder, value, self._type, self._widened))

    def read(self, tapes: Tapes) -> NDArray[Any]:
        return tapes[self._tape]


class _Array:
    """An array of any shape, with its last axis running fastest."""

    def __init__(self, array_type: Any, tapes: list[Any]) -> None:
        self._type = array_type
        self._shapes = _new_tape(tapes, types.int64)
        self._items = _new_tape(tapes, array_type.dtype)

    def write(self, writer: TapeWriter, value: Any) -> None:
        context, builder = writer.emit
        array = context.make_array(self._type)(context, builder, value)
        shape = cgutils.unpack_tuple(builder, array.shape)
        writer.add(self._shapes, *shape)
        if self._type.layout == "C":
            writer.add_memory(self._items, array.data, array.nitems)
            return
        # An ordinary call's result keeps the order of its axes in memory, as rounding can depend
        # on that. A tape has only one order.
        strides = cgutils.unpack_tuple(builder, array.strides)
        for outer, inner in itertools.pairwise(strides):
            is_reversed = builder.icmp_signed("<", inner, writer.emit.integer(0))
            with builder.if_then(builder.or_(is_reversed, builder.icmp_signed("<", outer, inner))):
                writer.stop(UNSUITABLE)
        with cgutils.loop_nest(builder, shape, cgutils.intp_t) as index:
            item = cgutils.get_item_pointer(context, builder, self._type, array, index)
            writer.add(self._items, context.unpack_value(builder, self._type.dtype, item))

    def read(self, tapes: Tapes) -> NDArray[Any] | Ragged:
        shapes = tapes[self._shapes].reshape(-1, self._type.ndim)
        if len(shapes) and (shapes == shapes[0]).all():
            return tapes[self._items].reshape(len(shapes), *shapes[0])
        return Ragged.end_to_end(tapes[self._items], shapes)


class _Text:
    """A string, as its characters lie in memory."""

    def __init__(self, text_type: Any, tapes: list[Any]) -> None:
        self._type = text_type
        self._sizes = _new_tape(tapes, types.int64)
        """Each string's bytes in all, and then for one character."""
        self._bytes = _new_tape(tapes, types.uint8)

    def write(self, writer: TapeWriter, value: Any) -> None:
        context, builder = writer.emit
        string = context.cast(builder, value, self._type, types.unicode_type)
        text = context.make_helper(builder, types.unicode_type, string)
        width = builder.sext(text.kind, text.length.type)
        size = builder.mul(text.length, width)
        writer.add(self._sizes, size, width)
        writer.add_memory(self._bytes, text.data, size)

    def read(self, tapes: Tapes) -> NDArray[np.str_]:
        return np.array(self._decoded(tapes[self._sizes], tapes[self._bytes]), dtype=np.str_)

    def read_if_repeated(self, tapes: Tapes, times: int) -> list[str] | None:
        """Return the first few strings, if all that were added are just those, so many times."""
        by_tape = [tapes[self._sizes], tapes[self._bytes]]
        once = [items[: len(items) // times] for items in by_tape]
        for items, first in zip(by_tape, once, strict=True):
            if items.tobytes() != first.tobytes() * times:
                return None
        return self._decoded(*once)

    @staticmethod
    def _decoded(sizes: NDArray[np.int64], characters: NDArray[np.uint8]) -> list[str]:
        """Return the strings. Outputs and keys have few distinct ones, so each is decoded once."""
        memory = characters.tobytes()
        ends = sizes[::2].cumsum().tolist()
        pieces = (memory[start:end] for start, end in itertools.pairwise([0, *ends]))
        encoded = list(zip(pieces, sizes[1::2].tolist(), strict=True))
        strings = {
            (piece, width): "".join(map(chr, np.frombuffer(piece, _CHARACTER_TYPES[width])))
            for piece, width in set(encoded)
        }
        return [strings[each] for each in encoded]


class _Fields:
    """A tuple, or a dict whose keys are known when it is compiled."""

    def __init__(
        self, field_types: Any, tapes: list[Any], assemble: Callable[[Iterable[Any]], Any]
    ) -> None:
        self._fields = [_format_of(field_type, tapes) for field_type in field_types]
        self._assemble = assemble

    def write(self, writer: TapeWriter, value: Any) -> None:
        items = cgutils.unpack_tuple(writer.emit.builder, value, len(self._fields))
        for field, item in zip(self._fields, items, strict=True):
            field.write(writer, item)

    def read(self, tapes: Tapes) -> Any:
        return self._assemble([field.read(tapes) for field in self._fields])


class _Dict:
    """A typed dict, whose keys may differ from one result to the next."""

    def __init__(self, dict_type: Any, tapes: list[Any]) -> None:
        self._type = dict_type
        self._lengths = _new_tape(tapes, types.int64)
        self._keys = _Text(dict_type.key_type, tapes)
        self._values = _format_of(dict_type.value_type, tapes)

    def write(self, writer: TapeWriter, value: Any) -> None:
        emit, builder = writer.emit, writer.emit.builder
        length = cgutils.alloca_once_value(builder, emit.integer(0))
        with each_entry(emit.context, builder, self._type, value) as (key, item):
            self._keys.write(writer, key)
            self._values.write(writer, item)
            builder.store(builder.add(builder.load(length), emit.integer(1)), length)
        writer.add(self._lengths, builder.load(length))

    def read(self, tapes: Tapes) -> Any:
        """Return a dict of columns if every result has the same keys, or else a column of dicts."""
        lengths, values = tapes[self._lengths], self._values.read(tapes)
        if lengths.min() == lengths.max() > 0:
            names = self._keys.read_if_repeated(tapes, len(lengths))
            if names is not None:
                return {
                    name: rows_in(values, slice(position, None, len(names)))
                    for position, name in enumerate(names)
                }
        keys = self._keys.read(tapes).tolist()
        entries = list(zip(keys, column_rows(values, len(keys)), strict=True))
        ends = lengths.cumsum().tolist()
        dicts = (dict(entries[start:end]) for start, end in itertools.pairwise([0, *ends]))
        return np.fromiter(dicts, dtype=object, count=len(lengths))
