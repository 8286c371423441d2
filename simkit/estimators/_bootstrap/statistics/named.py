"""The statistics that have names, with their compiled paths and closed forms."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simkit._compiled.bootstrap import statistics as compiled
from simkit._compiled.bootstrap.resampling import Rows, Seeds, picked
from simkit._compiled.bootstrap.shortcuts import (
    resampled_means,
    resampled_quantiles,
    resampled_squares,
)
from simkit.estimators._bootstrap.schemes import Scheme, in_order
from simkit.estimators._bootstrap.statistics.ranks import position, rank_law
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats


def _errors_of_means(values: Floats, rows: Rows, *, of_squares: bool) -> Floats:
    size: int = rows.shape[2]
    return np.sqrt(compiled.row_deviations(values, rows, of_squares)[:, None] / (size * (size - 1)))


class Mean(Statistic):
    """The mean of one column, whose `values` have a line for each replicate."""

    def __init__(self, values: Floats, stream: int) -> None:
        self.values = values
        self.stream = stream
        self.estimate, self.constant, self.any_constant = compiled.means_and_constancy(values)

    def _as_draws(self, means: Floats) -> Floats:
        if self.any_constant:  # A sum of equal values could round, and give the draws a spread.
            means[self.constant] = self.estimate[self.constant]
        return means[:, None]

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        lines = rows[self.stream]
        return self._as_draws(compiled.row_totals(self.values, lines) / int(lines.shape[2]))

    def shortcut(self, scheme: Scheme, count: int, seeds: Seeds) -> Floats | None:
        if scheme.name != "iid":
            return None
        size = scheme.drawn[self.stream]
        return self._as_draws(resampled_means(self.values, size, count, seeds, self.stream))

    def left_out(self) -> list[Floats]:
        return [(self.values * (-1 / (self.values.shape[1] - 1)))[:, None]]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        return _errors_of_means(self.values, rows[self.stream], of_squares=False)


class Spread(Statistic):
    """The variance of one column, or its root."""

    shortcut_needs_check = True

    def __init__(self, values: Floats, stream: int, ddof: int, root: bool) -> None:
        self.values = values
        self.stream = stream
        self.ddof = ddof
        self.root = root
        replicates, n = values.shape
        sums_of_squares = compiled.row_deviations(values, in_order(n, replicates), False)
        self.estimate = self._of(sums_of_squares, n)[:, 0]

    def _of(self, sums_of_squares: Floats, size: int) -> Floats:
        variances = sums_of_squares[:, None] / max(size - self.ddof, 1)
        return np.sqrt(variances) if self.root else variances

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        lines = rows[self.stream]
        return self._of(compiled.row_deviations(self.values, lines, False), lines.shape[2])

    def shortcut(self, scheme: Scheme, count: int, seeds: Seeds) -> Floats | None:
        if scheme.name != "iid":
            return None
        size = scheme.drawn[self.stream]
        return self._of(resampled_squares(self.values, size, count, seeds, self.stream), size)

    def left_out(self) -> list[Floats]:
        n = self.values.shape[1]
        squares = (self.values - self.values.sum(axis=1, keepdims=True) / n) ** 2
        of_the_rest = squares.sum(axis=1, keepdims=True) - squares * (n / (n - 1))
        return [self._of(np.maximum(of_the_rest, 0), n - 1)]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        size = rows[self.stream].shape[2]
        errors = _errors_of_means(self.values, rows[self.stream], of_squares=True)
        errors *= size / (size - self.ddof)
        if self.root:  # The delta method.
            np.divide(errors, 2 * self.evaluate(rows), out=errors, where=errors > 0)
        return errors


class Quantile(Statistic):
    """A quantile of one column, as `numpy.quantile` defines it."""

    shortcut_has_rows = False

    def __init__(self, values: Floats, stream: int, probability: float) -> None:
        self.values = values
        self.stream = stream
        self.probability = probability
        self.ordered = values.copy()
        self.ordered.sort()
        self.estimate = self._of(self.ordered)

    def _of(self, ordered: Floats) -> Floats:
        """Return the quantile along the last axis, with a new axis for the one component."""
        rank, fraction = position(ordered.shape[-1], self.probability)
        low = ordered[:, None, ..., rank]
        return low + fraction * (ordered[:, None, ..., rank + 1] - low) if fraction else low.copy()

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        resamples = picked(self.values, rows[self.stream])
        resamples.sort()
        return self._of(resamples)

    def shortcut(self, scheme: Scheme, count: int, seeds: Seeds) -> Floats | None:
        if scheme.name != "iid":
            return None
        law = rank_law(self.values.shape[1], scheme.drawn[self.stream], self.probability)
        return resampled_quantiles(self.ordered, count, seeds, self.stream, *law)[:, None]

    def left_out(self) -> list[Floats]:
        place = position(self.values.shape[1] - 1, self.probability)
        return [compiled.quantiles_without_each(self.values, self.ordered, *place)[:, None]]


class Columns(Statistic):
    """A statistic of each column of one sample, less that of a second sample if there is one."""

    def __init__(self, samples: list[list[Statistic]], shape: tuple[int, ...], paired: bool):
        self.samples = samples
        self.shape = shape
        self.paired = paired
        self.shortcut_has_rows = samples[0][0].shortcut_has_rows
        self.shortcut_needs_check = samples[0][0].shortcut_needs_check
        self.estimate = difference(self._by_sample(lambda column: column.estimate))
        # Stored results have no shortcut beside a constant column, and so sum in another order.
        means = [column for columns in samples for column in columns if isinstance(column, Mean)]
        if any(mean.any_constant for mean in means):
            self.needs_own_call = np.any([mean.constant for mean in means], axis=0)

    def _by_sample(self, compute: Callable[[Any], Any]) -> list[Floats]:
        """Return each sample's results, joined over its columns, or [] if they have none."""
        by_sample = []
        for columns in self.samples:
            results = list(map(compute, columns))
            if results[0] is None:  # The columns are all of one kind.
                return []
            by_sample.append(np.concatenate(results, axis=1) if results[1:] else results[0])
        return by_sample

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        return difference(self._by_sample(lambda column: column.evaluate(rows)))

    def shortcut(self, scheme: Scheme, count: int, seeds: Seeds) -> Floats | None:
        if not self.shortcut_has_rows and (self.paired or self.estimate.shape[1] > 1):
            return None  # That shortcut draws no rows, so it could not keep columns together.
        if self.needs_own_call is not None and self.needs_own_call.all():
            return None
        draws = self._by_sample(lambda column: column.shortcut(scheme, count, seeds))
        return difference(draws) if draws else None

    def left_out(self) -> list[Floats]:
        by_sample = self._by_sample(lambda column: column.left_out()[0])
        if self.paired or len(by_sample) == 1:
            return [difference(by_sample)]
        first, second = by_sample
        return [first, -second]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats | None:
        errors = [] if self.paired else self._by_sample(lambda column: column.errors(rows))
        return np.hypot.reduce(errors) if errors else None


def difference(values: list[Floats]) -> Floats:
    """Return the first sample's values, less those of the second if there is one."""
    return values[0] - values[1] if len(values) > 1 else values[0]
