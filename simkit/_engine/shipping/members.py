"""Chooses which members of the user's modules are sent along with a function, class or module."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from simkit._engine.shipping.pickled_modules import Absent, Binding, Namespace, module_of
from simkit._engine.shipping.stand_ins import StandIn, StandIns
from simkit._engine.usercode.functions import captured_by
from simkit._engine.usercode.modules import (
    import_if_users,
    is_study_file,
    is_user_module,
    members_along,
    members_of,
    packages_of,
)
from simkit._engine.usercode.reach import Import, reach_of
from simkit._spec.errors import describe

_SPECIAL_MEMBERS = ("__all__", "__getattr__", "__dir__")


class Members:
    """Makes the bindings for one pickle.

    Any function may use the `formula_names`. With `whole_modules`, every module but a study's own
    file goes with all its members, which a module that is imported on the worker may want.

    What the `needed` functions name must be sent. Any other member is first passed to `try_member`,
    if there is one. A member for which that raises is replaced by an `Absent`.
    """

    def __init__(
        self,
        stand_ins: StandIns,
        *,
        needed: Iterable[types.FunctionType],
        formula_names: Iterable[str],
        whole_modules: bool,
        try_member: Callable[[object], None] | None,
    ) -> None:
        self.left_out: list[str] = []
        """The names of the members that were replaced."""
        self._stand_ins = stand_ins
        self._needed = set(needed)
        self._formula_paths = {(name,) for name in formula_names}
        self._whole_modules = whole_modules
        self._try_member = try_member
        self._tried: dict[int, Any] = {}
        """By a member's id, the member or its replacement. Its module keeps the id in use."""

    def binding(self, namespace: Namespace, name: str, *, needed: bool = False) -> Binding:
        """Return the binding of one member."""
        value = namespace[name]
        if self._try_member is not None and not needed:
            if id(value) not in self._tried:
                try:
                    self._try_member(value)
                    self._tried[id(value)] = value
                except Exception as error:
                    self.left_out.append(name)
                    self._tried[id(value)] = StandIn(Absent, name, describe(error))
            value = self._tried[id(value)]
        return self._stand_ins.namespace(namespace), name, value

    def of_module(self, module: types.ModuleType, *, needed: bool = False) -> list[Binding]:
        """Return all the members of a module, which may be used in any way."""
        namespace = vars(module)
        special = [name for name in _SPECIAL_MEMBERS if name in namespace]
        names = [*members_of(namespace), *special]
        return [self.binding(namespace, name, needed=needed) for name in names]

    def of_definition(self, definition: Any) -> list[Binding]:
        """Return what puts a function or class in its module, where a user's pickle will look."""
        module = sys.modules.get(definition.__module__)
        if module is None or not is_user_module(definition.__module__):
            return []
        outermost, _, inner = definition.__qualname__.partition(".")
        member = vars(module).get(outermost)
        bindings = []
        if member is definition or (inner and isinstance(member, type)):
            bindings.append(self.binding(vars(module), outermost))
        return bindings + self._for_importing(module)

    def used_by(self, function: types.FunctionType) -> list[Binding]:
        """Return the members that a function's code names or imports."""
        needed = function in self._needed
        bindings = []
        for name, *attributes in self._global_paths(function):
            bindings += self._along(function.__globals__, name, attributes, needed=needed)
        if not _has_a_librarys_globals(function):
            for statement in sorted(reach_of(function.__code__).imports):
                bindings += self._imported(statement, function, needed=needed)
        return bindings

    def submodules_used_by(self, function: types.FunctionType) -> list[types.ModuleType]:
        """Return the submodules that a function may use, so that a worker imports them too.

        Importing a package need not import them, as with ``xml`` and ``xml.etree``.
        """
        packages = list(captured_by(function).values())
        for name, *attributes in self._global_paths(function):
            value = function.__globals__[name]
            # A library may be reached through the user's own modules, as in ``helpers.scipy``.
            if members := members_along(value, attributes):
                value = vars(members[-1].module)[members[-1].name]
            if isinstance(value, types.ModuleType) and not is_user_module(value.__name__):
                packages.append(value)
        submodules: list[types.ModuleType] = []
        for package in packages:
            if isinstance(package, types.ModuleType):
                submodules += _loaded_submodules(package, reach_of(function.__code__).words)
        return submodules

    def _global_paths(self, function: types.FunctionType) -> Iterator[tuple[str, ...]]:
        """Yield each global variable that a function may read, with the attributes read off it."""
        if _has_a_librarys_globals(function):
            return
        code = function.__code__
        paths = {path for path in reach_of(code).paths if path[0] not in code.co_freevars}
        for path in sorted(paths | self._formula_paths):
            if path[0] in function.__globals__:
                yield path

    def _along(
        self, namespace: Namespace, name: str, attributes: list[str], *, needed: bool
    ) -> list[Binding]:
        """Return the bindings behind ``lab.fits.TABLE``: two empty modules, and the table."""
        bindings: list[Binding] = []
        for member in members_along(namespace[name], attributes):
            empty_module = self._stand_ins.empty_module(member.module)
            bindings.append((self._stand_ins.namespace(namespace), name, empty_module))
            bindings += self._for_importing(member.module)
            namespace, name = vars(member.module), member.name
        if name != "__builtins__":  # Every namespace is made with its own.
            bindings.append(self.binding(namespace, name, needed=needed))
        return bindings

    def _imported(
        self, statement: Import, function: types.FunctionType, *, needed: bool
    ) -> list[Binding]:
        """Return the bindings behind an import statement within a function."""
        module = import_if_users(statement, function).users_module
        if module is None:
            return []
        namespace = vars(module)
        names = [name for name in statement.names if name in namespace]
        if names:
            bindings = [self.binding(namespace, name, needed=needed) for name in names]
        else:  # It takes the module itself, or names that the module's __getattr__ makes.
            bindings = self.of_module(module, needed=needed and bool(statement.names))
        return bindings + self._for_importing(module)

    def _for_importing(self, module: types.ModuleType) -> list[Binding]:
        """Return the bindings that let an import find a module that was sent, and not its file."""
        bindings: list[Binding] = []
        for name in (*packages_of(module.__name__), module.__name__):
            if name not in sys.modules:
                continue
            original = sys.modules[name]
            is_whole = self._whole_modules and not is_study_file(name)
            sent = original if is_whole else self._stand_ins.empty_module(original)
            package, _, last_name = name.rpartition(".")
            parent = vars(sys.modules[package]) if package in sys.modules else {}
            if parent.get(last_name) is original:
                bindings.append((self._stand_ins.namespace(parent), last_name, sent))
            else:  # No package holds it. Loading it into a spare dict still puts it in sys.modules.
                bindings.append(({}, last_name, sent))
        return bindings


def _has_a_librarys_globals(function: types.FunctionType) -> bool:
    """Whether a function lies in a library, whose globals a worker gets by importing it."""
    module = module_of(function.__globals__)
    return module is not None and not is_user_module(module.__name__)


def _loaded_submodules(
    package: types.ModuleType, words: frozenset[str]
) -> Iterator[types.ModuleType]:
    """Yield the loaded modules below a package whose names are made of some words."""
    for word in words:
        name = f"{package.__name__}.{word}"
        submodule = sys.modules.get(name)
        if isinstance(submodule, types.ModuleType):
            yield submodule
            if submodule.__name__ == name:  # An alias, such as os.path, could lead in a circle.
                yield from _loaded_submodules(submodule, words)
