"""Pickles a program so that loading it gives the same program again, with the user's code by value.

cloudpickle gives the functions of one module a private copy of its globals, and merges a class with
any earlier copy of it. Here each module has one namespace, and each load is independent.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import importlib.machinery
import sys
import types
import typing
from collections.abc import Callable, Hashable, Iterable, Iterator
from enum import Enum
from typing import Any, NoReturn

import cloudpickle

from simkit._engine.fingerprints import jitted
from simkit._engine.shipping import pickled_classes, pickled_objects
from simkit._engine.usercode.modules import (
    import_if_users,
    is_study_file,
    is_user_module,
    members_of,
    packages_of,
)
from simkit._engine.usercode.syntax import reach_of
from simkit._spec.errors import StudyError, describe

_FUNCTION_FIELDS = (*functools.WRAPPER_ASSIGNMENTS, "__defaults__", "__kwdefaults__", "__dict__")
_MODULE_FIELDS = ("__name__", "__doc__", "__file__", "__package__", "__path__", "__version__")

Namespace = dict[str, Any]


class Made:
    """Stands in a pickle for what a function returns. It is made once for all references."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._recipe = function, arguments

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self._recipe


class Absent:
    """Takes the place of a module's member that could not be sent, and objects to being used."""

    def __init__(self, name: str, reason: str) -> None:
        self._message = (
            f"{name!r} cannot be sent to a worker ({reason}). Make it inside the function or in "
            "setup, or use workers=0."
        )

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise StudyError(self._message)

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __float__ = _refuse


def _same(value: object) -> object:
    return value


def _library(name: str) -> object:
    try:
        return importlib.import_module(name)
    except ImportError as error:  # A study's file may import what only its figures use.
        return Absent(name, describe(error))


def _new_namespace(fields: Namespace) -> Namespace:
    return fields | {"__builtins__": builtins}  # Compiled code that imports looks for it.


def _new_module(fields: Namespace, names: list[str]) -> types.ModuleType:
    """Make an empty module, and enter it in ``sys.modules`` under some names."""
    module = types.ModuleType(fields["__name__"])
    vars(module).update(_new_namespace(fields))
    if module.__name__ != "__main__":
        # The loader is never asked for code, but finds the data files of a package.
        name, file = module.__name__, fields.get("__file__")
        loader = importlib.machinery.SourceFileLoader(name, file) if file else None
        spec = importlib.machinery.ModuleSpec(name, loader, origin=file)
        spec.submodule_search_locations, spec.has_location = fields.get("__path__"), bool(file)
        module.__spec__, module.__loader__ = spec, loader
    sys.modules.update(dict.fromkeys(names, module))
    return module


def _bind(_: object, bindings: list[tuple[Namespace, str, Any]]) -> None:
    for namespace, name, value in bindings:
        namespace[name] = value


def _new_function(code: types.CodeType, namespace: Namespace, cells: Any) -> types.FunctionType:
    return types.FunctionType(code, namespace, closure=cells)


def _fill_function(function: Any, state: tuple[Namespace, dict[int, Any], Any, Any, Any]) -> None:
    fields, held, bindings, _imported, overloads = state
    for name, value in fields.items():
        setattr(function, name, value)
    for position, value in held.items():
        function.__closure__[position].cell_contents = value
    _bind(function, bindings)
    jitted.register(function, overloads)


def _fill_class(cls: type, state: tuple[pickled_classes.State, Any]) -> None:
    pickled_classes.fill(cls, state[0])
    _bind(cls, state[1])


def _is_importable(value: type | types.FunctionType) -> bool:
    """Whether a class or function is a library's, and is found there under its name."""
    if is_user_module(value.__module__):
        return False
    found: object = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is value


def _submodules(module: types.ModuleType, words: frozenset[str]) -> Iterator[types.ModuleType]:
    """Yield the loaded submodules that code may use, which importing their parent may not load."""
    for word in words:
        if isinstance(found := sys.modules.get(f"{module.__name__}.{word}"), types.ModuleType):
            yield found
            if found.__name__ == f"{module.__name__}.{word}":
                yield from _submodules(found, words)


def _whole(namespace: Namespace) -> list[str]:
    """Return the names to send of a module that may be used in any way."""
    special = (name for name in ("__all__", "__getattr__", "__dir__") if name in namespace)
    return [*members_of(namespace), *special]


