"""Copies that keep one component's changes to its arguments from reaching another."""

import contextlib
import copy as standard_copy
import dataclasses
import functools
import gc
import pickle
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from simkit._engine.isolation.streams import global_generators
from simkit._engine.usercode.modules import is_user_module
from simkit._engine.usercode.syntax import reach_of
from simkit._spec.errors import StudyError

SCALARS = frozenset({float, int, bool, str, type(None), np.float64, np.float32, np.int64, np.bool_})
_DISTRIBUTIONS = tuple(
    f"scipy.stats._{name}"
    for name in ("distn_", "distribution_", "continuous_", "discrete_", "multivariate", "new_dist")
)


def is_pandas(value: object, *kinds: str) -> bool:
    """Test for pandas types, by name, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def is_container(value: object) -> bool:
    """Whether a value is known by its contents, and not by its identity."""
    return isinstance(value, dict | list | set | np.ndarray) or is_pandas(
        value, "DataFrame", "Series"
    )


def _pandas_copy(value: Any, *, deep: bool) -> Any:
    """Copy a frame or Series, and the lists or arrays in its cells, which pandas would share."""
    twin = value.copy(deep=deep)
    if value.ndim == 1:
        return twin.map(copy).astype(object) if value.dtype == object else twin
    for position in np.flatnonzero(value.dtypes.to_numpy() == np.dtype(object)):
        twin.isetitem(position, _pandas_copy(value.iloc[:, position], deep=deep))
    return twin


def _with_extras(twin: Any, value: Any) -> Any:
    """Keep what a library has pinned on an array or frame, such as patsy's design_info."""
    extras = getattr(value, "__dict__", {})
    getattr(twin, "__dict__", {}).update({k: v for k, v in extras.items() if k[0] != "_"})
    return twin


def _held_by(function: types.FunctionType) -> list[Any]:
    """Return what a function that the user's code made at run time has captured."""
    made_at_run_time = "<locals>" in function.__code__.co_qualname
    if not made_at_run_time or not is_user_module(function.__globals__.get("__name__")):
        return []
    held = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # Not assigned yet.
            held.append(cell.cell_contents)
    return held


def _has_state(function: types.FunctionType, seen: tuple[object, ...] = ()) -> bool:
    """Whether calling a function can change it, as with a sampler that closes over a generator."""
    if function in seen or not (held := _held_by(function)):
        return False
    code = function.__code__
    return not reach_of(code).assigned.isdisjoint(code.co_freevars) or any(
        _has_state(item, (*seen, function))
        if isinstance(item, types.FunctionType)
        else not (is_immutable(item) or _is_shared(item))
        for item in held
    )


def _is_shared(value: Any) -> bool:
    """Whether a value has no state to protect, so that copies may all refer to it."""
    if value is None or isinstance(value, np.generic | np.ufunc | type | types.ModuleType):
        return True
    if type(value) is types.BuiltinFunctionType:
        return _is_shared(value.__self__)
    # Copying a distribution takes 0.5 ms, and matters only if it has a generator of its own.
    if type(value).__module__.startswith(_DISTRIBUTIONS):
        generator = getattr(value, "random_state", None)
        return generator is None or generator is global_generators()[0]
    return False


def _within(value: Any) -> Iterator[Any]:
    """Yield the objects that a deep copy of a value would meet, and what closures hold."""
    seen, waiting = set(), [value]
    while waiting:
        item = waiting.pop()
        if type(item) not in SCALARS and id(item) not in seen:
            seen.add(id(item))
            yield item
            if isinstance(item, types.FunctionType):
                waiting += _held_by(item)
            elif _may_hold_closures(item):
                waiting += gc.get_referents(item)


def _may_hold_closures(value: object) -> bool:
    if isinstance(value, dict | list | tuple | functools.partial | types.MethodType):
        return True
    return not isinstance(value, type) and is_user_module(type(value).__module__)


