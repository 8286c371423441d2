"""Undoes writes that get past a read-only view, as those of ``np.add.at`` do."""

import itertools
from typing import Any

import numpy as np

from simkit._engine.isolation.deep_copy import NO_STAND_INS, objects_within

# The arrays are compared after every chunk, which these keep short.
_MOST_BYTES, _MOST_OBJECTS = 2**20, 256


class Snapshot:
    """The contents of the small arrays within a value."""

    def __init__(self, value: Any) -> None:
        parts = itertools.islice(objects_within(value, skipped=NO_STAND_INS), _MOST_OBJECTS)
        self._saved: list[tuple[Any, bytes]] = []
        room = _MOST_BYTES
        for array in sorted(filter(_is_lent_as_a_view, parts), key=lambda array: array.nbytes):
            room -= array.nbytes
            if room >= 0:
                self._saved.append((array, array.tobytes()))

    def restore(self) -> bool:
        """Put back the contents of any array that has changed, and return whether one had."""
        changed = [(array, saved) for array, saved in self._saved if array.tobytes() != saved]
        for array, saved in changed:
            array[...] = np.frombuffer(saved, array.dtype).reshape(array.shape)
        return bool(changed)


def _is_lent_as_a_view(part: Any) -> bool:
    return type(part) is np.ndarray and part.flags.writeable and not part.dtype.hasobject
