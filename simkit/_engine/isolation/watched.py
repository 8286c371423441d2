"""Lists, dicts and sets that calls can share, because they tell when one is altered."""

import copy as standard_copy
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from typing import Any, ClassVar

_ALTERING_METHODS = (
    *("__setitem__", "__delitem__", "__setattr__", "__iadd__", "__imul__"),
    *("__ior__", "__iand__", "__isub__", "__ixor__"),
    *("append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse"),
    *("update", "setdefault", "popitem", "move_to_end", "add", "discard"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
)


class Watched:
    """A container that behaves like its plain kind, and counts the changes made to it.

    The count is one for all of them, so that reading it costs the same however many there are.
    """

    __slots__ = ()
    alterations: ClassVar[int] = 0
    plain_kind: ClassVar[Any]

    def copy(self) -> Any:
        """Return a shallow copy of the plain kind, which is its holder's to alter."""
        return _like(self, self.plain_kind, self)

    __copy__ = copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        return standard_copy.copy, (self.copy(),)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return standard_copy.deepcopy(self.copy(), memo)

    def __repr__(self) -> str:
        return repr(self.copy())


def _counting(method: Callable[..., Any]) -> Callable[..., Any]:
    def counted(*arguments: Any, **keywords: Any) -> Any:
        Watched.alterations += 1
        return method(*arguments, **keywords)

    return counted


def _watched_kind(kind: type) -> type:
    methods = {
        name: _counting(getattr(kind, name)) for name in _ALTERING_METHODS if hasattr(kind, name)
    }
    if kind is defaultdict:  # In Python 3.14 it adds a missing key without calling __setitem__.
        methods["__missing__"] = _counting(defaultdict.__missing__)
    return type(kind.__name__, (Watched, kind), {"__slots__": (), "plain_kind": kind, **methods})


WATCHED_KINDS = {
    kind: _watched_kind(kind) for kind in (list, set, dict, defaultdict, Counter, OrderedDict)
}


def watched_like(container: Any, contents: Any) -> Any:
    """Return a watched container of the same kind, with other contents."""
    return _like(container, WATCHED_KINDS[type(container)], contents)


def _like(container: Any, kind: Any, contents: Any) -> Any:
    if isinstance(container, defaultdict):
        return kind(container.default_factory, contents)
    return kind(contents)
