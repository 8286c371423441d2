"""What a component may find by name as it runs, which following its code does not reveal.

Code that calls ``globals()``, ``eval``, ``import_module`` or ``__subclasses__`` could reach any
member of some modules. Those members are sent to workers, and each gets a hash of its own.
"""

from __future__ import annotations

import contextlib
import re
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.usercode.modules import (
    is_study_file,
    is_user_module,
    loaded_user_modules,
    members_of,
    packages_of,
    user_folders,
)
from simkit._engine.usercode.syntax import Reach, names_in_formulas, reach_of
from simkit._spec.errors import StudyError

_OWN_MODULE_CALLS = {"globals", "eval", "exec"}
_OWN_MODULE_WORDS = {"__globals__", "f_globals"}
_IMPORTING_WORDS = {"import_module", "__import__", "resolve_name", "iter_modules", "locate"}
_UNPICKLERS = {"pickle", "joblib", "torch", "cloudpickle", "dill"}


class Spelling:
    """Tells whether a name could have been put together from some texts."""

    def __init__(self, texts: Iterable[object]) -> None:
        self._words = {word for text in texts for word in _words_in(str(text))}

    def spells(self, name: str) -> bool:
        """Whether each word of a name is a word of the texts, or several of them joined."""
        return all(map(self._joins_into, _words_in(name)))

    def _joins_into(self, word: str) -> bool:
        ends = [0]
        for end in range(1, len(word) + 1):
            if any(word[start:end] in self._words for start in ends):
                ends.append(end)
        return ends[-1] == len(word)


def _words_in(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _subclasses(cls: type) -> Iterator[type]:
    subclasses: list[type] = type.__subclasses__(cls)
    for subclass in subclasses:
        if is_user_module(subclass.__module__):
            yield subclass
            yield from _subclasses(subclass)


class Lookups:
    """All that one component may find by name. `levels` has the levels that are texts."""

    def __init__(self, component: Fingerprint, levels: set[str]) -> None:
        self.members: dict[str, Fingerprint] = {}
        """By module and name, as in "helpers:fit". A study's own file has no name."""
        self.bindings: list[tuple[dict[str, Any], str]] = []
        """The namespace and name of each member that is a variable."""
        self.classes: list[type] = []
        """The classes whose subclasses it may list, and those subclasses, oldest first."""
        self.others: dict[str, str] = {}
        """The files of the user's other loaded modules, which a name from its data could select."""
        self.imports = False
        """Whether it may import any module."""
        self._texts: set[str] = set()
        self._levels = levels
        self._seen: set[object] = set()
        self._waiting = [component, *component.pinned]
        while self._waiting:
            self._follow(self._waiting.pop())
        self.sources = self._sources() if self.imports else {}
        """The user's files that it may import, by their path below a folder of ``sys.path``."""

    def likely(self, texts: set[object]) -> set[str]:
        """Return the members and files that it could name, given its texts and levels."""
        texts = set(texts)
        labels = {*self.members, *map(file_label, self.sources)}
        found: set[str] = set()
        while True:
            spelling = Spelling(texts)
            new = {
                label
                for label in labels - found
                if label.startswith("class:") or spelling.spells(label.partition(":")[2])
            }
            if not new:
                return found
            found |= new
            # What it finds may look up further names.
            texts.update(*(self.members[label].texts for label in new & self.members.keys()))

    def _follow(self, reached: Fingerprint) -> None:
        self._texts |= reached.texts
        has_formulas = any("~" in text or "@" in text for text in reached.texts | self._levels)
        in_formulas = self._levels | names_in_formulas(self._levels) | reached.formula_names
        for function in reached.functions:
            reach, namespace = reach_of(function.__code__), function.__globals__
            called = {path[0] for path in reach.paths if len(path) == 1}
            if called & _OWN_MODULE_CALLS or reach.words & _OWN_MODULE_WORDS:
                self._add_names(namespace, members_of(namespace))
            if {"sys", "modules"} <= reach.words or "get_type_hints" in reach.words:
                self._add_names(namespace, members_of(namespace))
                self._add_modules(reached)
            if reach.words & _IMPORTING_WORDS:
                self._add_modules(reached)
            if _unpickles(reach):
                self._add_names(namespace, _definitions(namespace))
                self._add_modules(reached)
            if "__subclasses__" in reach.words:
                self._add_subclasses(reached.classes)
            if has_formulas:  # A formula is evaluated among the globals of a calling function.
                self._add_names(namespace, sorted(in_formulas & members_of(namespace).keys()))
            for package in _packages_imported(reach):
                self._add_names(package, sorted(reach.words & members_of(package).keys()))

    def _add_modules(self, reached: Fingerprint) -> None:
        self.imports = True
        spelling = Spelling(self._texts | self._levels)
        for name, module in loaded_user_modules(list(sys.modules)).items():
            if is_study_file(name):
                continue
            if name in reached.modules or spelling.spells(name):
                self._add_names(vars(module), members_of(vars(module)))
            elif (file := vars(module).get("__file__")) and Path(file).is_file():
                self.others[name] = file

    def _add_subclasses(self, classes: list[type]) -> None:
        for cls in classes:
            for member in (cls, *_subclasses(cls)):
                if member not in self.classes:
                    self.classes.append(member)
                    self._add(f"class:{member.__qualname__}", member)

    def _add_names(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        module = namespace.get("__name__", "")
        for name in names:
            if (id(namespace), name) not in self._seen:
                self._seen.add((id(namespace), name))
                self.bindings.append((namespace, name))
                self._add(f"{'' if is_study_file(module) else module}:{name}", namespace[name])

    def _add(self, label: str, value: object) -> None:
        # What cannot be hashed is probably not used. If it is, the checks of a run cover it.
        with contextlib.suppress(StudyError):
            self.members[label] = Fingerprint(value, label)
            self._waiting.append(self.members[label])

    def _sources(self) -> dict[str, bytes]:
        spelling, found = Spelling(self._texts | self._levels), {}
        for folder in map(Path, reversed(user_folders())):
            for top in folder.iterdir():
                if top.stem.isidentifier() and spelling.spells(top.stem):
                    for file in top.rglob("*.py") if top.is_dir() else [top]:
                        if file.suffix == ".py":
                            found[file.relative_to(folder).as_posix()] = file.read_bytes()
        return found


def file_label(path: str) -> str:
    """Return what one of `Lookups.sources` goes by among the members."""
    return f"file:{path.removesuffix('.py')}"


def _unpickles(reach: Reach) -> bool:
    return bool(reach.words & {"read_pickle", "allow_pickle"}) or any(
        path[0] in _UNPICKLERS and path[-1].startswith("load") for path in reach.paths
    )


def _packages_imported(reach: Reach) -> Iterator[dict[str, Any]]:
    """Yield the packages that "import package.module" gives a function, beside that module."""
    for name, _, taken in sorted(reach.imports):
        if not taken:
            yield from map(vars, loaded_user_modules(packages_of(name)).values())


def _definitions(namespace: dict[str, Any]) -> list[str]:
    """Return the names of a module's classes and functions, which a pickle can refer to."""
    members = members_of(namespace).items()
    return [name for name, value in members if isinstance(value, type | types.FunctionType)]
