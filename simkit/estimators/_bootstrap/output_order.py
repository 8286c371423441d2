"""Detects a statistic whose elements change places from one resample to the next.

A group-by of polars or Arrow lists the groups as they first appear in the rows, and its result has
no labels by which to match them. The draws of one element would then mix several groups. Such a
statistic is recognised by shuffling the rows of a resample: it returns the same numbers in another
order.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from simkit._compiled.bootstrap.resampling import Rows
from simkit._spec.errors import StudyError
from simkit.estimators._bootstrap.statistics.functions import Function
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats

_SHUFFLES = 8
"""Each has an even chance or better to reorder groups of one size, and costs one call."""
_ROUNDING = 1e-4
_REAL_MOVE = 1e-2
"""Both are shares of the distance from the suspect resample's value to the estimate."""


def could_change_order(statistic: Statistic, sample_sizes: Sequence[int]) -> bool:
    """Whether a statistic is a user's function that may return one number for each group."""
    if not isinstance(statistic, Function) or statistic.vectorized:
        return False
    # A value for each row, such as a residual, rightly follows the order of the rows.
    return 1 < len(statistic.estimate[0]) < min(sample_sizes)


class OrderCheck:
    """Evaluates a statistic of one replicate, and keeps the resample most like a reordering."""

    def __init__(self, statistic: Statistic) -> None:
        self._statistic = statistic
        self._estimate = statistic.estimate.T
        self._largest_gain = 0.0
        self._suspect_rows: list[Rows] = []
        self._suspect_value = np.empty(0)

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        """Return the statistic's values on a batch of resamples."""
        evaluated = self._statistic.evaluate(rows, first)
        values = evaluated[0]
        # Sorting brings a value closer to the sorted estimate only if their elements rank
        # differently. Where none do, there is no suspect and the check makes no further calls.
        with np.errstate(all="ignore"):
            order = np.argsort(self._estimate[:, 0], kind="stable")
            ranked = values[order]
            estimate = self._estimate[order]
            as_returned = np.square(ranked - estimate).sum(axis=0)
            as_sorted = np.square(np.sort(ranked, axis=0) - estimate).sum(axis=0)
            gains = np.nan_to_num(as_returned - as_sorted)
        worst = gains.argmax()
        if gains[worst] > self._largest_gain:
            self._largest_gain = gains[worst]
            self._suspect_rows = [sample_rows[0, worst].copy() for sample_rows in rows]
            self._suspect_value = values[:, worst].copy()
        return evaluated

    def refuse_reordering(self, rng: np.random.Generator) -> None:
        """Raise if the order of the suspect's rows decides only the order of its elements."""
        if not self._suspect_rows:
            return
        # A statistic may draw from the caller's generator, whose later numbers must not change.
        state = rng.bit_generator.state
        try:
            reorders = self._shuffling_only_reorders()
        except Exception:  # A statistic of a time series need not work on shuffled rows.
            reorders = False
        finally:
            rng.bit_generator.state = state
        if reorders:
            raise StudyError(
                "the bootstrap's statistic returns the same numbers in another order when its rows "
                "are shuffled, as a group_by does, so each element would mix several groups. Fix "
                "the order: sort the groups by their key, as in "
                "data.group_by('g').agg(...).sort('g')."
            )

    def _shuffling_only_reorders(self) -> bool:
        value = self._suspect_value
        distance = np.abs(value - self._estimate[:, 0]).max()
        moved = False
        for rows in self._other_orders():
            shuffled = self._statistic.evaluate(rows)[0, :, 0]
            if not np.abs(np.sort(shuffled) - np.sort(value)).max() <= _ROUNDING * distance:
                return False  # These are other numbers: the statistic is random, or uses the order.
            if np.abs(shuffled - value).max() > _REAL_MOVE * distance:
                moved = True
        return moved

    def _other_orders(self) -> Iterator[list[Rows]]:
        """Yield the suspect's rows in the data's order and then shuffled, each as a batch of 1."""
        yield [np.sort(rows)[None, None] for rows in self._suspect_rows]
        shuffler = np.random.default_rng(0)
        for _ in range(_SHUFFLES):
            yield [shuffler.permutation(rows)[None, None] for rows in self._suspect_rows]
