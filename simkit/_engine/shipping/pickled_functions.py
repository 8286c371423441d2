"""Takes a function apart for `pickling`, and builds it again with the globals that it is given."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

from simkit._engine.patches.numba_internals import Overload, overloads_of
from simkit._engine.shipping.pickled_modules import Binding, Namespace, bind
from simkit._engine.usercode.functions import captured_by, cells_of
from simkit._spec.annotations import ANNOTATE, evaluated

_FIELDS = (*functools.WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__", "__dict__")

State = tuple[Namespace, Namespace, list[Binding], list[types.ModuleType], list[Overload]]


def new_function(code: types.CodeType, namespace: Namespace, cells: Any) -> types.FunctionType:
    """Make a function whose cells are still empty, and that has no defaults."""
    return types.FunctionType(code, namespace, closure=cells)


def state_of(
    function: types.FunctionType, bindings: list[Binding], submodules: list[types.ModuleType]
) -> State:
    """Return what `fill` needs. The `submodules` are there only so that loading imports them."""
    fields = {name: getattr(function, name) for name in _FIELDS}
    if fields.get(ANNOTATE) is None:  # Its annotations, if it has any, were assigned.
        fields["__annotations__"] = function.__annotations__
    return fields, captured_by(function), bindings, submodules, overloads_of(function)


def fill(function: types.FunctionType, state: State) -> None:
    """Give a new function its attributes, its captured values, and the globals that it uses."""
    fields, captured, bindings, _submodules, overloads = state
    for name, value in fields.items():
        setattr(function, name, value)
    cells = cells_of(function)
    for name, value in captured.items():
        cells[name].cell_contents = value
    bind(bindings)
    if overloads:
        from numba.extending import overload

        for implementation, options in overloads:
            overload(function, **options)(implementation)


def is_annotate_function(function: types.FunctionType) -> bool:
    """Whether Python has made a function to compute the annotations of another, or of a class."""
    return sys.version_info >= (3, 14) and function.__code__.co_name == ANNOTATE


def annotate_recipe(annotate: types.FunctionType) -> tuple[Any, ...]:
    """Return how to pickle an annotate function by its result. It may hold a class's namespace."""
    return functools.partial, (_known_annotations, evaluated(annotate))


def _known_annotations(annotations: dict[str, Any], _format: int) -> dict[str, Any]:
    return dict(annotations)
