"""The statistics that have names, with their compiled paths and closed forms."""

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simkit._compiled.bootstrap import statistics as compiled
from simkit._compiled.bootstrap.resampling import Rows, resampled_means
from simkit._spec.reading.frames import column_names, match_columns
from simkit.estimators._bootstrap.ranks import position, rank_law
from simkit.estimators._bootstrap.samples import Samples
from simkit.estimators._bootstrap.schemes import Scheme
from simkit.estimators._bootstrap.statistic import Statistic
from simkit.estimators._checks import Floats, finite, one_of, whole

QUANTILES = {"median": 0.5, "min": 0.0, "max": 1.0}
NAMES = ("mean", "variance", "var", "sd", "std", "quantile", *QUANTILES)


def _errors_of_means(values: Floats, rows: Rows, *, of_squares: bool) -> Floats:
    size: int = rows.shape[1]
    return np.sqrt(compiled.row_deviations(values, rows, of_squares)[None] / (size * (size - 1)))


class Mean(Statistic):
    """The mean of one column."""

    def __init__(self, values: Floats, stream: int) -> None:
        self.values = values
        self.stream = stream
        mean, self.constant = compiled.mean_and_constancy(values)
        self.estimate = [mean]

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        if self.constant:  # A sum of equal values could round, and give the draws a spread.
            return np.full((1, len(rows[0])), self.values[0])
        lines = rows[self.stream]
        return compiled.row_totals(self.values, lines)[None] / int(lines.shape[1])

    def shortcut(self, scheme: Scheme, count: int, seed: int) -> Floats | None:
        if scheme.name != "iid" or self.constant:
            return None
        size = scheme.drawn[self.stream]
        return resampled_means(self.values, size, count, seed, self.stream)[None]

    def left_out(self) -> list[Floats]:
        return [(self.values * (-1 / (len(self.values) - 1)))[None]]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        return _errors_of_means(self.values, rows[self.stream], of_squares=False)


class Spread(Statistic):
    """The variance of one column, or its root."""

    def __init__(self, values: Floats, stream: int, ddof: int, root: bool) -> None:
        self.values = values
        self.stream = stream
        self.ddof = ddof
        self.root = root
        all_rows = np.arange(len(values))[None]
        sums_of_squares = compiled.row_deviations(values, all_rows, False)
        self.estimate = [self._of(sums_of_squares, len(values)).item()]

    def _of(self, sums_of_squares: Floats, size: int) -> Floats:
        variances = sums_of_squares[None] / max(size - self.ddof, 1)
        return np.sqrt(variances) if self.root else variances

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        lines = rows[self.stream]
        return self._of(compiled.row_deviations(self.values, lines, False), lines.shape[1])

    def left_out(self) -> list[Floats]:
        n = len(self.values)
        squares = (self.values - self.values.mean()) ** 2
        return [self._of(np.maximum(squares.sum() - squares * (n / (n - 1)), 0), n - 1)]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        size = rows[self.stream].shape[1]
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
        self.estimate = [float(self._of(self.ordered))]

    def _of(self, ordered: Floats) -> Any:
        rank, fraction = position(len(ordered), self.probability)
        low = ordered[rank]
        return low + fraction * (ordered[rank + 1] - low) if fraction else low

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        picked = self.values.take(rows[self.stream])
        picked.sort()
        return np.array([self._of(picked.T)])

    def shortcut(self, scheme: Scheme, count: int, seed: int) -> Floats | None:
        if scheme.name != "iid":
            return None
        law = rank_law(len(self.values), scheme.drawn[self.stream], self.probability)
        return compiled.resampled_quantiles(self.ordered, count, seed, self.stream, *law)[None]

    def left_out(self) -> list[Floats]:
        place = position(len(self.values) - 1, self.probability)
        return [compiled.quantiles_without_each(self.values, self.ordered, *place)[None]]


