"""Combine the members of an ensemble one at a time, by their mean or by their vote.

Members are added in order, so the result after B of them does not depend on how many follow.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._spec.reading.labels import misclassified
from simkit.estimators._checks import whole
from simkit.estimators._wrappers.members import Member, with_labels

MOST_LABELS = 4096


class Mean:
    """A running mean."""

    def __init__(self, first: NDArray[Any], swept: int, rng: np.random.Generator) -> None:
        if first.dtype.kind not in "biuf":
            raise ValueError(
                f"combine='mean' needs numbers, but the learner returned dtype {first.dtype}. "
                "Use combine='vote' for labels."
            )
        self.total = np.zeros(first.shape)
        self.count: Any = 0

    def add(self, member: NDArray[Any], where: Any = True) -> None:
        """Include a member, at the points `where` it counts."""
        _same_shape(member, self.total.shape)
        np.add(self.total, member, out=self.total, where=where)
        self.count = self.count + where  # One count for all points, or one for each under a mask.

    def result(self) -> NDArray[Any]:
        """Return the mean so far. It is arbitrary where no member counted."""
        return np.asarray(self.total / np.maximum(self.count, 1))

    def losses(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return the squared errors."""
        return np.asarray((self.result() - y) ** 2)


class Vote:
    """A running plurality vote."""

    def __init__(self, first: NDArray[Any], swept: int, rng: np.random.Generator) -> None:
        self.shape = first.shape
        self.labels = first.ravel()[:0]
        self.votes: dict[Any, NDArray[np.int32]] = {}
        # Each point has one random number, which settles its ties at all levels of a sweep.
        self.tie_breakers = rng.random(first.shape[swept:])

    def add(self, member: NDArray[Any], where: Any = True) -> None:
        """Include a member, at the points `where` it counts."""
        _same_shape(member, self.shape)
        counted = sum(self._count(member, label, where) for label in self.labels)
        if counted < member.size:
            for label in self._learn_labels(member):
                self._count(member, label, where)

    def _count(self, member: NDArray[Any], label: Any, where: Any) -> int:
        chosen = member == label
        self.votes[label] += chosen if where is True else chosen & where
        return int(np.count_nonzero(chosen))

    def _learn_labels(self, member: NDArray[Any]) -> NDArray[Any]:
        if (member != member).any():
            raise ValueError("combine='vote' needs labels, but the learner returned NaN.")
        new = np.setdiff1d(member, self.labels)
        self.labels = np.union1d(self.labels, new)
        if len(self.labels) > MOST_LABELS:
            raise ValueError(
                f"combine='vote' takes at most {MOST_LABELS} labels, but the learner returned "
                f"{len(self.labels)} distinct values. Use combine='mean' for numbers."
            )
        self.votes |= {label: np.zeros(self.shape, np.int32) for label in new}
        return new

    def result(self) -> NDArray[Any]:
        """Return the winner so far, uniformly among those tied."""
        if not self.votes:  # There are no points.
            return self.labels.reshape(self.shape)
        votes = np.array([self.votes[label] for label in self.labels])
        # Counting the leaders label by label, the winner is where that count passes a random
        # share of their number.
        leaders_so_far = (votes == votes.max(axis=0)).cumsum(axis=0, dtype=np.int16)
        winner = (leaders_so_far <= self.tie_breakers * leaders_so_far[-1]).sum(axis=0)
        return np.asarray(self.labels[winner])

    def losses(self, y: NDArray[Any]) -> NDArray[Any]:
        """Return 1 where the winner is wrong."""
        return np.asarray(misclassified(self.result(), y, "y"), np.float64)


COMBINERS: dict[str, type[Mean] | type[Vote]] = {"mean": Mean, "vote": Vote}


class Ensemble:
    """Keeps the combination of the first members, for each count in `levels`."""

    def __init__(
        self, combine: str, levels: list[int], swept: int, rng: np.random.Generator
    ) -> None:
        self.combine = combine
        self.levels = levels
        self.swept = swept
        self.rng = rng
        self.wanted = set(levels)
        self.size = 0
        self.kept: dict[int, NDArray[Any]] = {}
        self.like: Any = None
        """The first member's labels, in whose order the later members must come."""

    def combiner_for(self, member: NDArray[Any]) -> Mean | Vote:
        """Return an empty combiner for members like this one."""
        return COMBINERS[self.combine](member, self.swept, self.rng)

    def add(self, member: Member) -> None:
        """Include the next member."""
        if not self.size:
            self.combiner = self.combiner_for(member.values)
            self.like = member.like
        self.combiner.add(member.values)
        self.size += 1
        if self.size in self.wanted:
            self.kept[self.size] = self.combiner.result()

    def results(self) -> Any:
        """Return the combinations, with a leading axis for `levels`."""
        return with_labels(np.array([self.kept[level] for level in self.levels]), self.like)


def member_counts(levels: NDArray[Any], name: str) -> list[int]:
    """Return the levels of a swept ensemble size."""
    if not len(levels):
        raise ValueError(f"{name} must have at least one level, but is empty.")
    return [whole(level, name) for level in levels]


def _same_shape(member: NDArray[Any], shape: tuple[int, ...]) -> None:
    if member.shape != shape:
        raise ValueError(
            f"the learner's output must keep one shape, but was {shape} and then {member.shape}."
        )
