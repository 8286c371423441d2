"""A user's function as a statistic."""

import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from simkit._compiled.bootstrap.resampling import Rows, Seeds, picked
from simkit._spec.binding import parameters_of
from simkit._spec.context import in_a_study
from simkit._spec.errors import StudyError
from simkit._spec.marks import marks_of
from simkit._spec.reading.frames import is_frame_or_series, is_labelled, match_labels, take_rows
from simkit.estimators._bootstrap.design.copies import with_distinct_copies
from simkit.estimators._bootstrap.samples import Chunk, Samples
from simkit.estimators._bootstrap.schemes import Scheme, in_order, resampled_columns
from simkit.estimators._bootstrap.statistics.jitted import CompiledLoop, is_jitted
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats, finite


def _is_column(part: Any) -> bool:
    """Whether a part of the data, with replicates first, is one number a row as kernels take it."""
    is_array = type(part) is np.ndarray
    return is_array and part.ndim == 2 and part.dtype == np.float64 and part.flags.carray


def _resamples(part: Any, rows: Rows, cluster_column: str | None) -> Iterable[Any]:
    """Return each replicate's resamples of one part of the data."""
    if _is_column(part):
        return picked(part, rows)
    if isinstance(part[0], np.ndarray):
        return (values.take(lines, axis=0) for values, lines in zip(part, rows, strict=True))
    [table], [lines] = part, rows  # Tables come one replicate at a time.
    if cluster_column is not None:
        return [with_distinct_copies(table, cluster_column, lines)]
    return [(take_rows(table, line) for line in lines)]


def _table_library(function: Any) -> str | None:
    """Return "pandas" or "polars" for a method of theirs, whose ``axis`` is not for resamples."""
    while isinstance(function, functools.partial):
        function = function.func
    library = str(getattr(function, "__module__", "")).partition(".")[0]
    return library if library in ("pandas", "polars") else None


def _as_table(part: Any, library: str) -> Any:
    if is_frame_or_series(part):
        return part
    return getattr(sys.modules[library], "Series" if part.ndim == 1 else "DataFrame")(part)


def _refuse_reordering(axes: Sequence[Any], first_axes: Sequence[Any]) -> None:
    """Refuse labels whose order depends on the data: a study would average unlike things."""
    for labels, first in zip(axes, first_axes, strict=True):
        if not labels[labels.isin(first)].equals(first[first.isin(labels)]):
            raise StudyError(
                f"the bootstrap's statistic has the labels {list(first)!r:.80} on the data, but "
                f"{list(labels)!r:.80} on a resample. Its outputs are stored by position, so the "
                "order must not depend on the data: end the statistic with .sort_index()."
            )


def _widened(part: Any) -> Any:
    # In single precision, rounding can exceed the differences between resamples.
    narrow = isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.itemsize < 8
    return part.astype(np.float64) if narrow else part


