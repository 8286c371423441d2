"""Hashes everything of the user's that a component reaches, by following its code."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import inspect
import types
from pathlib import Path
from typing import Any

import numpy as np

from simkit._engine.fingerprints.hashing import Hasher, digest_of
from simkit._engine.usercode.holders import StateHolder
from simkit._engine.usercode.modules import (
    import_if_users,
    is_user_module,
    is_users_cache,
    members_of,
    packages_of,
)
from simkit._engine.usercode.project import Project
from simkit._engine.usercode.syntax import meaning_of, names_in_formulas, reach_of
from simkit._spec.errors import StudyError, describe
from simkit._spec.marks import PREFIX, marks_of

_CLASS_FUNCTIONS = (types.FunctionType, staticmethod, classmethod)


class Fingerprint(Hasher):
    """The hash of one component, in which library code counts by name alone."""

    def __init__(
        self,
        component: object,
        title: str,
        *,
        portable: bool = True,
        followed: set[int] | None = None,
    ) -> None:
        super().__init__(title, portable=portable)
        self._followed = set() if followed is None else followed
        """The ids of the pinned functions that have been followed. They may call each other."""
        self.modules: set[str] = set()
        """The user's modules that it reaches."""
        self.functions: list[types.FunctionType] = []
        self.classes: list[type] = []
        self.caches: list[functools._lru_cache_wrapper[Any]] = []
        self.jitted: list[Any] = []
        """Its numba functions, each after those that it calls."""
        self.pinned: list[Fingerprint] = []
        """What pinned functions reach, which is shipped though it is not hashed."""
        try:
            self.digest = self._hash(component)
        except StudyError:
            raise
        except Exception as error:
            raise self._refuse(
                f"something that cannot be read ({describe(error)}). Make it inside the function "
                "or in setup, or give the function a version with @sk.pinned."
            ) from error
        # A formula such as "y ~ np.log(x)" is evaluated in the globals of a calling function.
        named = [
            self._named(name, function.__globals__[name])
            for function in list(self.functions)
            for name in sorted(self.formula_names & function.__globals__.keys())
        ]
        self.digest = digest_of(self.digest, *named)
        self._seen.clear()

    def _code(self, value: Any) -> list[Any] | None:
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, functools.partial):
            keywords = [self._named(name, given) for name, given in sorted(value.keywords.items())]
            return ["partial", self._hash(value.func), *self._each(value.args), *keywords]
        if isinstance(value, types.MethodType):
            return ["method", *self._each([value.__func__, value.__self__])]
        if isinstance(value, staticmethod | classmethod):
            return [type(value).__name__, self._hash(value.__func__)]
        if isinstance(value, property | functools.cached_property):
            parts = [getattr(value, name, None) for name in ("fget", "fset", "func")]
            return ["property", *self._each(parts)]
        if isinstance(value, np.vectorize):
            return ["vectorize", *self._each([value.pyfunc, value.otypes, value.signature])]
        if type(value).__module__.startswith("numba.") and callable(value):
            self.libraries.add("numba")
            compiled = getattr(value, "_dispatcher", value)
            if hasattr(compiled, "py_func"):
                fixed = [] if getattr(compiled, "_can_compile", True) else compiled.signatures
                fast = compiled.targetoptions.get("fastmath", False)
                described = ["numba", *self._each([compiled.py_func, fast, str(fixed)])]
                self.jitted.append(value)
                return described
        if isinstance(value, functools._lru_cache_wrapper):
            if is_users_cache(value):
                self.caches.append(value)
                self._note_holder(StateHolder(vars(value)))
            return [self._hash(value.__wrapped__)]
        return None

    def _module(self, module: types.ModuleType) -> list[Any]:
        if not is_user_module(module.__name__):
            return self._library(module.__name__, module.__name__)
        self.modules.add(module.__name__)
        members = sorted(members_of(vars(module)).items())
        self._note_holder(StateHolder(vars(module)))
        for name, _ in members:
            self._note_holder(StateHolder(vars(module), name))
        return [self._named(name, member) for name, member in members]

    def _class(self, cls: type) -> list[Any]:
        if not is_user_module(cls.__module__):
            described = self._library(cls.__module__, cls.__qualname__)
            if "<locals>" not in cls.__qualname__:
                return described
            # A class that a library made on request is defined by what its methods captured.
            methods = {n: m for n, m in sorted(vars(cls).items()) if inspect.isroutine(m)}
            return described + self._inside_library(lambda: self._each(methods.values()), {})
        self.modules.add(cls.__module__)
        self.classes.append(cls)
        self._note_holder(StateHolder(cls))
        described = [cls.__name__, *self._each(cls.__bases__)]
        for name, member in sorted(vars(cls).items()):
            # Dunder values and the like are Python's bookkeeping, or a docstring.
            internal = (name.startswith("_") and name.endswith("_")) or name.startswith("_abc_")
            if isinstance(member, _CLASS_FUNCTIONS) or not internal:
                described.append(self._named(name, member))
        return described

    def _function(self, function: types.FunctionType) -> list[Any]:
        own, code, marks = vars(function), function.__code__, marks_of(function)
        described = [self._file(path) for path in marks.reads]
        # functools.wraps copies the mark to other decorators, whose code still counts.
        if marks.pinned is not None and marks.pinned != marks_of(own.get("__wrapped__")).pinned:
            if id(function) not in self._followed:
                self._followed.add(id(function))
                with contextlib.suppress(StudyError):
                    inner = Fingerprint(own["__wrapped__"], self._title, followed=self._followed)
                    self.pinned += [inner, *inner.pinned]
            self._note("the pinned version", marks.pinned)
            return ["pinned", marks.pinned, *described]
        module = function.__globals__.get("__name__")
        free = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # Not assigned yet.
                free[name] = cell.cell_contents
        positional = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        defaults |= function.__kwdefaults__ or {}
        if module == "simkit._spec.decorators":
            calling = repr([marks.sweeps or None, marks.batched or None])
            return [*described, calling, self._hash(own["__wrapped__"])]
        if not is_user_module(module):
            return described + self._library_function(function, free | defaults)
        self.modules.add(str(module))
        meaning, reach = digest_of(meaning_of(code)), reach_of(code)
        self._note(function.__name__, meaning)
        self._note_function(function, free)
        held = defaults | {f".{n}": v for n, v in own.items() if not n.startswith(("__", PREFIX))}
        described += [meaning, *(self._named(*item) for item in sorted(held.items()))]
        for name, *attributes in sorted(reach.paths):
            scope = free if name in code.co_freevars else function.__globals__
            if name in scope:
                described.append(self._through_modules(name, scope[name], attributes))
            if scope is not free:
                self._note_holder(StateHolder(scope, name), writable=False)
        for request in sorted(reach.imports):
            described += self._imported(function, *request)
        return described

    def _note_function(self, function: types.FunctionType, free: dict[str, Any]) -> None:
        """Note what one of the user's functions holds and can change, apart from its hash."""
        code, reach = function.__code__, reach_of(function.__code__)
        if not self.functions and (file := function.__globals__.get("__file__")):
            self.project = Project(Path(file).parent)
        self.functions.append(function)
        self.texts |= (reach.texts | reach.words) - {function.__doc__}
        self.formula_names |= names_in_formulas(reach.texts - {function.__doc__})
        self.uses_sets |= reach.builds_sets
        self._note_holder(StateHolder(vars(function)), writable=function.__name__ in reach.words)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name in free:
            self._note_holder(StateHolder(cells[name]), writable=name in reach.assigned)
        for name in reach.assigned - cells.keys():
            self._note_holder(StateHolder(function.__globals__, name))

    def _library_function(self, function: types.FunctionType, held: dict[str, Any]) -> list[Any]:
        """Describe a library's function by name and, if it was made on request, what it holds."""
        module, name = function.__globals__["__name__"], function.__code__.co_qualname
        described = self._library(module, name)
        if "<locals>" in name and module.startswith("simkit."):
            return described + [self._named(*item) for item in sorted(held.items())]
        wraps_library = hasattr(function, "__wrapped__") and not is_user_module(function.__module__)
        if "<locals>" in name and not wraps_library:
            return described + self._inside_library(lambda: self._each(held.values()), held)
        return described + self._library(function.__module__, function.__qualname__)

    def _through_modules(self, name: str, value: Any, attributes: list[str]) -> str:
        """Hash only the member of a module that is used, so that edits to others do not count."""
        for attribute in attributes:
            if not isinstance(value, types.ModuleType) or attribute not in vars(value):
                break
            if not is_user_module(value.__name__):
                break
            self.modules.add(value.__name__)
            self._note_holder(StateHolder(vars(value), attribute), writable=False)
            name, value = f"{name}.{attribute}", vars(value)[attribute]
        return self._named(name, value)

    def _imported(
        self, function: types.FunctionType, name: str, dots: int, taken: tuple[str, ...]
    ) -> list[str]:
        name, module = import_if_users(name, dots, taken, function.__globals__.get("__package__"))
        if module is None:
            self.libraries.add(name.partition(".")[0])
            return []
        self.modules.update([*packages_of(name), name])
        if not taken:
            return [self._named(name, module)]
        return [self._through_modules(name, module, [member]) for member in taken]

    def _file(self, path: str) -> str:
        root = Path(path)
        files = sorted(p for p in root.rglob("*") if p.is_file()) if root.is_dir() else [root]
        parts: list[str | bytes] = []
        for file in files:
            try:
                with file.open("rb") as stream:
                    parts += [
                        str(file.relative_to(root)),
                        hashlib.file_digest(stream, "sha256").digest(),
                    ]
            except OSError as error:
                raise StudyError(f"{self._title} reads {file}: {error.strerror}.") from None
        self._note(f"the file {root.name}", digest_of(*parts))
        return digest_of(*parts)
