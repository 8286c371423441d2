"""What a component may find by name as it runs, which following its code does not reveal.

Code that calls ``globals()``, ``eval``, ``import_module`` or ``__subclasses__`` could reach any
member of some modules. Those members are sent to workers, and each gets a hash of its own.
"""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.spelling import Spelling
from simkit._engine.usercode.modules import (
    is_study_file,
    is_user_module,
    loaded_user_modules,
    members_of,
    packages_of,
    user_folders,
)
from simkit._engine.usercode.reach import Reach, may_be_formula, names_in_formulas, reach_of
from simkit._spec.errors import StudyError

_BUILTINS_THAT_SEE_GLOBALS = {("globals",), ("eval",), ("exec",)}
_ATTRIBUTES_WITH_GLOBALS = {"__globals__", "f_globals"}
_IMPORTING_WORDS = {"import_module", "__import__", "resolve_name", "iter_modules", "locate"}
_UNPICKLING_WORDS = {"read_pickle", "allow_pickle"}
_UNPICKLING_LIBRARIES = {"pickle", "joblib", "torch", "cloudpickle", "dill"}
_CLASS_LABEL = "class:"


class GlobalVariable(NamedTuple):
    """A global variable of one of the user's modules."""

    namespace: dict[str, Any]
    name: str


class Lookups:
    """All that one component may find by name. `levels` has the levels that are texts."""

    def __init__(self, component: Fingerprint, levels: set[str]) -> None:
        self.members: dict[str, Fingerprint] = {}
        """By a label such as "helpers:fit" or "class:Ridge". A study's own file gives ":fit"."""
        self.bindings: list[GlobalVariable] = []
        """The members that are variables."""
        self.classes: list[type] = []
        """The classes whose subclasses it may list, and those subclasses, oldest first."""
        self.may_import = False
        """Whether it may import any module."""
        self.other_module_files: dict[str, str] = {}
        """The files of the user's other loaded modules, which a name from its data could select."""
        self.sources: dict[str, bytes] = {}
        """The user's files that it may import, by their path below a folder of ``sys.path``."""
        _Search(self, levels).run(component)

    def likely(self, texts: set[object]) -> set[str]:
        """Return the labels of the members and files that it could name, given some texts."""
        texts = set(texts)
        labels = {*self.members, *map(file_label, self.sources)}
        likely: set[str] = set()
        while True:
            spelling = Spelling(texts)
            new = {label for label in labels - likely if _can_be_found(label, spelling)}
            if not new:
                return likely
            likely |= new
            for label in new & self.members.keys():  # What it finds may look up further names.
                texts |= self.members[label].texts


def file_label(path: str) -> str:
    """Return the label of one of `Lookups.sources`."""
    return f"file:{path.removesuffix('.py')}"


def _can_be_found(label: str, spelling: Spelling) -> bool:
    """Whether code could come upon a member. It can list subclasses without naming them."""
    _, _, name = label.partition(":")
    return label.startswith(_CLASS_LABEL) or spelling.spells(name)


