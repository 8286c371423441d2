"""A deep copy that copies closures and bound methods too, which ``copy.deepcopy`` would share.

``copy.deepcopy`` takes a memo of the objects that it has copied, by their id. Filling that in
beforehand decides what it uses for functions, for arrays, and for what must not be copied.
"""

import contextlib
import copy
import functools
import gc
import pickle
import types
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from simkit._engine.isolation.sharing import (
    SCALARS,
    has_state,
    held_by,
    is_long_and_flat,
    is_never_copied,
)
from simkit._engine.isolation.streams import global_generators
from simkit._engine.isolation.tables import columns_of_objects, copy_table, is_table
from simkit._engine.patches.python_internals import let_memo_replace_functions
from simkit._engine.usercode.modules import is_user_module

COPYING_ERRORS = (TypeError, pickle.PicklingError)

StandIns = Mapping[int, Any]
"""What a copy is to hold in place of some parts of the original, by their ids."""
NO_STAND_INS: StandIns = types.MappingProxyType({})

_Memo = dict[int, Any]

let_memo_replace_functions()


def read_only_view(array: Any) -> Any:
    """Return a view of an array that refuses to be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def deep_copy(value: Any, *, lending: bool, stand_ins: StandIns = NO_STAND_INS) -> Any:
    """Return a copy of any object. If `lending`, the arrays within it are read-only views."""
    memo: _Memo = {id(generator): generator for generator in global_generators()}
    memo.update(stand_ins)
    cells: dict[int, types.CellType] = {}
    functions, methods, tables = [], [], []
    for item in objects_within(value, skipped=stand_ins):
        if isinstance(item, types.FunctionType) and has_state(item):
            memo[id(item)] = _with_empty_cells(item, memo)
            cells |= {id(cell): cell for cell in item.__closure__ or ()}
            functions.append(item)
        elif is_never_copied(item):
            memo[id(item)] = item
        elif type(item) is types.BuiltinMethodType:  # Such as the pop of a list.
            methods.append(item)
        elif is_long_and_flat(item):
            memo[id(item)] = item.copy()
        elif lending and type(item) is np.ndarray and item.dtype.kind != "O":
            memo[id(item)] = read_only_view(item)
        elif is_table(item) and columns_of_objects(item):
            tables.append(item)

    # Functions may hold each other, so they are filled only once all of them are in the memo.
    for table in tables:
        copy_cell = functools.partial(_copy_if_possible, memo=memo)
        memo[id(table)] = copy_table(table, copy_cell, lending=False)
    for method in methods:
        memo[id(method)] = getattr(_copy_if_possible(method.__self__, memo), method.__name__)
    for cell in cells.values():
        with contextlib.suppress(ValueError):  # The cell is empty.
            memo[id(cell)].cell_contents = _copy_if_possible(cell.cell_contents, memo)
    for function in functions:
        _copy_attributes(function, memo)
    return copy.deepcopy(value, memo)


def objects_within(value: Any, skipped: StandIns) -> Iterator[Any]:
    """Yield a value, and the objects within it among which the user's closures may be."""
    seen = set(skipped)
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if type(item) in SCALARS or id(item) in seen:
            continue
        seen.add(id(item))
        yield item
        if isinstance(item, types.FunctionType):
            waiting += held_by(item)
        elif may_hold_closures(item) and not is_long_and_flat(item):
            waiting += gc.get_referents(item)


def may_hold_closures(value: object) -> bool:
    """Whether a value is a container or the user's own object, and not a library's."""
    if isinstance(value, dict | list | tuple | functools.partial | types.MethodType):
        return True
    return not isinstance(value, type) and is_user_module(type(value).__module__)


def _with_empty_cells(function: types.FunctionType, memo: _Memo) -> types.FunctionType:
    """Start the copy of a function. Functions that share a cell get copies that share one."""
    cells = function.__closure__ or ()
    closure = tuple(memo.setdefault(id(cell), types.CellType()) for cell in cells)
    return types.FunctionType(function.__code__, function.__globals__, closure=closure)


def _copy_attributes(function: types.FunctionType, memo: _Memo) -> None:
    """Give the copy of a function the name, attributes and defaults of the original."""
    copied = memo[id(function)]
    functools.update_wrapper(copied, function)
    del copied.__wrapped__
    copied.__defaults__ = _copy_if_possible(function.__defaults__, memo)
    copied.__kwdefaults__ = _copy_if_possible(function.__kwdefaults__, memo)


def _copy_if_possible(captured: Any, memo: _Memo) -> Any:
    """Copy what a function holds. A lock or a connection is shared, as calls do not use it up."""
    try:
        return copy.deepcopy(captured, memo)
    except COPYING_ERRORS:
        if isinstance(captured, Iterator):
            raise
        return captured
