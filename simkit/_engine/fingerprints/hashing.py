"""Hashes data by its contents: containers, arrays, tables and objects.

A value is first given a description: a list of words, and of the hashes of what it holds. Its own
hash is the `digest_of` that list.
"""

from __future__ import annotations

import hashlib
import io
import logging
import random
import sys
import threading
import types
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._engine.fingerprints.builtin_versions import raised_versions
from simkit._engine.fingerprints.contents import contents_of, pickled_state_of
from simkit._engine.fingerprints.findings import Findings
from simkit._engine.isolation.streams import global_generators
from simkit._engine.patches.xarray_internals import is_unread_variable
from simkit._engine.usercode.holders import StateHolder
from simkit._engine.usercode.modules import STUDY_MODULE_PREFIX, is_user_module
from simkit._engine.usercode.reach import may_be_formula, names_in_formulas
from simkit._spec import chunked
from simkit._spec.errors import StudyError, describe
from simkit._spec.reading.frames import is_from, is_old_pandas, is_text_of_objects

Description = list[Any]

DIGEST_LENGTH = 32
HOW_TO_AVOID_HASHING = (
    "Make it inside the function or in setup, or give the function a version with @sk.pinned."
)

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range, type(Ellipsis)})
_GENERATORS = (np.random.Generator, np.random.RandomState, np.random.BitGenerator, random.Random)
_STATELESS = (
    type(threading.Lock()),
    type(threading.RLock()),
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
    logging.Logger,
    weakref.WeakKeyDictionary,  # It can only be a cache.
    weakref.ref,
)
_MOST_TEXTS, _LONGEST_TEXT = 10_000, 500  # Beyond these, texts are data and not names.


def digest_of(*parts: str | bytes) -> str:
    """Hash a sequence of texts. Each goes with its length, so no two sequences run together."""
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8, "little"))
        digest.update(data)
    return digest.hexdigest()[:DIGEST_LENGTH]


def _dtype_name(column: Any) -> str:
    """Name the dtype of a Series or Index. Text is "str" in pandas 3, and "object" before it."""
    return "str" if is_old_pandas() and is_text_of_objects(column) else str(column.dtype)


