"""Takes a class apart for `pickling`, and builds it again without running the user's hooks."""

from __future__ import annotations

import abc
import types
from collections.abc import Callable
from enum import Enum
from typing import Any

from simkit._engine.usercode.modules import is_user_module

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8
_SET_AT_CREATION = ("__module__", "__doc__", "__slots__", "__orig_bases__")
_MADE_BY_PYTHON = ("__dict__", "__weakref__", "_abc_impl", "__slots__")

State = tuple[dict[str, Any], list[type], tuple[type, ...]]


def is_defined_in_python(cls: type) -> bool:
    """Whether a class comes from a class statement, and not from compiled code."""
    return bool(cls.__flags__ & _HEAP_TYPE) and not cls.__flags__ & _IMMUTABLE_TYPE


def _library_metaclass(metaclass: type) -> Any:
    return next(each for each in metaclass.__mro__ if not is_user_module(each.__module__))


def recipe(cls: type, empty: Callable[[type], Any]) -> tuple[Any, ...]:
    """Return a function that makes a class with no attributes, and its arguments."""
    fields = {name: vars(cls)[name] for name in _SET_AT_CREATION if name in vars(cls)}
    fields["__qualname__"] = cls.__qualname__
    bases = tuple(map(empty, cls.__bases__))
    return _new_class, empty(type(cls)), _library_metaclass(type(cls)), cls.__name__, bases, fields


def _new_class(
    metaclass: type, maker: Any, name: str, bases: tuple[type, ...], fields: dict[str, Any]
) -> Any:
    # The user's metaclass and __init_subclass__ have done their work on the original, and what they
    # did is in its attributes and in their registries.
    hooks = {
        ancestor: vars(ancestor)["__init_subclass__"]
        for base in bases
        for ancestor in base.__mro__
        if "__init_subclass__" in vars(ancestor) and is_user_module(ancestor.__module__)
    }
    for ancestor in hooks:
        type.__delattr__(ancestor, "__init_subclass__")
    namespace = maker.__prepare__(name, bases)
    for field, value in fields.items():
        namespace[field] = value
    cls = maker.__new__(metaclass, name, bases, namespace)
    for ancestor, hook in hooks.items():
        type.__setattr__(ancestor, "__init_subclass__", hook)
    return cls


def state_of(cls: type) -> State:
    """Return a class's attributes, its virtual subclasses, and the classes that it needs."""
    attributes = {
        name: value
        for name, value in vars(cls).items()
        if name not in _MADE_BY_PYTHON and not isinstance(value, types.MemberDescriptorType)
    }
    registered = []
    if isinstance(cls, abc.ABCMeta):
        references = abc._get_dump(cls)[0]  # type: ignore[attr-defined]
        registered = [subclass for reference in references if (subclass := reference())]
    return attributes, registered, (type(cls), *cls.__bases__)


def fill(cls: Any, state: State) -> None:
    """Give an empty class what `state_of` returned."""
    attributes, registered, _ = state
    # An enumeration refuses to have its members set.
    setter = type if issubclass(cls, Enum) else _library_metaclass(type(cls))
    for name, value in attributes.items():
        setter.__setattr__(cls, name, value)
    for subclass in registered:
        cls.register(subclass)


def member_recipe(member: Any, empty_class: Any) -> tuple[Any, ...]:
    """Return how to pickle an enumeration's member, without calling its constructor again."""
    plain = type(member)._member_type_
    arguments = plain.__getnewargs__(member) if hasattr(plain, "__getnewargs__") else ()
    creation = empty_class, plain, arguments, member._name_
    return _new_member, creation, (vars(member), type(member)), None, None, _fill_member


def _new_member(cls: type, plain: Any, arguments: tuple[Any, ...], name: str) -> Any:
    member = plain.__new__(cls, *arguments)
    member._name_ = name  # Its hash, which a dict in the class needs before the rest is set.
    return member


def _fill_member(member: Any, state: tuple[dict[str, Any], type]) -> None:
    vars(member).update(state[0])