class Function(Statistic):
    """A function of one resample, or of a batch of them along a leading axis."""

    def __init__(
        self,
        function: Callable[..., Any],
        samples: Samples,
        vectorized: bool | None,
        role: str,
        *,
        order: Any = None,
        chunk: Chunk | None = None,
    ) -> None:
        if not callable(function):
            names = "a name or " if role == "statistic" else ""
            raise TypeError(f"{role} must be {names}a function, not {function!r}.")
        library = _table_library(function)
        if library and vectorized is None:
            vectorized = False
        has_axis = vectorized is not False and "axis" in parameters_of(function).names
        if vectorized is None:
            vectorized = has_axis or marks_of(function).batched
        self.function = functools.partial(function, axis=1) if has_axis else function
        self.vectorized = vectorized
        self.role = role
        self.train_test = samples.train_test
        self.cluster_columns = samples.cluster_columns or (None,) * len(samples.parts)
        if chunk is None:
            parts = [_widened(np.asarray(x) if vectorized else x) for x in samples.parts]
            if library and not vectorized:
                parts = [_as_table(x, library) for x in parts]
            self.parts: list[Any] = [x[None] if type(x) is np.ndarray else [x] for x in parts]
            """Each part of the data, by replicate."""
        else:
            self.parts = list(map(_widened, chunk))
        self.width = max(math.prod(x.shape[1:]) for x in samples.parts)
        self.order = order
        """The statistic's labels, if this function is its standard error."""
        self._loop: CompiledLoop | None = None
        values = self._on_all_rows(samples)
        self.shape = values.shape[2:]
        self.estimate = values.reshape(len(values), -1)
        if not vectorized and not self.train_test and is_jitted(function):
            self._loop = CompiledLoop.of(function, self.parts, self.shape)
        self.takes_batches = vectorized or self._loop is not None
        """Whether many resamples are evaluated without a call from Python for each."""

    def _on_all_rows(self, samples: Samples) -> Floats:
        """Evaluate on the data themselves, and explain the usual reasons why that fails."""
        try:
            values = self._values([in_order(n, len(self.parts[0])) for n in samples.sizes])
        except (AttributeError, IndexError) as error:
            if not (self.vectorized and any(map(is_frame_or_series, samples.parts))):
                raise
            raise TypeError(
                f"{self.role} was taken as vectorized, so it got arrays of many resamples, and "
                f"raised {type(error).__name__}: {error}. To give it one resample at a time, of "
                "the data's own type, pass vectorized=False."
            ) from error
        if not (values.size and np.isfinite(values).all()):
            for part, name in zip(self.parts, samples.names, strict=True):
                if np.asarray(part[0]).dtype.kind == "f":
                    finite(part[0], name)  # If the data hold a NaN, that is the better message.
            raise ValueError(f"{self.role} must be finite on x itself, but it is {values[0, 0]}.")
        return values

    def _call(self, *parts: Any) -> Any:
        if self.train_test:
            return self.function(self.train_test._replace(X=parts[0], y=parts[1]))
        return self.function(*parts)

    def _on_one_resample(self, *parts: Any) -> Any:
        value = self._call(*parts)
        if type(value) is np.float64:  # The usual result needs none of the steps below.
            return value
        if hasattr(value, "reindex"):
            value = self._aligned(value)
        return np.array(value)  # This is a copy, in case the function reuses its array.

    def _aligned(self, value: Any) -> Any:
        """Give a pandas result the estimate's labels, which a resample can reorder or lack."""
        if self.labels is None:  # This is the first call, which gives the estimate.
            if self.order is not None and is_labelled(value):
                value = match_labels(value, self.order, self.role, "the statistic")
            self.labels = value.axes
        if all(axis.equals(labels) for axis, labels in zip(value.axes, self.labels, strict=True)):
            return value
        if in_a_study.get() and self.role == "statistic":
            _refuse_reordering(value.axes, self.labels)
        return value.reindex(**dict(zip(("index", "columns"), self.labels, strict=False)))

    def _rows_by_part(self, rows: Sequence[Rows]) -> Sequence[Rows]:
        return [rows[0]] * len(self.parts) if len(rows) == 1 else rows  # Paired samples share them.

    def _values(self, rows: Sequence[Rows]) -> Floats:
        """Return the values by replicate and resample, from calls that are made in Python."""
        resamples = map(_resamples, self.parts, self._rows_by_part(rows), self.cluster_columns)
        return self._of_resamples(resamples, rows[0].shape[1])

    def _of_resamples(self, resamples: Iterable[Any], count: int) -> Floats:
        """Call the function on each replicate's `count` resamples of each part.

        Replicates never share a call, since a function may round a resample's value otherwise in
        a batch of another shape, or iterate until the whole batch has converged.
        """
        by_replicate = zip(*resamples, strict=True)
        return np.array([self._of_batch(batches, count) for batches in by_replicate])

    def _of_batch(self, batches: Sequence[Any], count: int) -> Floats:
        """Return the values on `count` resamples of one replicate, having checked their form."""
        if self.vectorized:
            returned = self._call(*batches)
        else:
            returned = list(map(self._on_one_resample, *batches))
        try:
            values: Floats = np.array(returned).astype(np.float64, casting="same_kind", copy=False)
        except (TypeError, ValueError):
            example = returned if self.vectorized else returned[0].tolist()
            raise TypeError(
                f"{self.role} must return a number, or an array of numbers of one shape. It "
                f"returned {example!r:.80}."
            ) from None
        if values.shape[:1] != (count,):
            raise ValueError(
                f"a vectorized {self.role} must return one value for each of the {count} "
                f"resamples along its first axis, not shape {values.shape}. If it takes one "
                "resample at a time, pass vectorized=False."
            )
        return values

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        if self._loop is not None:
            compiled = self._loop.evaluate(self._rows_by_part(rows))
            if compiled is not None:
                return compiled
        return self._by_component(self._values(rows))

    def draws(self, scheme: Scheme, counts: Sequence[int], seeds: Seeds) -> list[Floats]:
        if not (self.vectorized and scheme.name == "iid" and all(map(_is_column, self.parts))):
            return super().draws(scheme, counts, seeds)

        def evaluate(resamples: Sequence[Floats], first: int) -> Floats:
            return self._by_component(self._of_resamples(resamples, resamples[0].shape[1]))

        return resampled_columns(evaluate, scheme, counts, self.parts, seeds)

    def _by_component(self, values: Floats) -> Floats:
        if values.shape[2:] != self.shape:
            raise ValueError(
                f"{self.role} has shape {self.shape} on x, but {values.shape[2:]} on a resample."
            )
        return values.reshape(*values.shape[:2], -1).swapaxes(1, 2)
