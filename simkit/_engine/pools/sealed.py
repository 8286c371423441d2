"""Tasks and results that stay pickled while they pass through processes that do not read them.

Up to four processes lie between the user's and the one that calls the components. In a study of
many small cells, unpickling and pickling in each would take longer than the calls.
"""

from __future__ import annotations

import pickle
from typing import Generic, NamedTuple, TypeVar

from simkit._engine.plan.work import Death, Outcome, Piece

_Value = TypeVar("_Value")


class Sealed(NamedTuple, Generic[_Value]):
    """A pickled value. It is a tuple so that dask can tell its size."""

    pickled: bytes

    def opened(self) -> _Value:
        """Return the value."""
        value: _Value = pickle.loads(self.pickled)
        return value


def seal(value: _Value) -> Sealed[_Value]:
    """Pickle a value."""
    return Sealed(pickle.dumps(value, protocol=5))  # Earlier protocols copy an array once more.


class SealedOutcome(NamedTuple):
    """An `Outcome`, with its pieces in the lists in which they were finished."""

    deliveries: list[Sealed[list[Piece]]]
    death: Death | None = None

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(len(delivery.pickled) for delivery in self.deliveries)

    def opened(self) -> Outcome:
        """Return the outcome."""
        pieces = [piece for delivery in self.deliveries for piece in delivery.opened()]
        return Outcome(pieces, self.death)
