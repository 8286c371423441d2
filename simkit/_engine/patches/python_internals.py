"""Reads what is needed to copy a class or to start another Python, and is not published."""

import abc
import subprocess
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
