"""Hashes functions, classes and modules, and follows the names in the user's code."""

from __future__ import annotations

import functools
import hashlib
import inspect
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from simkit._engine.fingerprints.findings import Findings
from simkit._engine.fingerprints.hashing import (
    HOW_TO_AVOID_HASHING,
    Description,
    Hasher,
    digest_of,
)
from simkit._engine.fingerprints.newer_pythons import members_of_class
from simkit._engine.patches import numba_internals
from simkit._engine.usercode.functions import (
    captured_by,
    cells_of,
    defaults_of,
    is_cache,
    is_users_cache,
)
from simkit._engine.usercode.holders import StateHolder
from simkit._engine.usercode.modules import (
    import_if_users,
    is_user_module,
    members_along,
    members_of,
    packages_of,
)
from simkit._engine.usercode.project import Project
from simkit._engine.usercode.reach import names_in_formulas, reach_of
from simkit._engine.usercode.syntax import meaning_of
from simkit._spec import decorators
from simkit._spec.errors import StudyError, describe
from simkit._spec.marks import PREFIX, marks_of

_METHOD_TYPES = (types.FunctionType, staticmethod, classmethod)

_NamedValue = tuple[str, Any]


class CodeHasher(Hasher):
    """Hashes the user's code by what it says and reaches, and a library's code by its name."""

    def __init__(self, findings: Findings, title: str, *, portable: bool) -> None:
        super().__init__(findings, title, portable=portable)
        self.pinned_functions: list[Any] = []
        """The functions that were not followed, because `sk.pinned` gives them a version."""

    def hash_component(self, component: object) -> str:
        """Hash a component, with the variables that its formulas may use."""
        try:
            digests = [self.hash(component)]
        except StudyError:
            raise
        except Exception as error:
            raise self.refusal(
                f"something that cannot be read ({describe(error)}). {HOW_TO_AVOID_HASHING}"
            ) from error
        # A formula such as "y ~ np.log(x)" is evaluated in the globals of a calling function.
        for function in list(self.findings.functions):
            for name in sorted(self.findings.formula_names & function.__globals__.keys()):
                digests.append(self.hash_named(name, function.__globals__[name]))
        return digest_of(*digests)

    def describe_code(self, value: Any) -> Description | None:
        """Describe a module, a class or any kind of function, for its hash.

        A wrapper, such as a partial or a property, is described by what it wraps, so that an edit
        within it counts. Return None for data, which `Hasher` describes.
        """
        if isinstance(value, types.ModuleType):
            return self._describe_module(value)
        if isinstance(value, type):
            return self._describe_class(value)
        if isinstance(value, types.FunctionType):
            return self._describe_function(value)
        if isinstance(value, functools.partial):
            keywords = [self.hash_named(*keyword) for keyword in sorted(value.keywords.items())]
            return ["partial", self.hash(value.func), *self.hash_each(value.args), *keywords]
        if isinstance(value, types.MethodType):
            return ["method", *self.hash_each([value.__func__, value.__self__])]
        if isinstance(value, staticmethod | classmethod):
            return [type(value).__name__, self.hash(value.__func__)]
        if isinstance(value, property | functools.cached_property):
            accessors = [getattr(value, name, None) for name in ("fget", "fset", "func")]
            return ["property", *self.hash_each(accessors)]
        if isinstance(value, np.vectorize):
            return ["vectorize", *self.hash_each([value.pyfunc, value.otypes, value.signature])]
        if numba_internals.is_numba_object(value) and callable(value):
            return self._describe_numba_function(value)
        if is_cache(value):
            if is_users_cache(value):
                self.findings.caches.append(value)
                self.findings.add_holder(StateHolder(vars(value)))
            return [self.hash(value.__wrapped__)]
        return None

    def _describe_numba_function(self, function: Any) -> Description | None:
        """Describe a numba function by its Python code and the options that affect its values.

        Return None for a numba object that has no Python function behind it.
        """
        self.findings.libraries.add("numba")
        dispatcher = numba_internals.dispatcher_of(function)
        if dispatcher is None:
            return None
        # Signatures that were not declared depend on which calls have been made so far.
        declared = dispatcher.signatures if numba_internals.has_fixed_signatures(dispatcher) else []
        fastmath = dispatcher.targetoptions.get("fastmath", False)
        description = ["numba", *self.hash_each([dispatcher.py_func, fastmath, str(declared)])]
        # Most functions have none of these, and their descriptions are as in the first release.
        if others := numba_internals.other_options_of(function):
            description += self.hash_each([others])
        self.findings.jitted.append(function)
        return description

    def _describe_module(self, module: types.ModuleType) -> Description:
        if not is_user_module(module.__name__):
            return self.describe_by_name(module.__name__, module.__name__)
        self.findings.modules.add(module.__name__)
        members = members_of(vars(module))
        self.findings.add_holder(StateHolder(vars(module)))
        for name in sorted(members):
            self.findings.add_holder(StateHolder(vars(module), name))
        # An empty file is a common place to share variables, and no description may be empty.
        return [self.hash_named(name, members[name]) for name in sorted(members)] or ["no members"]

    def _describe_class(self, cls: type) -> Description:
        """Describe a user's class by its bases and members, so that an edit to any one counts."""
        if not is_user_module(cls.__module__):
            return self._describe_library_class(cls)
        self.findings.modules.add(cls.__module__)
        self.findings.classes.append(cls)
        self.findings.add_holder(StateHolder(cls))
        description = [cls.__name__, *self.hash_each(cls.__bases__)]
        for name, member in sorted(members_of_class(cls).items()):
            if isinstance(member, _METHOD_TYPES) or not _is_bookkeeping(name):
                description.append(self.hash_named(name, member))
        return description

    def _describe_library_class(self, cls: type) -> Description:
        description = self.describe_by_name(cls.__module__, cls.__qualname__)
        if "<locals>" not in cls.__qualname__:
            return description
        # A class that a library made on request is defined by what its methods captured.
        members = sorted(members_of_class(cls).items())
        methods = [member for _, member in members if inspect.isroutine(member)]
        with self.inside_library(held=()):
            return description + self.hash_each(methods)

    def _describe_function(self, function: types.FunctionType) -> Description:
        """Describe a function by all that decides its results, so that an edit changes its hash.

        For the user's function that is its code and the values that it uses. A pinned function
        counts by its declared version instead, and a library's by its name. Files that `sk.reads`
        declares count in every case.
        """
        marks, wrapped = marks_of(function), vars(function).get("__wrapped__")
        files = [self._hash_declared_files(path) for path in marks.reads]
        # functools.wraps copies the mark to decorators further out, whose code still counts.
        if marks.pinned is not None and marks.pinned != marks_of(wrapped).pinned:
            self.pinned_functions.append(vars(function)["__wrapped__"])
            self.add_part("the pinned version", marks.pinned)
            return ["pinned", marks.pinned, *files]
        module = function.__globals__.get("__name__")
        if module == decorators.__name__:
            how_it_is_called = repr([marks.sweeps or None, marks.batched or None])
            return [*files, how_it_is_called, self.hash(vars(function)["__wrapped__"])]
        if not is_user_module(module):
            return files + self._describe_library_function(function)
        meaning = digest_of(meaning_of(function.__code__))
        self.add_part(function.__name__, meaning)
        _add_function(self.findings, function)
        return [*files, meaning, *(self.hash_named(*used) for used in self._used_by(function))]

    def _describe_library_function(self, function: types.FunctionType) -> Description:
        """Describe a library's function by name and, if it was made on request, what it holds."""
        module, name = function.__globals__["__name__"], function.__code__.co_qualname
        description = self.describe_by_name(module, name)
        if "<locals>" in name:
            held = captured_by(function) | defaults_of(function)
            if module.startswith("simkit."):  # These are the arguments that the user gave.
                return description + [self.hash_named(*item) for item in sorted(held.items())]
            is_wrapper = hasattr(function, "__wrapped__")
            if not is_wrapper or is_user_module(function.__module__):
                with self.inside_library(held.values()):
                    return description + self.hash_each(held.values())
        # A decorator's code has one name for all that it wraps, so the outer name is needed too.
        return description + self.describe_by_name(function.__module__, function.__qualname__)

    def _used_by(self, function: types.FunctionType) -> Iterator[_NamedValue]:
        """Yield the defaults, attributes, variables and imports of one of the user's functions."""
        held = defaults_of(function)
        for name, value in vars(function).items():
            if not name.startswith(("__", PREFIX)):
                held[f".{name}"] = value
        captured = captured_by(function)
        yield from sorted(held.items())
        for name, *attributes in sorted(reach_of(function.__code__).paths):
            is_global = name not in function.__code__.co_freevars
            scope = function.__globals__ if is_global else captured
            if name in scope:
                yield self._member_used(name, scope[name], attributes)
            if is_global:
                self.findings.add_holder(StateHolder(scope, name), writable=False)
        yield from self._imported_by(function)

    def _imported_by(self, function: types.FunctionType) -> Iterator[_NamedValue]:
        """Yield what the import statements in a function's body take from the user's modules."""
        for statement in sorted(reach_of(function.__code__).imports):
            name, module = import_if_users(statement, function)
            if module is None:
                self.findings.libraries.add(name.partition(".")[0])
                continue
            self.findings.modules.update([*packages_of(name), name])
            if not statement.names:
                yield name, module
            for member in statement.names:
                yield self._member_used(name, module, [member])

    def _member_used(self, name: str, value: Any, attributes: list[str]) -> _NamedValue:
        """Narrow a module to the member that is used, so that edits to the others do not count."""
        for member in members_along(value, attributes):
            self.findings.modules.add(member.module.__name__)
            self.findings.add_holder(StateHolder(vars(member.module), member.name), writable=False)
            name = f"{name}.{member.name}"
            value = vars(member.module)[member.name]
        return name, value

    def _hash_declared_files(self, path: str) -> str:
        """Hash the file, or all the files in the folder, that `sk.reads` has declared."""
        root = Path(path)
        files = sorted(filter(Path.is_file, root.rglob("*"))) if root.is_dir() else [root]
        description: Description = []
        for file in files:
            try:
                with file.open("rb") as stream:
                    contents = hashlib.file_digest(stream, "sha256").digest()
            except OSError as error:
                raise StudyError(f"{self.title} reads {file}: {error.strerror}.") from None
            description += [str(file.relative_to(root)), contents]
        digest = digest_of(*description)
        self.add_part(f"the file {root.name}", digest)
        return digest


def _is_bookkeeping(attribute: str) -> bool:
    """Whether Python keeps this in a class for itself, as with ``__doc__`` or ``_member_map_``."""
    return (attribute.startswith("_") and attribute.endswith("_")) or attribute.startswith("_abc_")


def _add_function(findings: Findings, function: types.FunctionType) -> None:
    """Add one of the user's functions, with what it mentions and what it can change."""
    reach = reach_of(function.__code__)
    if not findings.functions and (file := function.__globals__.get("__file__")):
        findings.project = Project(Path(file).parent)
    findings.modules.add(str(function.__globals__.get("__name__")))
    findings.functions.append(function)
    findings.texts |= (reach.texts | reach.words) - {function.__doc__}
    findings.formula_names |= names_in_formulas(reach.texts - {function.__doc__})
    findings.uses_sets |= reach.builds_sets
    # To set an attribute on itself, a function has to mention its own name.
    findings.add_holder(StateHolder(vars(function)), writable=function.__name__ in reach.words)
    cells = cells_of(function)
    for name in captured_by(function):
        findings.add_holder(StateHolder(cells[name]), writable=name in reach.assigned)
    for name in reach.assigned - cells.keys():
        findings.add_holder(StateHolder(function.__globals__, name))
