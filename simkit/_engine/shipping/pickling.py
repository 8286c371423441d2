"""Pickles a program so that loading it gives the same program again, with the user's code by value.

cloudpickle gives the functions of one module a private copy of its globals, and merges a class with
any earlier copy of it. Here each module has one namespace, and each load is independent.
"""

from __future__ import annotations

import sys
import types
import typing
from collections.abc import Iterable
from enum import Enum
from typing import Any

import cloudpickle

from simkit._engine.shipping import pickled_classes, pickled_functions, pickled_objects
from simkit._engine.shipping.members import Members
from simkit._engine.shipping.pickled_modules import Binding, bind, import_library, is_importable
from simkit._engine.shipping.stand_ins import StandIn, StandIns
from simkit._engine.usercode.modules import is_user_module
from simkit._spec.annotations import annotations_of


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends the user's functions, classes and modules with the `members` that they use.

    Without `members` they go alone, which shows whether they can be pickled but gives nothing that
    could run. Those of the `arrays` that share memory will share it again when they are loaded.
    """

    def __init__(
        self, file: Any, stand_ins: StandIns, members: Members | None, arrays: Iterable[Any] = ()
    ) -> None:
        super().__init__(file, protocol=5)
        self._stand_ins = stand_ins
        self._members = members
        self._view_ids = pickled_objects.views_among(arrays)

    def reducer_override(self, value: Any) -> Any:
        """Return how to make a value again, or NotImplemented to leave that to pickle."""
        kind = type(value)
        if kind is StandIn:
            return NotImplemented
        if issubclass(kind, type):
            return self._reduce_class(value)
        if kind is types.FunctionType:
            return NotImplemented if is_importable(value) else self._reduce_function(value)
        if issubclass(kind, types.ModuleType):
            return self._reduce_module(value)
        if issubclass(kind, Enum) and (empty := self._stand_ins.empty_class(kind)) is not kind:
            return pickled_classes.member_recipe(value, empty)
        if id(value) in self._view_ids:
            return pickled_objects.view_recipe(value)
        return pickled_objects.recipe(value)

    def _reduce_function(self, function: types.FunctionType) -> Any:
        """Send a function by value, with the members of its module that it uses.

        It is made empty and filled afterwards, since what it uses may refer back to it.
        """
        if pickled_functions.is_annotate_function(function):
            return pickled_functions.annotate_recipe(function)
        bindings, submodules = [], []
        if self._members is not None:
            bindings = self._members.used_by(function) + self._members.of_definition(function)
            submodules = self._members.submodules_used_by(function)
        namespace = self._stand_ins.namespace(function.__globals__)
        cells = tuple(map(self._stand_ins.empty_cell, function.__closure__ or ()))
        return pickled_objects.in_two_steps(
            pickled_functions.new_function,
            (function.__code__, namespace, cells),
            pickled_functions.fill,
            pickled_functions.state_of(function, bindings, submodules),
        )

    def _reduce_module(self, module: types.ModuleType) -> Any:
        """Send a library's module by name, and the user's own with all of its members."""
        if self._members is None:
            return _itself, (None,)
        if sys.modules.get(module.__name__) is module and not is_user_module(module.__name__):
            return import_library, (module.__name__,)
        # If the module is not in sys.modules, its namespace could not be traced to it later.
        self._stand_ins.namespace_of(module)
        empty = self._stand_ins.empty_module(module)
        bindings = self._members.of_module(module)
        return pickled_objects.in_two_steps(_itself, (empty,), _fill_module, bindings)

    def _reduce_class(self, cls: type) -> Any:
        """Send a class by value, unless a worker can import it from a library."""
        if is_importable(cls):
            return NotImplemented
        if typing.is_typeddict(cls):
            return typing.TypedDict, (cls.__name__, annotations_of(cls))
        if not pickled_classes.is_defined_in_python(cls):
            return super().reducer_override(cls)
        empty = self._stand_ins.empty_class(cls)
        bindings = [] if self._members is None else self._members.of_definition(cls)
        state = pickled_classes.state_of(cls), bindings
        return pickled_objects.in_two_steps(_itself, (empty,), _fill_class, state)


def _itself(value: object) -> object:
    return value


def _fill_module(_module: object, bindings: list[Binding]) -> None:
    bind(bindings)


def _fill_class(cls: type, state: tuple[pickled_classes.State, list[Binding]]) -> None:
    class_state, bindings = state
    pickled_classes.fill(cls, class_state)
    bind(bindings)


class _DiscardingFile:
    def write(self, data: object) -> None:
        pass


def try_pickling(member: object) -> None:
    """Raise if a module's member cannot be pickled. The members that it names are not tried."""
    Pickler(_DiscardingFile(), StandIns(), members=None).dump(member)
