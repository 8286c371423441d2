"""Tells which values calls can share, because no call can change them."""

import types
from typing import Any

import numpy as np

from simkit._engine.isolation.streams import global_generators
from simkit._engine.patches.scipy_internals import is_distribution
from simkit._engine.usercode.functions import captured_by
from simkit._engine.usercode.modules import is_user_module
from simkit._engine.usercode.reach import reach_of

SCALARS = frozenset({float, int, bool, str, type(None), np.float64, np.float32, np.int64, np.bool_})
"""The usual immutable types. Testing for one of these is the fast path of every copy."""
LONG = 32
"""From so many items on, it is quicker to test a container as a whole than item by item."""


def is_long_and_flat(value: Any) -> bool:
    """Whether a value is a long list or dict of scalars, of which a shallow copy is a deep one."""
    if type(value) not in (list, dict) or len(value) < LONG:
        return False
    has_flat_values = type(value) is list or SCALARS.issuperset(map(type, value.values()))
    return has_flat_values and SCALARS.issuperset(map(type, value))


def _is_fixed_numpy_scalar(value: Any) -> bool:
    """Whether a value is one of numpy's scalars, but not a record, whose fields can be set."""
    return isinstance(value, np.generic) and not isinstance(value, np.void)


def is_immutable(value: Any) -> bool:
    """Whether calls can share a value as it is."""
    if type(value) in SCALARS or _is_fixed_numpy_scalar(value):
        return True
    if isinstance(value, types.FunctionType):
        return not has_state(value)
    if isinstance(value, np.ndarray):
        return not value.flags.writeable and value.dtype.kind != "O"
    return isinstance(value, tuple) and all(map(is_immutable, value))


def is_never_copied(value: Any) -> bool:
    """Whether a value has no state to protect, so that copies may all refer to it."""
    if value is None or isinstance(value, np.ufunc | type | types.ModuleType):
        return True
    if _is_fixed_numpy_scalar(value):
        return True
    if type(value) is types.BuiltinFunctionType:
        return is_never_copied(value.__self__)
    # Copying a distribution takes 0.5 ms, and matters only if it has a generator of its own.
    if is_distribution(value):
        generator = getattr(value, "random_state", None)
        return generator is None or generator is global_generators().numpy
    return False


def held_by(function: types.FunctionType) -> list[Any]:
    """Return the defaults and captured values of a function that the user's code has returned.

    Any other function is part of the program and not of the data, so it counts as holding nothing.
    """
    is_inner_function = "<locals>" in function.__code__.co_qualname
    if not is_inner_function or not is_user_module(function.__globals__.get("__name__")):
        return []
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return [*defaults, *captured_by(function).values()]


def has_state(function: types.FunctionType, callers: tuple[object, ...] = ()) -> bool:
    """Whether calling a function can change it, as with a sampler that closes over a generator.

    `callers` are the functions through which it was reached, which it may hold in its turn.
    """
    if function in callers:
        return False
    held = held_by(function)
    if not held:
        return False
    code = function.__code__
    if reach_of(code).assigned.intersection(code.co_freevars):
        return True
    for value in held:
        if isinstance(value, types.FunctionType):
            if has_state(value, (*callers, function)):
                return True
        elif not (is_immutable(value) or is_never_copied(value)):
            return True
    return False
