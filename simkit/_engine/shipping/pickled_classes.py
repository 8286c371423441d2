"""Takes a class apart for `pickling`, and builds it again without running the user's hooks.

The user's metaclass and ``__init_subclass__`` have done their work on the original. What they did
is in its attributes and in their registries, which are sent too, so they must not do it again.
"""

from __future__ import annotations

import abc
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import Any

from simkit._engine.patches.python_internals import (
    ABC_BOOKKEEPING,
    data_type_of,
    virtual_subclasses,
)
from simkit._engine.shipping.pickled_objects import in_two_steps
from simkit._engine.usercode.modules import is_user_module

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # Flags of Python's C API.
_SET_AT_CREATION = ("__module__", "__doc__", "__slots__", "__orig_bases__")
_MADE_BY_PYTHON = ("__dict__", "__weakref__", "__slots__", ABC_BOOKKEEPING)

State = tuple[dict[str, Any], list[type], tuple[type, ...]]


def is_defined_in_python(cls: type) -> bool:
    """Whether a class comes from a class statement, and not from compiled code."""
    return bool(cls.__flags__ & _HEAP_TYPE) and not cls.__flags__ & _IMMUTABLE_TYPE


def _library_metaclass(cls: type) -> Any:
    """Return a class's metaclass or, if that is the user's, its nearest ancestor that is not."""
    metaclass: type = type(cls)
    return next(base for base in metaclass.__mro__ if not is_user_module(base.__module__))


def recipe(cls: type, empty_class: Callable[[type], Any]) -> tuple[Any, ...]:
    """Return a function that makes a class with no attributes, and its arguments."""
    fields = {name: vars(cls)[name] for name in _SET_AT_CREATION if name in vars(cls)}
    fields["__qualname__"] = cls.__qualname__
    bases = tuple(map(empty_class, cls.__bases__))
    return _new_class, empty_class(type(cls)), _library_metaclass(cls), cls.__name__, bases, fields


def _new_class(
    metaclass: type,
    library_metaclass: Any,
    name: str,
    bases: tuple[type, ...],
    fields: dict[str, Any],
) -> Any:
    """Make an empty class as a pickle loads, without running the user's hooks a second time."""
    with _without_subclass_hooks(bases):
        namespace = library_metaclass.__prepare__(name, bases)
        for field, value in fields.items():
            namespace[field] = value
        return library_metaclass.__new__(metaclass, name, bases, namespace)


@contextmanager
def _without_subclass_hooks(bases: tuple[type, ...]) -> Iterator[None]:
    """Take the user's ``__init_subclass__`` off some classes and their ancestors for a while."""
    hooks = {}
    for base in bases:
        for ancestor in base.__mro__:
            if "__init_subclass__" in vars(ancestor) and is_user_module(ancestor.__module__):
                hooks[ancestor] = vars(ancestor)["__init_subclass__"]
    for ancestor in hooks:
        type.__delattr__(ancestor, "__init_subclass__")
    try:
        yield
    finally:
        for ancestor, hook in hooks.items():
            type.__setattr__(ancestor, "__init_subclass__", hook)


def state_of(cls: type) -> State:
    """Return a class's attributes and virtual subclasses, then its metaclass and bases.

    The class was made from the empty forms of those last. Naming them here has them filled too.
    """
    attributes = {
        name: value
        for name, value in vars(cls).items()
        if name not in _MADE_BY_PYTHON and not isinstance(value, types.MemberDescriptorType)
    }
    registered = virtual_subclasses(cls) if isinstance(cls, abc.ABCMeta) else []
    return attributes, registered, (type(cls), *cls.__bases__)


def fill(cls: Any, state: State) -> None:
    """Give an empty class what `state_of` returned."""
    attributes, registered, _metaclass_and_bases = state
    # The metaclass of an enumeration refuses to set its members.
    metaclass = type if issubclass(cls, Enum) else _library_metaclass(cls)
    for name, value in attributes.items():
        metaclass.__setattr__(cls, name, value)
    for subclass in registered:
        cls.register(subclass)


def member_recipe(member: Enum, empty_class: Any) -> tuple[Any, ...]:
    """Return how to pickle an enumeration's member, without calling its constructor again."""
    data_type = data_type_of(type(member))
    arguments = data_type.__getnewargs__(member) if hasattr(data_type, "__getnewargs__") else ()
    creation = empty_class, data_type, arguments, member._name_
    return in_two_steps(_new_member, creation, _fill_member, (vars(member), type(member)))


def _new_member(cls: type, data_type: Any, arguments: tuple[Any, ...], name: str) -> Any:
    member = data_type.__new__(cls, *arguments)
    # It is hashed by its name, and a dict in the class may need that before the rest is set.
    member._name_ = name
    return member


def _fill_member(member: Any, state: tuple[dict[str, Any], type]) -> None:
    attributes, _filled_class = state
    vars(member).update(attributes)