def _deep_copy(value: Any, *, lending: bool) -> Any:
    """Return a deep copy in which closures are copied too, as ``copy.deepcopy`` would not."""
    memo: dict[int, Any] = {id(shared): shared for shared in global_generators()}
    cells: dict[int, tuple[types.CellType, types.CellType]] = {}
    functions, methods = [], []
    for item in _within(value):
        if isinstance(item, types.FunctionType) and _has_state(item):
            for cell in item.__closure__ or ():
                cells.setdefault(id(cell), (cell, types.CellType()))
            closure = tuple(cells[id(cell)][1] for cell in item.__closure__ or ())
            memo[id(item)] = types.FunctionType(item.__code__, item.__globals__, closure=closure)
            functions.append(item)
        elif type(item) is types.BuiltinMethodType and not _is_shared(item):
            methods.append(item)  # Such as the pop of a list.
        elif _is_shared(item):
            memo[id(item)] = item
        elif lending and type(item) is np.ndarray and item.dtype.kind != "O":
            memo[id(item)] = lend(item)

    def captured(item: Any) -> Any:
        try:
            return standard_copy.deepcopy(item, memo)
        except (TypeError, pickle.PicklingError):
            if isinstance(item, Iterator):
                raise
            return item  # Such as a lock or a connection, which calls do not use up.

    for method in methods:
        memo[id(method)] = getattr(captured(method.__self__), method.__name__)
    for cell, twin in cells.values():
        with contextlib.suppress(ValueError):  # Not assigned yet.
            twin.cell_contents = captured(cell.cell_contents)
    for function in functions:
        twin_function = functools.update_wrapper(memo[id(function)], function)
        del twin_function.__wrapped__
        for field in ("__defaults__", "__kwdefaults__"):
            setattr(twin_function, field, captured(getattr(function, field)))
    return standard_copy.deepcopy(value, memo)


def _rebuild(value: Any, each: Callable[[Any], Any], *, deep: bool) -> Any:
    kind = type(value)
    if kind is dict:
        return {key: each(item) for key, item in value.items()}
    if kind is tuple or kind is list:
        return kind(map(each, value))
    if isinstance(value, tuple) and hasattr(kind, "_make"):
        return kind._make(map(each, value))
    if is_pandas(value, "DataFrame", "Series"):
        return _with_extras(_pandas_copy(value, deep=deep), value)
    if _is_shared(value) or (kind is types.FunctionType and not _has_state(value)):
        return value
    if hasattr(value, "__dict__") and (
        kind is types.SimpleNamespace or dataclasses.is_dataclass(kind)
    ):
        twin = standard_copy.copy(value)
        vars(twin).update(each(vars(value)))
        return twin
    try:
        twin = _deep_copy(value, lending=not deep)
    except (TypeError, pickle.PicklingError) as error:
        raise StudyError(
            f"data, setups and outputs are copied for each function that uses them, but a "
            f"{kind.__name__} cannot be ({error}). Return arrays, or another object that can."
        ) from None
    return _with_extras(twin, value) if isinstance(value, np.ndarray) else twin


def copy(value: Any) -> Any:
    """Return a deep copy, by a short cut for the usual types of data."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        return value.__copy__()  # It keeps the layout in memory, on which rounding can depend.
    if kind is dict:
        return {key: item if type(item) in SCALARS else copy(item) for key, item in value.items()}
    return value if kind in SCALARS else _rebuild(value, copy, deep=True)


def lend(value: Any) -> Any:
    """Return a copy whose arrays are read-only views, and so cost nothing however large."""
    kind = type(value)
    if kind is np.ndarray and value.dtype.kind != "O":
        view = value.view()
        view.setflags(write=False)
        return view
    return value if kind in SCALARS else _rebuild(value, lend, deep=False)


def is_immutable(value: Any) -> bool:
    """Whether calls can share a value as it is."""
    if type(value) in SCALARS or isinstance(value, np.generic):
        return True
    if isinstance(value, types.FunctionType):
        return not _has_state(value)
    if isinstance(value, np.ndarray):
        return not value.flags.writeable and value.dtype.kind != "O"
    return isinstance(value, tuple) and all(map(is_immutable, value))


def weight(value: Any) -> int:
    """Return about how many bytes a value holds. Opaque objects count as heavy."""
    if type(value) in SCALARS:
        return 32
    if isinstance(value, np.ndarray | np.generic):
        return value.nbytes
    if isinstance(value, dict):
        return sum(map(weight, value.values()))
    if isinstance(value, list):
        return len(value) * weight(value[0]) if value else 0
    if isinstance(value, tuple):
        return sum(map(weight, value))
    if is_pandas(value, "DataFrame", "Series"):
        return int(8 * value.size)
    return 2**19