class _Nowhere:
    def write(self, data: object) -> None:
        pass


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Sends each of the user's functions with the members of modules that its code names.

    What the `needed` functions name must be sent. If `tolerant`, any other member that cannot be
    is replaced by an `Absent`, and listed in `left_out`. With `whole_modules`, every module but a
    study's own file goes with all its members, which a module imported on the worker may want.
    """

    def __init__(
        self,
        file: Any,
        needed: Iterable[types.FunctionType] = (),
        formula_names: frozenset[str] = frozenset(),
        *,
        arrays: Iterable[Any] = (),
        tolerant: bool = False,
        whole_modules: bool = False,
    ) -> None:
        super().__init__(file, protocol=5)
        self.left_out: list[str] = []
        self._needed, self._formula_names, self._tolerant = set(needed), formula_names, tolerant
        self._whole_modules, self._views = whole_modules, pickled_objects.views_among(arrays)
        self._made: dict[Hashable, tuple[object, Made]] = {}

    def _once(self, original: object, role: str, make: Callable[[], Made]) -> Made:
        if (id(original), role) not in self._made:
            self._made[id(original), role] = original, make()
        return self._made[id(original), role][1]

    def _empty_module(self, module: types.ModuleType) -> Made:
        def make() -> Made:
            fields = {name: vars(module)[name] for name in _MODULE_FIELDS if name in vars(module)}
            if "__path__" in fields:
                fields["__path__"] = list(fields["__path__"])
            names = [name for name, loaded in list(sys.modules.items()) if loaded is module]
            return Made(_new_module, fields, names)

        return self._once(module, "module", make)

    def _namespace(self, namespace: Namespace) -> Made:
        def make() -> Made:
            module = _module_of(namespace)
            if module is None:  # As with exec, runpy and the methods of a named tuple.
                fields = {name: namespace[name] for name in _MODULE_FIELDS if name in namespace}
                return Made(_new_namespace, fields)
            is_users = is_user_module(module.__name__)
            return Made(vars, self._empty_module(module) if is_users else module)

        return self._once(namespace, "namespace", make)

    def empty_class(self, cls: type) -> Any:
        """Return what stands for a class before its attributes are set."""
        if not pickled_classes.is_defined_in_python(cls) or _is_importable(cls):
            return cls
        return self._once(
            cls, "class", lambda: Made(*pickled_classes.recipe(cls, self.empty_class))
        )

    def binding(self, namespace: Namespace, name: str, *, needed: bool = False) -> Any:
        """Return a module's member in the form that `bound` takes."""
        value = namespace[name]
        if self._tolerant and not needed:
            value = self._once(value, "trial", lambda: self._tried(name, value))
        return self._namespace(namespace), name, value

    def _tried(self, name: str, value: Any) -> Any:
        try:
            _Trial(_Nowhere()).dump(value)
        except Exception as error:
            self.left_out.append(name)
            return Made(Absent, name, describe(error))
        return value

    def _reached(self, function: types.FunctionType) -> tuple[list[Any], list[Any]]:
        """Return the bindings that a function's code names, and the modules that it needs."""
        reach, needed = reach_of(function.__code__), function in self._needed
        free = function.__code__.co_freevars
        bindings: list[Any] = []
        modules: list[Any] = []
        paths = {path for path in reach.paths if path[0] not in free}
        for path in sorted(paths | {(name,) for name in self._formula_names}):
            namespace = function.__globals__
            for depth, name in enumerate(path, start=1):
                if name not in namespace or name == "__builtins__":
                    break
                value = namespace[name]
                is_module = isinstance(value, types.ModuleType)
                if is_module and not is_user_module(value.__name__):
                    modules += _submodules(value, reach.words)
                elif is_module and depth < len(path) and path[depth] in vars(value):
                    # Only the member that is used goes with the module.
                    bindings.append((self._namespace(namespace), name, self._empty_module(value)))
                    bindings += self._importable(value)
                    namespace = vars(value)
                    continue
                bindings.append(self.binding(namespace, name, needed=needed))
                break
        for name, dots, taken in sorted(reach.imports):
            package = function.__globals__.get("__package__")
            if (module := import_if_users(name, dots, taken, package)[1]) is not None:
                bindings += self._imported(module, taken, needed=needed)
        return bindings, modules

    def _imported(self, module: types.ModuleType, taken: tuple[str, ...], *, needed: bool) -> Any:
        """Return the bindings behind an import statement within a function."""
        names = [name for name in taken if name in vars(module)] or _whole(vars(module))
        bindings = [self.binding(vars(module), n, needed=needed and bool(taken)) for n in names]
        return [*bindings, *self._importable(module)]

    def _importable(self, module: types.ModuleType) -> list[Any]:
        """Return the bindings that let an import find a module that was sent, and not its file."""
        bindings: list[Any] = []
        names = [*packages_of(module.__name__), module.__name__]
        for name, member in {n: sys.modules[n] for n in names if n in sys.modules}.items():
            is_whole = self._whole_modules and not is_study_file(name)
            package, _, last = name.rpartition(".")
            parent = vars(sys.modules[package]) if package in sys.modules else {}
            # A name that is bound in an unused dict still has its module made.
            namespace: Any = self._namespace(parent) if parent.get(last) is member else {}
            bindings.append((namespace, last, member if is_whole else self._empty_module(member)))
        return bindings

    def _at_home(self, value: Any) -> list[Any]:
        """Return the bindings that put a function or class in its module, where pickle looks."""
        module = sys.modules.get(value.__module__)
        if module is None or not is_user_module(value.__module__):
            return []
        outermost = value.__qualname__.partition(".")[0]
        found = vars(module).get(outermost)
        is_there = found is value or (isinstance(found, type) and "." in value.__qualname__)
        own = [self.binding(vars(module), outermost)] if is_there else []
        return [*own, *self._importable(module)]

    def _function(self, function: types.FunctionType) -> Any:
        held, cells = {}, []
        for position, cell in enumerate(function.__closure__ or ()):
            cells.append(self._once(cell, "cell", lambda: Made(types.CellType)))
            with contextlib.suppress(ValueError):  # Not assigned yet.
                held[position] = cell.cell_contents
        home = _module_of(function.__globals__)
        in_library = home is not None and not is_user_module(home.__name__)
        bindings, modules = ([], []) if in_library else self._reached(function)
        bindings += self._at_home(function)
        for value in held.values():
            if isinstance(value, types.ModuleType):
                modules += _submodules(value, reach_of(function.__code__).words)
        fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS}
        arguments = function.__code__, self._namespace(function.__globals__), tuple(cells)
        state = fields, held, bindings, modules, jitted.overloads_of(function)
        return _new_function, arguments, state, None, None, _fill_function

    def _module(self, module: types.ModuleType) -> Any:
        if sys.modules.get(module.__name__) is module and not is_user_module(module.__name__):
            return _library, (module.__name__,)
        namespace = vars(module)
        self._once(namespace, "namespace", lambda: Made(vars, self._empty_module(module)))
        bindings = [self.binding(namespace, name) for name in _whole(namespace)]
        return _same, (self._empty_module(module),), bindings, None, None, _bind

    def _class(self, cls: type) -> Any:
        if typing.is_typeddict(cls) and not _is_importable(cls):
            return typing.TypedDict, (cls.__name__, cls.__annotations__)
        if (empty := self.empty_class(cls)) is cls:
            return NotImplemented if _is_importable(cls) else super().reducer_override(cls)
        state = pickled_classes.state_of(cls), self._at_home(cls)
        return _same, (empty,), state, None, None, _fill_class

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if kind is Made:
            return NotImplemented
        if issubclass(kind, type):
            return self._class(value)
        if kind is types.FunctionType:
            return NotImplemented if _is_importable(value) else self._function(value)
        if issubclass(kind, types.ModuleType):
            return self._module(value)
        if issubclass(kind, Enum) and (empty := self.empty_class(kind)) is not kind:
            return pickled_classes.member_recipe(value, empty)
        if id(value) in self._views:
            return pickled_objects.view_recipe(value)
        return pickled_objects.recipe(value)


class _Trial(Pickler):
    """Tries one member alone, without those that it names, which have trials of their own."""

    def _reached(self, function: types.FunctionType) -> tuple[list[Any], list[Any]]:
        return [], []

    def _at_home(self, value: Any) -> list[Any]:
        return []

    def _module(self, module: types.ModuleType) -> Any:
        return _same, (None,)


def bound(bindings: list[Any]) -> Made:
    """Return what, when it is loaded, puts some members into their modules."""
    return Made(_bind, None, bindings)


def _module_of(namespace: Namespace) -> types.ModuleType | None:
    module = sys.modules.get(namespace.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is namespace else None