class _Search:
    """Fills in a `Lookups`. Each member that it adds may look up names too, and is searched."""

    def __init__(self, lookups: Lookups, levels: set[str]) -> None:
        self._lookups = lookups
        self._levels = levels
        self._texts = set(levels)
        self._variables_added: set[tuple[int, str]] = set()
        self._waiting: list[Fingerprint] = []

    def run(self, component: Fingerprint) -> None:
        self._waiting += [component, *component.pinned]
        while self._waiting:
            self._search(self._waiting.pop())
        if self._lookups.may_import:
            self._lookups.sources = _sources_named(Spelling(self._texts))

    def _search(self, reached: Fingerprint) -> None:
        """Add whatever some code could find by name, for each way of looking up that it uses."""
        self._texts |= reached.texts
        in_formulas = self._names_in_formulas(reached)
        for function in reached.functions:
            reach, namespace = reach_of(function.__code__), function.__globals__
            if _sees_its_globals(reach) or _sees_loaded_modules(reach):
                self._add_variables(namespace, members_of(namespace))
            if _sees_loaded_modules(reach) or reach.words & _IMPORTING_WORDS:
                self._add_modules(reached)
            if _unpickles(reach):
                self._add_variables(namespace, _classes_and_functions(namespace))
                self._add_modules(reached)
            if "__subclasses__" in reach.words:
                self._add_subclasses(reached.classes)
            if in_formulas:  # A formula is evaluated among the globals of a calling function.
                self._add_variables(namespace, sorted(in_formulas & members_of(namespace).keys()))
            for package in _packages_imported(reach):
                self._add_variables(package, sorted(reach.words & members_of(package).keys()))

    def _names_in_formulas(self, reached: Fingerprint) -> set[str]:
        """Return the variables that formulas may use. A level may be pasted into a formula."""
        if not any(map(may_be_formula, reached.texts | self._levels)):
            return set()
        return self._levels | names_in_formulas(self._levels) | reached.formula_names

    def _add_modules(self, reached: Fingerprint) -> None:
        """Add the members of each loaded module that some code uses, or whose name it can spell."""
        self._lookups.may_import = True
        spelling = Spelling(self._texts)
        for name, module in loaded_user_modules(list(sys.modules)).items():
            if is_study_file(name):
                continue
            if name in reached.modules or spelling.spells(name):
                self._add_variables(vars(module), members_of(vars(module)))
            elif (file := vars(module).get("__file__")) and Path(file).is_file():
                self._lookups.other_module_files[name] = file

    def _add_subclasses(self, classes: list[type]) -> None:
        for base in classes:
            for cls in (base, *_users_subclasses(base)):
                if cls not in self._lookups.classes:
                    self._lookups.classes.append(cls)
                    self._add_member(_CLASS_LABEL + cls.__qualname__, cls)

    def _add_variables(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        module = namespace.get("__name__", "")
        if is_study_file(module):
            module = ""  # Its name depends on how it is run.
        for name in names:
            if (id(namespace), name) not in self._variables_added:
                self._variables_added.add((id(namespace), name))
                self._lookups.bindings.append(GlobalVariable(namespace, name))
                self._add_member(f"{module}:{name}", namespace[name])

    def _add_member(self, label: str, value: object) -> None:
        # What cannot be hashed is probably not used. If it is, the checks of a run cover it.
        with contextlib.suppress(StudyError):
            fingerprint = Fingerprint(value, label)
            self._lookups.members[label] = fingerprint
            self._waiting.append(fingerprint)


def _sees_its_globals(reach: Reach) -> bool:
    return bool(reach.paths & _BUILTINS_THAT_SEE_GLOBALS or reach.words & _ATTRIBUTES_WITH_GLOBALS)


def _sees_loaded_modules(reach: Reach) -> bool:
    return {"sys", "modules"} <= reach.words or "get_type_hints" in reach.words


def _unpickles(reach: Reach) -> bool:
    if reach.words & _UNPICKLING_WORDS:
        return True
    return any(
        path[0] in _UNPICKLING_LIBRARIES and path[-1].startswith("load") for path in reach.paths
    )


def _users_subclasses(cls: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        if is_user_module(subclass.__module__):
            yield subclass
            yield from _users_subclasses(subclass)


def _packages_imported(reach: Reach) -> Iterator[dict[str, Any]]:
    """Yield the namespace of each package that ``import package.module`` gives to a function."""
    for statement in sorted(reach.imports):
        if not statement.names:
            yield from map(vars, loaded_user_modules(packages_of(statement.module)).values())


def _classes_and_functions(namespace: dict[str, Any]) -> list[str]:
    """Return the names in a module that a pickle can refer to."""
    members = members_of(namespace).items()
    return [name for name, value in members if isinstance(value, type | types.FunctionType)]


def _sources_named(spelling: Spelling) -> dict[str, bytes]:
    """Read the user's top-level modules and packages whose names can be spelt."""
    sources = {}
    # Backwards, so that the file that an import would find replaces any other of its name.
    for folder in map(Path, reversed(user_folders())):
        for entry in folder.iterdir():
            is_simkit = entry.name == "simkit"  # An editable install puts it beside the user's.
            if entry.stem.isidentifier() and spelling.spells(entry.stem) and not is_simkit:
                for file in _python_files(entry):
                    sources[file.relative_to(folder).as_posix()] = file.read_bytes()
    return sources


def _python_files(path: Path) -> list[Path]:
    files = path.rglob("*.py") if path.is_dir() else [path]
    return [file for file in files if file.suffix == ".py"]
