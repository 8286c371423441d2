"""Hashes data by its contents: containers, arrays, tables and objects."""

from __future__ import annotations

import copyreg
import hashlib
import io
import logging
import random
import sys
import threading
import types
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from simkit._engine.fingerprints.builtin_versions import raised_versions
from simkit._engine.fingerprints.contents import contents_of
from simkit._engine.isolation.copying import is_pandas
from simkit._engine.isolation.streams import global_generators
from simkit._engine.usercode.holders import StateHolder
from simkit._engine.usercode.modules import STUDY_MODULE_PREFIX, is_user_module
from simkit._engine.usercode.project import Project
from simkit._engine.usercode.syntax import names_in_formulas
from simkit._spec.errors import StudyError, describe

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis)})
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_STATELESS = (
    type(threading.Lock()),
    type(threading.RLock()),
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    logging.Logger,
    weakref.WeakKeyDictionary,  # A cache.
    weakref.ref,
)
_MOST_TEXTS, _LONGEST_TEXT = 10_000, 500  # Beyond these, texts are data and not names.


def digest_of(*parts: str | bytes) -> str:
    """Hash a sequence of texts, so that no two sequences run together."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:32]


class Hasher(ABC):
    """Walks a value, and notes what it meets. Code within the value is left to a subclass.

    A `portable` hash stays the same in another process and after the project's folder has moved.
    Format 1 of the journal knows results by the other kind.
    """

    def __init__(self, title: str, *, portable: bool) -> None:
        self.parts: dict[str, str] = {}
        """A hash for each function and named value of the user's, to say what an edit changed."""
        self.libraries: set[str] = set()
        self.texts: set[str] = set()
        """The strings and paths that it holds, which may name functions or files."""
        self.formula_names: set[str] = set()
        self.uses_sets = False
        self.arrays: list[np.ndarray[Any, Any]] = []
        self.holders: dict[Hashable, StateHolder] = {}
        """Everything within reach that a call could change."""
        self.writable: set[Hashable] = set()
        """The keys of the stores in which its own code could keep something."""
        self.project = Project(Path.cwd())
        self.made_portable = False
        """Whether the hash would be another if it were not `portable`."""
        self._portable = portable
        self._title = title
        self._seen: dict[int, tuple[object, str]] = {}
        self._trail: list[str] = []
        self._library_depth = 0

    @abstractmethod
    def _code(self, value: Any) -> list[Any] | None:
        """Describe a module, class or function; return None for anything else."""

    def _hash(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return digest_of(repr(self._text(value) if type(value) is str else value))
        if id(value) not in self._seen:
            # The value is held so that its id is not reused. A cycle finds the placeholder.
            self._seen[id(value)] = value, "cycle"
            self._seen[id(value)] = value, digest_of(*self._describe(value))
        return self._seen[id(value)][1]

    def _text(self, text: str) -> str:
        """Note a string, and return what stands for it in the hash."""
        self.formula_names |= names_in_formulas([text])
        if len(self.texts) < _MOST_TEXTS and len(text) < _LONGEST_TEXT:
            self.texts.add(text)
        if not self._portable:
            return text
        # The command names a study file's module after its path.
        is_study_module = text.startswith(STUDY_MODULE_PREFIX)
        portable = "__main__" if is_study_module else self.project.relative(text)
        self.made_portable |= portable != text
        return portable

    def _note_holder(self, holder: StateHolder, *, writable: bool = True) -> None:
        self.holders[holder.key] = holder
        if writable:
            self.writable.add(holder.key)

    def _named(self, name: str, value: Any) -> str:
        self._trail.append(name)
        digest = self._hash(value)
        self._trail.pop()
        if not isinstance(value, types.FunctionType | types.ModuleType | type):
            self._note(name, digest)
        return digest_of(name, digest)

    def _note(self, name: str, digest: str) -> None:
        if not self._library_depth:
            self.parts[name] = digest_of(self.parts.get(name, ""), digest)

    def _each(self, values: Iterable[Any]) -> list[str]:
        values = list(values)
        if _PLAIN.issuperset(map(type, values)):
            return [repr([self._text(v) if type(v) is str else v for v in values])]
        return [self._hash(value) for value in values]

    def _refuse(self, problem: str) -> StudyError:
        where = f" through {' -> '.join(self._trail)}" if self._trail else ""
        return StudyError(f"{self._title} reaches{where} {problem}")

    def _describe(self, value: Any) -> list[Any]:
        kind = type(value)
        if StateHolder.can_hold(value):
            # Arrays are nearly always data, and seldom a place to keep things.
            self._note_holder(StateHolder(value), writable=kind is not np.ndarray)
        if kind in (tuple, list):
            return [kind.__name__, *self._each(value)]
        if kind in (dict, types.MappingProxyType):
            return ["dict", *self._each(value), *self._each(value.values())]
        if kind in (set, frozenset):
            self.uses_sets |= not self._library_depth
            return ["set", *sorted(map(self._hash, value))]
        if kind is np.ndarray and not self._library_depth:
            self.arrays.append(value)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            return self._array(np.asarray(value))
        if is_pandas(value, "DataFrame"):
            return ["DataFrame", *self._each(column for _, column in value.items())]
        if is_pandas(value, "Series", "Index"):
            index = None if is_pandas(value, "Index") else value.index
            levels = getattr(value.dtype, "categories", None)
            return [str(value.dtype), *self._each([value.name, index, levels, value.to_numpy()])]
        if any(value is shared for shared in global_generators()):
            return ["global", kind.__name__]
        # A fitted model may keep the generator that it was fitted with. The repeat check covers it.
        if isinstance(value, _GENERATORS) and not self._library_depth:
            raise self._refuse(
                "a random generator that outlives the call, so each replicate would depend on the "
                "ones before it. Give the function a parameter named 'rng', and draw from that."
            )
        if isinstance(value, _STATELESS) or any(value is s for s in (sys.stdout, sys.stderr)):
            return ["stateless"]
        if isinstance(value, io.IOBase) and not value.closed and not value.readable():
            return ["output file"]
        if isinstance(value, PurePath) and (path := self._text(str(value))) != str(value):
            return ["path", path]
        if self._portable and (contents := contents_of(value)) is not None:
            self.made_portable = True
            return [kind.__name__, *self._library(kind.__module__, ""), *self._passing(contents)]
        return self._code(value) or self._object(value)

    def _passing(self, values: Iterable[Any]) -> list[str]:
        """Hash values that are read for the purpose, and may be too large to hold on to."""
        digests = []
        for value in values:
            is_array = isinstance(value, np.ndarray)
            digests.append(digest_of(*self._array(value)) if is_array else self._hash(value))
        return digests

    def _array(self, array: np.ndarray[Any, Any]) -> list[Any]:
        head = [str(array.dtype), str(array.shape)]
        if array.dtype.names:  # The padding between fields holds arbitrary bytes.
            return head + self._each(array[name] for name in array.dtype.names)
        if array.dtype.kind in "OT":
            return head + self._each(array.ravel().tolist())
        return [
            *head,
            hashlib.sha256(np.ascontiguousarray(array).ravel().view(np.uint8).data).digest(),
        ]

    def _library(self, module: str | None, name: str) -> list[Any]:
        module = module or "builtins"
        self.libraries.add(module.partition(".")[0])
        # Only the public part of the path: private modules move between releases.
        return ["library", module.partition("._")[0], name, *raised_versions(module, name)]

    def _inside_library(self, describe: Callable[[], list[Any]], held: dict[str, Any]) -> list[Any]:
        for value in held.values():
            if isinstance(value, types.FunctionType):
                self._hash(value)
        self._library_depth += 1
        described = describe()
        self._library_depth -= 1
        return described

    def _object(self, value: Any) -> list[Any]:
        """Describe any other object by what pickle would rebuild it from."""
        kind = type(value)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception as error:
            raise self._refuse(
                f"a {kind.__name__}, whose contents cannot be read ({describe(error)}). Make it "
                "inside the function or in setup, or give the function a version with @sk.pinned."
            ) from None
        if type(getattr(value, "__dict__", None)) is dict:
            self._note_holder(StateHolder(vars(value)))
        if isinstance(recipe, str):
            return self._library(getattr(value, "__module__", None), recipe)
        parts = [list(part) if at > 2 and part else part for at, part in enumerate(recipe[:5])]
        state = parts[2] if len(parts) > 2 and isinstance(parts[2], dict) else None
        if state is not None:
            # Order and these entries change with the library's release, not with the object.
            fields = sorted(
                (k, v) for k, v in state.items() if k not in ("__doc__", "_sklearn_version")
            )
            parts[2] = None
        else:
            fields = []

        def describe_parts() -> list[Any]:
            return [*self._each(parts), *(self._named(str(name), held) for name, held in fields)]

        if is_user_module(kind.__module__) or kind.__module__.startswith(("simkit", "types")):
            return describe_parts()
        if isinstance(seeded := (state or {}).get("random_state"), _GENERATORS):
            self._named("random_state", seeded)
        return self._inside_library(describe_parts, state or {})
