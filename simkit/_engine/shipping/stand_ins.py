"""Objects that stand in a pickle for the user's modules, classes and cells, while they are empty.

A module holds functions whose globals are that module, and a class holds methods that refer to the
class. To load such circles, each of these is first made empty, and is filled afterwards.
"""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any

from simkit._engine.shipping import pickled_classes, pickled_modules
from simkit._engine.shipping.pickled_modules import Namespace
from simkit._engine.usercode.modules import is_user_module


class StandIn:
    """Is loaded as the result of a call, which is made once however often it is referred to."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = function, arguments

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._recipe


class StandIns:
    """The one stand-in of each original, so that what the originals share their copies share."""

    def __init__(self) -> None:
        self._by_id: dict[int, StandIn] = {}
        self._originals: list[object] = []
        """They are kept so that no other object gets one of their ids."""

    def _once(self, original: object, make: Callable[[], StandIn]) -> StandIn:
        if id(original) not in self._by_id:
            self._originals.append(original)
            self._by_id[id(original)] = make()
        return self._by_id[id(original)]

    def empty_cell(self, cell: types.CellType) -> StandIn:
        return self._once(cell, lambda: StandIn(types.CellType))

    def empty_class(self, cls: type) -> Any:
        """Return the stand-in for a class, or the class itself if it is not to be rebuilt."""
        if not pickled_classes.is_defined_in_python(cls) or pickled_modules.is_importable(cls):
            return cls
        return self._once(cls, lambda: StandIn(*pickled_classes.recipe(cls, self.empty_class)))

    def empty_module(self, module: types.ModuleType) -> StandIn:
        return self._once(module, lambda: StandIn(*pickled_modules.recipe(module)))

    def namespace_of(self, module: types.ModuleType) -> StandIn:
        """Return the stand-in for the globals of a module that is rebuilt."""
        return self._once(vars(module), lambda: StandIn(vars, self.empty_module(module)))

    def namespace(self, namespace: Namespace) -> StandIn:
        """Return the stand-in for any function's globals."""
        return self._once(namespace, lambda: self._new_namespace(namespace))

    def _new_namespace(self, namespace: Namespace) -> StandIn:
        module = pickled_modules.module_of(namespace)
        if module is None:  # As with exec, runpy and the methods of a named tuple.
            return StandIn(*pickled_modules.namespace_recipe(namespace))
        if is_user_module(module.__name__):
            return self.namespace_of(module)
        return StandIn(vars, module)