class Columns(Statistic):
    """A statistic of each column of one sample, less that of a second sample if there is one."""

    def __init__(self, samples: list[list[Statistic]], shape: tuple[int, ...], paired: bool):
        self.samples = samples
        self.shape = shape
        self.paired = paired
        self.shortcut_has_rows = samples[0][0].shortcut_has_rows
        self.estimate = _difference(self._by_sample(lambda column: column.estimate)).tolist()

    def _by_sample(self, compute: Callable[[Any], Any]) -> list[Floats]:
        """Return each sample's results, joined over its columns, or [] if any column has none."""
        by_sample = [[compute(column) for column in columns] for columns in self.samples]
        if any(values is None for columns in by_sample for values in columns):
            return []
        return [np.concatenate(columns) for columns in by_sample]

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        return _difference(self._by_sample(lambda column: column.evaluate(rows)))

    def shortcut(self, scheme: Scheme, count: int, seed: int) -> Floats | None:
        if not self.shortcut_has_rows and (self.paired or len(self.estimate) > 1):
            return None  # That shortcut draws no rows, so it could not keep columns together.
        draws = self._by_sample(lambda column: column.shortcut(scheme, count, seed))
        return _difference(draws) if draws else None

    def left_out(self) -> list[Floats]:
        by_sample = self._by_sample(lambda column: column.left_out()[0])
        if self.paired or len(by_sample) == 1:
            return [_difference(by_sample)]
        first, second = by_sample
        return [first, -second]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats | None:
        errors = [] if self.paired else self._by_sample(lambda column: column.errors(rows))
        return np.hypot.reduce(errors) if errors else None


def _difference(values: list[Floats]) -> Floats:
    return values[0] - values[1] if len(values) > 1 else values[0]


def _class_and_options(
    name: str, quantile_level: Any, ddof: Any
) -> tuple[Callable[..., Statistic], tuple[Any, ...]]:
    """Return the class for one column, and its arguments after the values and their stream."""
    if name == "mean":
        return Mean, ()
    if name in QUANTILES:
        return Quantile, (QUANTILES[name],)
    if name == "quantile":
        if not (isinstance(quantile_level, numbers.Real) and 0 <= float(quantile_level) <= 1):
            raise ValueError(f"quantile_level must be a number in [0, 1], not {quantile_level!r}.")
        return Quantile, (float(quantile_level),)
    one_of(name, NAMES, "statistic")
    return Spread, (whole(ddof, "ddof", 0, 1), name in ("sd", "std"))


def named(name: str, samples: Samples, quantile_level: Any, ddof: Any) -> Statistic:
    """Bind a named statistic to the data."""
    kind, options = _class_and_options(name, quantile_level, ddof)
    # A single column is the usual case, and is spared the cost of `Columns`.
    if len(samples.parts) == 1 and len(samples.parts[0].shape) == 1:
        x = samples.parts[0]
        ready = type(x) is np.ndarray and x.dtype == np.float64 and x.flags.c_contiguous
        if not (ready and compiled.all_finite(x)):
            x = finite(x, samples.names[0])
        return kind(x, 0, *options)
    if samples.train_test or len(samples.parts) > 2:
        held = "an sk.TrainTest" if samples.train_test else f"{len(samples.parts)} samples"
        raise ValueError(f"statistic must be a function when x is {held}, not {name!r}.")
    features = column_names(samples.parts[0])
    parts = [
        finite(match_columns(part, features, title, samples.names[0]), title)
        for part, title in zip(samples.parts, samples.names, strict=True)
    ]
    if parts[0].shape[1:] != parts[-1].shape[1:]:
        raise ValueError(
            f"the samples in x must have the same columns, not {parts[0].shape} and "
            f"{parts[1].shape}."
        )
    paired = len(parts) > len(samples.sizes)
    if name == "mean" and paired:  # A difference of paired means is the mean of the differences.
        parts = [_difference(parts)]
        paired = False
    columns = []
    for index, part in enumerate(parts):
        stream = 0 if paired else index
        by_column = part.reshape(len(part), -1).T
        columns.append([kind(values.copy(), stream, *options) for values in by_column])
    statistic = Columns(columns, parts[0].shape[1:], paired)
    statistic.labels = None if features is None else [features]
    return statistic
