"""Tells from one value of each cell whether the cells' values can be handled as one chunk."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from simkit._engine.isolation.sharing import SCALARS

_CONTAINERS = (dict, list, tuple)
_PACKAGES_OF_PLAIN_DATA = ("numpy", "pandas", "scipy", "simkit")


class Form(NamedTuple):
    """The types in a value, other than those of single numbers and texts."""

    outermost: type | None
    types: frozenset[type]

    @property
    def may_hold_code(self) -> bool:
        """Whether there is a function, or an object whose methods may be the user's."""
        return not all(
            kind in _CONTAINERS or kind.__module__.partition(".")[0] in _PACKAGES_OF_PLAIN_DATA
            for kind in self.types
        )


_OF_A_SCALAR = Form(None, frozenset())
_OF_AN_ARRAY = Form(np.ndarray, frozenset({np.ndarray}))


def form_of(value: Any) -> Form:
    """Return what decides how a chunk that begins with this value is read and protected."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return _OF_AN_ARRAY
    if _is_scalar(value):
        return _OF_A_SCALAR
    types: set[type] = set()
    waiting, seen = [value], {id(value)}
    while waiting:
        part = waiting.pop()
        types.add(type(part))
        if isinstance(part, np.ndarray) and part.dtype.hasobject:
            types.add(object)
        elif isinstance(part, _CONTAINERS):
            items = part.values() if isinstance(part, dict) else part
            if SCALARS.issuperset(map(type, items)):  # This is quick, however many there are.
                continue
            for item in items:
                if not _is_scalar(item) and id(item) not in seen:
                    seen.add(id(item))
                    waiting.append(item)
    return Form(type(value), frozenset(types))


def _is_scalar(value: Any) -> bool:
    return type(value) in SCALARS or isinstance(value, np.generic)
