"""Reads from a function's bytecode the names through which it reaches outside itself."""

from __future__ import annotations

import dis
import functools
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import NamedTuple

_VARIABLE_LOADS = {"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_FROM_DICT_OR_GLOBALS"}
_VARIABLE_WRITES = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_DEREF"}
_ATTRIBUTE_LOADS = {"LOAD_ATTR", "LOAD_METHOD"}
_SUPER_HAS_ARGUMENTS = 0b10  # A bit in the argument of LOAD_SUPER_ATTR.

# A bare name in a formula is a column. A variable can only follow "@", or be part of a call.
_CODE_IN_A_FORMULA = re.compile(r"@\w+|[\w.]*\(.*\)")
_VARIABLE_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
_LONGEST_FORMULA = 2000  # The search takes quadratic time, and a longer text is probably data.


class Import(NamedTuple):
    """An import statement. ``from ..a import b, c`` is ``Import("a", 2, ("b", "c"))``."""

    module: str
    dots: int
    names: tuple[str, ...]


class Reach(NamedTuple):
    """What a function mentions, together with the functions that are defined within it."""

    paths: frozenset[tuple[str, ...]]
    """Each global or free variable that it reads, then the attributes read straight off it."""
    imports: frozenset[Import]
    words: frozenset[str]
    """Every global variable, attribute and keyword argument that it mentions."""
    texts: frozenset[str]
    """Its string constants."""
    assigned: frozenset[str]
    """The global and free variables that it sets."""
    builds_sets: bool
    """Whether it makes a set, other than to test what is in it."""


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """Yield some code, and that of every function, class and comprehension within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@functools.lru_cache(maxsize=4096)
def reach_of(function_code: CodeType) -> Reach:
    """Return what a function mentions."""
    codes = list(nested_code(function_code))
    paths, imports, assigned = set(), set(), set()
    builds_sets = False
    for code in codes:
        steps = _steps_of(code)
        for index, step in enumerate(steps):
            if step.opname == "BUILD_SET" or type(step.argval) is frozenset:
                builds_sets |= steps[index + 1].opname != "CONTAINS_OP"
            elif step.opname == "IMPORT_NAME":
                dots, names = steps[index - 2 : index]  # They are loaded as constants just before.
                imports.add(Import(step.argval, dots.argval, names.argval or ()))
            elif step.opname in _VARIABLE_WRITES and _is_outside(step, function_code):
                assigned.add(step.argval)
            elif step.opname in _VARIABLE_LOADS and _is_outside(step, function_code):
                paths.add(_path_from(steps, index))
    return Reach(
        paths=frozenset(paths),
        imports=frozenset(imports),
        words=frozenset(word for code in codes for word in _words_in(code)),
        texts=frozenset(text for code in codes for text in _strings_among(code.co_consts)),
        assigned=frozenset(assigned),
        builds_sets=builds_sets or ("set",) in paths or ("frozenset",) in paths,
    )


def _steps_of(code: CodeType) -> list[dis.Instruction]:
    """Return some code's instructions, without those by which ``super()`` loads its class.

    Python 3.11 has none for that. Those of 3.12 and 3.13 stay, since stored versions count them.
    """
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    if sys.version_info < (3, 14):
        return steps
    # The class is loaded just before the instance, and that just before the attribute.
    implicit = {
        index - 2
        for index, step in enumerate(steps)
        if step.opname == "LOAD_SUPER_ATTR" and not (step.arg or 0) & _SUPER_HAS_ARGUMENTS
    }
    return [step for index, step in enumerate(steps) if index not in implicit]


def _is_outside(step: dis.Instruction, function_code: CodeType) -> bool:
    """Whether a step's variable is not just a local one that an inner function has captured."""
    return "DEREF" not in step.opname or step.argval in function_code.co_freevars


def _path_from(steps: list[dis.Instruction], start: int) -> tuple[str, ...]:
    """Return the variable that a step loads, and the attributes that the next steps read."""
    stop = start + 1
    while steps[stop].opname in _ATTRIBUTE_LOADS:
        stop += 1
    return tuple(step.argval for step in steps[start:stop])


def _strings_among(values: Iterable[object]) -> list[str]:
    return [value for value in values if type(value) is str]


def _words_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, tuple):  # The keywords of a call are compiled to a tuple.
            yield from _strings_among(constant)


def may_be_formula(text: str) -> bool:
    """Whether a text could be a model formula, as "y ~ x" is, or a query, as "x > @CUT" is."""
    return "~" in text or "@" in text


def names_in_formulas(texts: Iterable[str]) -> set[str]:
    """Return the variables that the model formulas and pandas queries among some texts may use."""
    names = set()
    for text in texts:
        if type(text) is str and may_be_formula(text):
            for code in _CODE_IN_A_FORMULA.findall(text[:_LONGEST_FORMULA]):
                names.update(_VARIABLE_NAME.findall(code))
    return names
