"""What is needed to copy a class or a closure, or to start another Python, and is not published."""

import abc
import copy
import subprocess
import sys
import types
from enum import Enum
from typing import Any

ABC_BOOKKEEPING = "_abc_impl"
"""The attribute in which an abstract class keeps its registry. It cannot be pickled."""


def virtual_subclasses(cls: abc.ABCMeta) -> list[type]:
    """Return the classes that were passed to an abstract class's ``register``."""
    references, *_caches = abc._get_dump(cls)  # type: ignore[attr-defined]
    subclasses = (reference() for reference in references)
    return [subclass for subclass in subclasses if subclass is not None]


def interpreter_options() -> list[str]:
    """Return the options that this Python was started with, such as -O."""
    return list(subprocess._args_from_interpreter_flags())  # type: ignore[attr-defined]


def data_type_of(enumeration: type[Enum]) -> Any:
    """Return the type that an enumeration mixes in, such as int, or else object."""
    return enumeration._member_type_  # type: ignore[attr-defined]


def let_memo_replace_functions() -> None:
    """Have ``copy.deepcopy`` look for a function in its memo, as it does before Python 3.14.

    A function that is not in the memo is still its own copy, so no other caller sees a change.
    """
    if sys.version_info >= (3, 14):
        for kind in (types.FunctionType, types.BuiltinFunctionType):
            copy._deepcopy_dispatch[kind] = lambda function, _memo: function
            copy._atomic_types.discard(kind)
