"""Gives classes and objects from Python 3.14 on the form that they have in 3.11, for hashing.

A study then keeps its versions when Python is upgraded. That cannot be done for the methods which
Python writes for a dataclass or a named tuple, since those count by their bytecode. Python 3.12 and
3.13 are left as they are, because results have been stored with their forms.
"""

import sys
from enum import Enum
from pathlib import PurePath
from typing import Any

from simkit._spec.annotations import ANNOTATE, ANNOTATE_IN_A_CLASS, evaluated

_IS_NEWER = sys.version_info >= (3, 14)
_AUTO_VALUE = "_generate_next_value_"


def members_of_class(cls: type) -> dict[str, Any]:
    """Return a class's own members, without the function that computes its annotations."""
    members = dict(vars(cls))
    members.pop(ANNOTATE_IN_A_CLASS, None)
    if _IS_NEWER and issubclass(cls, Enum) and _AUTO_VALUE in members:
        members[_AUTO_VALUE] = getattr(cls, _AUTO_VALUE)  # Python has made it a static method.
    return members


def recipe_of(value: object, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return an object's recipe, given the one from ``__reduce_ex__``."""
    if _IS_NEWER and isinstance(value, PurePath):
        return reduced[0], value.parts, *reduced[2:]
    return reduced


def attributes_of(state: dict[Any, Any]) -> dict[Any, Any]:
    """Return an object's attributes, among which ``functools.update_wrapper`` may have set some."""
    if ANNOTATE not in state:
        return state
    annotate = state[ANNOTATE]
    others = {key: item for key, item in state.items() if key not in (ANNOTATE, "__type_params__")}
    return others | {"__annotations__": evaluated(annotate) if annotate else {}}
