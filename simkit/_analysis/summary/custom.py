"""Users' metrics: plain functions, called on each cell and on each of its half-samples."""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from simkit._analysis.summary.calling.arguments import (
    Levels,
    gaps_in,
    inputs_in,
    levels_in,
    place_of,
    require_room_for,
)
from simkit._analysis.summary.calling.gathering import Computed, Resampled, Sample, copy_cells, fill
from simkit._analysis.summary.calling.metric_call import MetricCall
from simkit._analysis.summary.calling.replicate_sets import sets_of_metric, without_gaps
from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.examining import Findings, Symptoms
from simkit._analysis.uncertainty.halves import HALVES, half_samples, size_factor
from simkit._spec.errors import StudyError
from simkit._spec.whole_floats import explain_whole_floats


@dataclass(frozen=True)
class Custom:
    """A user's metric, with what it is given."""

    name: str
    function: Callable[..., Any]
    inputs: dict[str, Array]
    """For each variable that it names, whether each cell has that."""
    factors: tuple[str, ...]
    levels: Levels
    is_elementwise: bool = field(default=False, kw_only=True)
    """As in `MetricCall`."""

    def compute(self, cells: Cells, where: Array) -> Computed:
        """Return the metric in some cells, and NaN in the others."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if any(cells.varies(name) for name in self.inputs.keys() - {"status"}):
                where = where & (cells.completed_count > 0)
            return self._compute(cells.for_metric_of(self.inputs), where)

    def recomputing(
        self, cells: Cells, where: Array, shape: tuple[int, ...]
    ) -> Callable[[Cells], Array]:
        """Return a function that gives just the metric, for these cells with other known values.

        `shape` is that of the metric in one cell. It is NaN where it refuses those values.
        """
        cells, chosen = cells.for_metric_of(self.inputs), np.flatnonzero(where)
        distinct, copy_of = cells.distinct(chosen, [*self.inputs, *self.factors])
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            samples = [sample for cell in distinct for sample in self._samples_in(cells, cell)]

        def recompute(altered: Cells) -> Array:
            value = np.full((cells.size, *shape), np.nan)
            altered = altered.for_metric_of(self.inputs)
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                for sample in samples:
                    found = self._call_on(altered, sample).or_nan(shape)
                    np.copyto(value[sample.cell, ...], found, where=sample.elements)
            value[chosen] = value[distinct[copy_of]]
            return value

        return recompute

    def _compute(self, cells: Cells, where: Array) -> Computed:
        """Compute the metric, its half-samples and its findings in the cells that `where` marks.

        Broadcast copies of a cell have the same inputs, so only one of them is computed.
        """
        is_random = any(map(cells.varies, self.inputs))
        if is_random:
            where = where & (cells.completed_count > 0)
        chosen = np.flatnonzero(where)
        distinct, copy_of = cells.distinct(chosen, [*self.inputs, *self.factors])
        samples = [sample for cell in distinct for sample in self._samples_in(cells, cell)]
        by_sample = [self._resample(cells, sample) for sample in samples]
        shape = self._common_shape(by_sample)
        value = np.full((cells.size, *shape), np.nan)
        halves = np.full((HALVES, *value.shape), np.nan)
        findings = Findings.none(value.shape)
        computed = Computed(
            self._dims_of(cells, shape), value, halves, findings, np.zeros(value.shape, int)
        )
        if not samples:
            return computed

        values = np.stack([one.value for one in by_sample])
        factor = size_factor(values, np.stack([one.doubled for one in by_sample]))
        if not all(sample.kept.all() for sample in samples):
            computed = computed._replace(lacking_in_halves=np.zeros(halves.shape))
        examined = [Findings.none(shape)] * len(samples)
        if is_random:
            examined = self._examine(cells, samples, by_sample, factor)
        for sample, resampled, found in zip(samples, by_sample, examined, strict=True):
            fill(
                computed, cells, sample, resampled._replace(halves=resampled.halves * factor), found
            )
        copy_cells(computed, chosen, distinct[copy_of])
        return computed

    def _samples_in(self, cells: Cells, cell: int) -> list[Sample]:
        """Return a cell's completed replicates, or several sets of them if some lack a term."""
        present = [name for name, available in self.inputs.items() if available[cell]]
        require_room_for(cells, cell, present)
        whole = Sample(cell, np.broadcast_to(True, cells.completed_count[cell]), np.array(True))
        lacking = gaps_in(cells, present, cell)
        if not lacking:
            return [whole]
        call = self._call_on(cells, whole)
        filled = replace(call, per_replicate=without_gaps(call.per_replicate, lacking))
        value = self._value_or_explain(filled, cells, cell)
        self._dims_of(cells, value.shape)
        return [Sample(cell, *found) for found in sets_of_metric(filled, value, lacking)]

    def _examine(
        self, cells: Cells, samples: list[Sample], by_sample: list[Resampled], factor: float
    ) -> list[Findings]:
        """Return the findings on each sample. `factor` is the metric's `size_factor`."""
        values = np.stack([one.value for one in by_sample])
        halves = np.stack([one.replicate_halves for one in by_sample], axis=1) * factor
        symptoms = Symptoms.of(values, halves)  # For all samples at once, which is much faster.
        return [
            self._call_on(cells, sample).examine(
                values[index, ...],
                symptoms.at(index),
                is_total=factor != 1,
                dependent=bool(cells.dependent[sample.cell]),
            )
            for index, sample in enumerate(samples)
        ]

    def _common_shape(self, by_cell: list[Resampled]) -> tuple[int, ...]:
        shapes = {cell.value.shape for cell in by_cell}
        if len(shapes) > 1:
            raise StudyError(
                f"Metric {self.name!r} must return one shape in every cell, but returned "
                f"{' and '.join(map(str, sorted(shapes)[:2]))}. It should reduce over replicates."
            )
        return shapes.pop() if shapes else ()

    def _call_on(self, cells: Cells, sample: Sample) -> MetricCall:
        """Gather the metric's arguments on one sample, so that it can be called many times."""
        levels = levels_in(cells, sample.cell, self.factors, self.levels)
        on_completed, fixed = inputs_in(cells, sample.cell, self.inputs)
        per_replicate = {name: values[sample.kept] for name, values in on_completed.items()}

        def function(arrays: dict[str, Array]) -> Array:
            return self._as_numbers(self.function(**arrays, **levels))

        return MetricCall(
            function, per_replicate, fixed, int(sample.kept.sum()), self.is_elementwise
        )

    def _resample(self, cells: Cells, sample: Sample) -> Resampled:
        """Compute the metric on one sample, and on the resamples from which its error comes."""
        cell, call = sample.cell, self._call_on(cells, sample)
        if sample.kept.all():
            value = self._value_or_explain(call, cells, cell)
        else:  # The replicates that are left may be too few for the metric.
            value = call.or_nan(sample.elements.shape)
        self._dims_of(cells, value.shape)  # A wrong shape is refused before 128 more calls.
        if not call.per_replicate or call.replicate_count < 2:
            stand_in = np.full(value.shape, np.nan) if call.per_replicate else value
            halves = np.broadcast_to(stand_in, (HALVES, *value.shape))
            return Resampled(value, stand_in, halves, halves)

        completed = np.flatnonzero(cells.completed_in(cell))[sample.kept]
        blocks = int(cells.blocks[cell])
        by_half = (HALVES, *value.shape)
        (doubled,) = call.on_each([np.tile(np.arange(call.replicate_count), 2)], (1, *value.shape))
        halves = call.on_each(half_samples(completed, blocks), by_half)
        if not blocks:
            return Resampled(value, doubled, halves, halves)
        replicate_halves = call.on_each(half_samples(completed), by_half)
        return Resampled(value, doubled, halves, replicate_halves)

    def _value_or_explain(self, call: MetricCall, cells: Cells, cell: int) -> Array:
        """Return the metric on all completed replicates, or raise an error that names the cell."""
        try:
            return call.on_replicates(np.arange(call.replicate_count))
        except StudyError:
            raise
        except Exception as error:
            place = place_of(cells, cell)
            message = f"Metric {self.name!r} raised {type(error).__name__}{place}: {error}"
            explanation = explain_whole_floats(
                error, levels_in(cells, cell, self.factors, self.levels)
            )
            raise StudyError(f"{message}\n{explanation}".rstrip()) from error

    def _as_numbers(self, result: object) -> Array:
        array = np.asarray(result)
        if array.dtype.kind not in "biuf":
            raise StudyError(
                f"Metric {self.name!r} must return a number or an array of numbers, but returned "
                f"{result!r:.60}."
            )
        return array.astype(float)

    def _dims_of(self, cells: Cells, shape: tuple[int, ...]) -> tuple[str, ...]:
        """Return the dimensions of an input that a result of this shape must be over."""
        if not shape:
            return ()
        sizes_of = {name: cells.inner_sizes(name) for name in self.inputs}
        outputs_first = sorted(self.inputs, key=cells.varies, reverse=True)
        for name in outputs_first:
            sizes = sizes_of[name]
            choices = itertools.combinations(sizes, len(shape))
            fits = [dims for dims in choices if tuple(sizes[dim] for dim in dims) == shape]
            if len(fits) == 1:
                return fits[0]
        arrays = {name: sizes for name, sizes in sizes_of.items() if sizes}
        expected = "a number"
        if arrays:
            expected += f" or an array with the dimensions in {arrays}"
        raise StudyError(
            f"Metric {self.name!r} must return {expected}, but returned shape {shape}. "
            "It should reduce over the replicates, which are the first axis."
        )