class Hasher(ABC):
    """Walks a value, and adds what it meets to `findings`. Code is left to a subclass.

    The walk is recursive, so each call between one `hash` and the next lowers the depth of nesting
    that can be hashed. That is why `_describe` treats the containers itself.
    """

    def __init__(self, findings: Findings, title: str, *, portable: bool) -> None:
        self.findings = findings
        self.title = title
        self._portable = portable
        self._digests: dict[int, str] = {}
        self._hashed: list[object] = []
        """The values in `_digests`, which are kept so that no other value gets one of their ids."""
        self._names: list[str] = []
        """The variables and attributes that lead from the component to the current value."""
        self._in_library = False

    @abstractmethod
    def describe_code(self, value: Any) -> Description | None:
        """Describe a module, class or function. Return None for anything else."""

    def hash(self, value: Any) -> str:
        """Hash any value. An object that is met again is not walked again."""
        if type(value) in _PLAIN:
            return digest_of(repr(self._text(value) if type(value) is str else value))
        if id(value) not in self._digests:
            self._hashed.append(value)
            self._digests[id(value)] = "cycle"  # This is what a value that holds itself finds.
            self._digests[id(value)] = digest_of(*self._describe(value))
        return self._digests[id(value)]

    def hash_each(self, values: Iterable[Any]) -> list[str]:
        """Hash some values. Plain ones become a single text, which is far faster for long lists."""
        values = list(values)
        if _PLAIN.issuperset(map(type, values)):
            return [repr([self._text(item) if type(item) is str else item for item in values])]
        return [self.hash(value) for value in values]

    def hash_named(self, name: str, value: Any) -> str:
        """Hash a variable or attribute, whose name a message can then give."""
        self._names.append(name)
        digest = self.hash(value)
        self._names.pop()
        if not isinstance(value, types.FunctionType | types.ModuleType | type):
            self.add_part(name, digest)
        return digest_of(name, digest)

    def add_part(self, name: str, digest: str) -> None:
        """Add to `Findings.parts`. Things of the same name share one part."""
        if not self._in_library:
            parts = self.findings.parts
            parts[name] = digest_of(parts.get(name, ""), digest)

    def refusal(self, problem: str) -> StudyError:
        """Return the error for the current value, with the names that lead to it."""
        where = f" through {' -> '.join(self._names)}" if self._names else ""
        return StudyError(f"{self.title} reaches{where} {problem}")

    def describe_by_name(self, module: str | None, name: str) -> Description:
        """Describe something that a library defines."""
        module = module or "builtins"
        self.findings.libraries.add(module.partition(".")[0])
        public_module = module.partition("._")[0]  # Private modules move between releases.
        return ["library", public_module, name, *raised_versions(module, name)]

    @contextmanager
    def inside_library(self, held: Iterable[Any]) -> Iterator[None]:
        """Return a context for hashing the insides of a library's object, such as a fitted model.

        Their names would mean nothing to the user, so they add no parts. The functions among what
        the object has `held` may be the user's own, so they are hashed first.
        """
        for value in held:
            if isinstance(value, types.FunctionType):
                self.hash(value)
        was_in_library = self._in_library
        self._in_library = True
        yield
        self._in_library = was_in_library

    def _text(self, text: str) -> str:
        """Add a string to the findings, and return what stands for it in the hash."""
        findings = self.findings
        if may_be_formula(text):
            findings.formula_names |= names_in_formulas([text])
        if len(findings.texts) < _MOST_TEXTS and len(text) < _LONGEST_TEXT:
            findings.texts.add(text)
        if not self._portable:
            return text
        # The command names a study file's module after its path.
        is_study_module = text.startswith(STUDY_MODULE_PREFIX)
        portable = "__main__" if is_study_module else findings.project.relative(text)
        findings.made_portable |= portable != text
        return portable

    def _describe(self, value: Any) -> Description:
        """Return what stands for a value in its hash, and note it if a call could change it.

        Containers, arrays and tables are described here. Anything else goes to the first of the
        more general methods that can describe it.
        """
        kind = type(value)
        if StateHolder.can_hold(value):
            # Arrays are nearly always data, and seldom a place to keep things.
            self.findings.add_holder(StateHolder(value), writable=kind is not np.ndarray)
        if kind in (tuple, list):
            return [kind.__name__, *self.hash_each(value)]
        if kind in (dict, types.MappingProxyType):
            return ["dict", *self.hash_each(value), *self.hash_each(value.values())]
        if kind in (set, frozenset):
            self.findings.uses_sets |= not self._in_library
            return ["set", *sorted(map(self.hash, value))]
        if kind is np.ndarray and not self._in_library:
            self.findings.arrays.append(value)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            return self._describe_array(np.asarray(value))
        if is_from(value, "pandas", "DataFrame", "Series", "Index"):
            return self._describe_table(value)
        return (
            self._describe_without_state(value)
            or self._describe_portably(value)
            or self.describe_code(value)
            or self._describe_object(value)
        )

    def _describe_array(self, array: NDArray[Any]) -> Description:
        layout = [str(array.dtype), str(array.shape)]
        if array.dtype.names:  # The padding between fields holds arbitrary bytes.
            return layout + self.hash_each(array[name] for name in array.dtype.names)
        if array.dtype.kind in "OT":  # Its bytes are the addresses of objects or strings.
            return layout + self.hash_each(array.ravel().tolist())
        data = np.ascontiguousarray(array).ravel().view(np.uint8).data
        return [*layout, hashlib.sha256(data).digest()]

    def _describe_table(self, table: Any) -> Description:
        if is_from(table, "pandas", "DataFrame"):
            return ["DataFrame", *self.hash_each(column for _, column in table.items())]
        index = None if is_from(table, "pandas", "Index") else table.index
        categories = getattr(table.dtype, "categories", None)
        parts = [table.name, index, categories, table.to_numpy()]
        return [_dtype_name(table), *self.hash_each(parts)]

    def _describe_without_state(self, value: Any) -> Description | None:
        """Describe an object whose state cannot reach the results. Refuse a generator's state."""
        if any(value is generator for generator in global_generators()):
            return ["global", type(value).__name__]
        # A fitted model may keep the generator that it was fitted with. The repeat check covers it.
        if isinstance(value, _GENERATORS) and not self._in_library:
            raise self.refusal(
                "a random generator that outlives the call, so each replicate would depend on the "
                "ones before it. Give the function a parameter named 'rng', and draw from that."
            )
        if isinstance(value, _STATELESS) or value is sys.stdout or value is sys.stderr:
            return ["stateless"]
        if isinstance(value, io.IOBase) and not value.closed and not value.readable():
            return ["output file"]
        return None

    def _describe_portably(self, value: Any) -> Description | None:
        """Describe an object whose pickled state differs in another folder or process."""
        if isinstance(value, PurePath) and (path := self._text(str(value))) != str(value):
            return ["path", path]
        # Results are found by either kind of hash, so neither may miss an edit of a data file.
        contents = contents_of(value) if self._portable or is_unread_variable(value) else None
        if contents is None:
            return None
        self.findings.made_portable = True
        description = [type(value).__name__, *self.describe_by_name(type(value).__module__, "")]
        for item in contents:
            if isinstance(item, np.ndarray):
                # `hash` would keep the array, but it was read only for this, and may be large.
                description.append(digest_of(*self._describe_array(item)))
            else:
                description.append(self.hash(item))
        return description

    def _describe_object(self, value: Any) -> Description:
        """Describe any other object by what pickle would rebuild it from."""
        kind = type(value)
        try:
            state = pickled_state_of(value)
        except Exception as error:
            raise self.refusal(
                f"a {kind.__name__}, whose contents cannot be read ({describe(error)}). "
                + HOW_TO_AVOID_HASHING
            ) from None
        if type(getattr(value, "__dict__", None)) is dict:
            self.findings.add_holder(StateHolder(vars(value)))
        if isinstance(state, str):
            return self.describe_by_name(getattr(value, "__module__", None), state)
        if is_user_module(kind.__module__) or kind.__module__.startswith(("simkit", "types")):
            return self._describe_state(state.recipe, state.attributes)
        # The generator that the user gave to a model is refused, unlike one that it made itself.
        if isinstance(generator := state.attributes.get("random_state"), _GENERATORS):
            self.hash_named("random_state", generator)
        with self.inside_library(state.attributes.values()):
            return self._describe_state(state.recipe, state.attributes)

    def _describe_state(self, recipe: list[Any], attributes: dict[Any, Any]) -> Description:
        description = self.hash_each(recipe)
        for name in sorted(attributes):  # Their order changes with the library's release.
            if name != chunked.ATTRIBUTE:  # functools.update_wrapper copies it from a built-in.
                description.append(self.hash_named(str(name), attributes[name]))
        return description
