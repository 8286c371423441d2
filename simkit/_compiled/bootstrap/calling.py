"""Calls a user's numba function on each resample, without going back to Python.

The loop reaches the function through a pointer. So it is compiled once for each kind of data, and
cached, and a function costs only the compilation of a few lines around it.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic, overload

from simkit._compiled.jit import kernel

_REAL = (types.Float, types.Integer, types.Boolean)
_Forms = tuple[tuple[Any, int], ...]
"""The dtype and the number of axes of each of some arrays."""


@intrinsic  # type: ignore[untyped-decorator]
def _borrowed(context: Any, values: Any) -> Any:
    """Return a tuple whose arrays do not count their references. The caller keeps them alive.

    Each count is an atomic instruction, and together they cost as much as a statistic of 20 rows.
    """

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [members] = arguments
        for position, member_type in enumerate(values):
            member = builder.extract_value(members, position)
            if isinstance(member_type, types.Array):
                array = target.make_array(member_type)(target, builder, member)
                array.meminfo = array.meminfo.type(None)
                members = builder.insert_value(members, array._getvalue(), position)
            else:
                target.nrt.incref(builder, member_type, member)
        return members

    return values(values), generate


def _stored(value: Any, shape: Any, out: Any) -> bool:
    """Write a value's components to `out`, unless they are not real numbers of the given shape."""
    raise NotImplementedError("Only compiled code can call this.")


@overload(_stored)  # type: ignore[untyped-decorator]
def _stored_for_type(value: Any, shape: Any, out: Any) -> Any:
    """Return the form of `_stored` that suits a type of value."""

    def number(value: Any, shape: Any, out: Any) -> Any:
        out[0] = value
        return True

    def numbers(value: Any, shape: Any, out: Any) -> Any:
        for component, element in enumerate(value):
            out[component] = element
        return True

    def array(value: Any, shape: Any, out: Any) -> Any:
        if value.shape != shape:
            return False
        for component, element in enumerate(value.flat):
            out[component] = element
        return True

    if isinstance(value, _REAL):
        return number
    if isinstance(value, types.UniTuple) and isinstance(value.dtype, _REAL):
        return numbers
    if isinstance(value, types.Array) and isinstance(value.dtype, _REAL):
        return array
    return lambda value, shape, out: False


def caller_of(function: Any, forms: _Forms, fixed_types: tuple[Any, ...], axes: int) -> Any:
    """Return what the loop calls: it stores one value, or returns False if it cannot.

    The function has been called already. It takes an array for each of the `forms`, and then
    arguments of the `fixed_types`. Its value has `axes` axes. Return None if compiled code cannot
    call it, as when it runs in object mode.
    """
    # A caller holds the function's machine code, and so the values that its globals had. When one
    # of those is edited, a run compiles the function again in place, which replaces every overload.
    first_overload = function.get_overload(function.signatures[0])
    return _compiled_caller(function, first_overload, forms, fixed_types, axes)


@functools.lru_cache(maxsize=64)
def _compiled_caller(
    function: Any, first_overload: Any, forms: _Forms, fixed_types: tuple[Any, ...], axes: int
) -> Any:
    """Compile a caller. `first_overload` serves only as a part of the cache's key."""

    def call(arguments: Any, shape: Any, out: Any) -> bool:
        try:
            value = function(*arguments)
        except Exception:
            return False
        return _stored(value, shape, out)

    arrays = [types.Array(numba.from_dtype(dtype), ndim, "C") for dtype, ndim in forms]
    arguments_type, shape_type = types.Tuple((*arrays, *fixed_types)), numba.typeof((0,) * axes)
    signature = types.boolean(arguments_type, shape_type, types.float64[::1])
    try:
        caller = numba.cfunc(signature)(call)
    except NumbaError:
        return None
    caller._numba_type_ = numba.typeof(caller)  # numba would work this out again for each batch.
    return caller


def _on_each_resample(
    call: Any,
    arguments: Any,
    sources: Any,
    targets: Any,
    rows: Any,
    shape: Any,
    value: Any,
    out: Any,
) -> bool:
    """Fill `out[replicate, component, line]`, and return False as soon as a call goes wrong.

    Each of the `targets` is the memory of one of the `arguments`, with the same words to a row as
    its source. It is filled anew for each call, so the function may write to it. `value` is room
    for the components of one result.
    """
    sources, targets, rows = _borrowed(sources), _borrowed(targets), _borrowed(rows)
    arguments, (value,) = _borrowed(arguments), _borrowed((value,))
    for replicate in range(len(out)):
        for line in range(out.shape[2]):
            for part in range(len(sources)):
                source, target, picks = sources[part], targets[part], rows[part]
                if target.shape[1] == 1:  # The usual case is spared a loop for each row.
                    for at in range(len(target)):
                        target[at, 0] = source[replicate, np.uint64(picks[replicate, line, at]), 0]
                else:
                    for at in range(len(target)):
                        row = np.uint64(picks[replicate, line, at])
                        for word in range(target.shape[1]):
                            target[at, word] = source[replicate, row, word]
            if not call(arguments, shape, value):
                return False
            for component in range(len(value)):
                out[replicate, component, line] = value[component]
    return True


_CACHED_LOOP, _UNCACHED_LOOP = kernel()(_on_each_resample), kernel(cache=False)(_on_each_resample)


def loop_for(fixed_types: tuple[Any, ...]) -> Callable[..., bool]:
    """Return `_on_each_resample`, compiled, for a function that takes such further arguments.

    numba's cache lists the types that a loop has met. With a user's named tuple or function among
    them, it could not be read wherever that user's module cannot be imported.
    """
    return _CACHED_LOOP if all(map(_is_built_in, fixed_types)) else _UNCACHED_LOOP


def _is_built_in(kind: Any) -> bool:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return all(map(_is_built_in, kind))
    plain_kinds = types.Number, types.Boolean, types.NoneType, types.UnicodeType
    return type(kind) is types.Array or isinstance(kind, plain_kinds)
