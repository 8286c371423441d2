"""Calls one expression of the replicates on altered replicates, and on subsets of them."""

import math
from collections.abc import Mapping

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import Expression, agree, call, values_like
from simkit._analysis.expressions.layout import WAYS
from simkit._analysis.expressions.marking import largest_finite, wild_values
from simkit._analysis.expressions.probes import InCells, Probe, WithReplicates
from simkit._analysis.expressions.regions import Region
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.summary.calling.replicate_sets import ReplicateSet, sets_by_use
from simkit._analysis.summary.shifting import Shifts
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._spec.outputs.text_outputs import categories_of
from simkit._spec.record import Status

_SIDE_BY_SIDE = "_each_replicate"


class ReplicateCalls:
    """An expression whose `result` on the real replicates of a region is known.

    Masks of cells that it is given are over the whole study.

    Attributes
    ----------
    data
        The replicates, less the variables that the expression does without. Those would only be
        copied, many times over.
    outputs
        The variables of `data` that have a value for each cell and replicate.
    """

    def __init__(self, expression: Expression, variants: Variants, region: Region) -> None:
        self.expression = expression
        self.cells = cells = region.cells
        self._variants = variants
        self._numbers = region.numbers
        self._completed = cells.counted("completed", np.arange(cells.size))
        self.result = region.result
        self.data = cells.replicates
        layout = (*cells.dims, "replicate")
        outputs = [
            str(name)
            for name, variable in self.data.data_vars.items()
            if name != "status" and variable.dims[: len(layout)] == layout
        ]
        for name in [*outputs, "status"]:
            without = self.data.drop_vars(name)
            if "replicate" in without.dims and self._is_unchanged_on(without):
                self.data = without
        self.outputs = [name for name in outputs if name in self.data]

    def _evaluate(self, data: xr.Dataset) -> Array:
        return values_like(self.result, self.expression, data)

    def _is_unchanged_on(self, data: xr.Dataset) -> bool:
        return bool(agree(self._evaluate(data), self.result.values).all())

    def on_replicates(self, positions: Array) -> Array:
        """Return the expression on some replicates."""
        if not len(positions):
            return np.full(self.result.shape, np.nan)
        return self._evaluate(self.data.isel(replicate=positions))

    def with_shifts(self, shifts: Shifts, positions: Array) -> Array:
        """Return the expression on some replicates, for each shift of the simulated values."""
        by_shift = np.full((shifts.size, *self.result.shape), np.nan)
        if shifts.size and len(positions):
            data = self.data.isel(replicate=positions)
            for shift, known in enumerate(shifts.applied_to(data)):
                by_shift[shift] = self._evaluate(data.assign(known))
        return by_shift

    def probed(self, probe: Probe, in_cells: Array) -> Array:
        """Return the expression with wild outputs in a probe's elements, in each of three ways."""
        chosen = {}
        for name in self.outputs:
            lacking = self._lacking(name)
            chosen[name] = with_trailing_axes(in_cells[self._numbers], lacking.ndim)
            completed = with_trailing_axes(self._completed, lacking.ndim)
            if probe is InCells.UNDEFINED:
                chosen[name] = chosen[name] & self._is_null(name) & completed & ~lacking
            elif probe is InCells.DEPENDENT:
                dependent = self.cells.for_variables([name]).dependent
                chosen[name] = chosen[name] & with_trailing_axes(dependent, lacking.ndim)
            elif probe is InCells.LACKING:
                chosen[name] = chosen[name] & lacking.any(axis=1, keepdims=True)
            elif isinstance(probe, WithReplicates):
                counts = (completed & ~lacking).sum(axis=1, keepdims=True)
                chosen[name] = chosen[name] & probe.holds(counts)
        return self._with_wild_outputs(chosen)

    def _output(self, name: str) -> Array:
        """Return an output by cell, replicate and its own dimensions."""
        return self.cells.flat(self.cells.replicates.variables[name])

    def _lacking(self, name: str) -> Array:
        """Return `Cells.lacking` by cell, replicate and an output's own dimensions."""
        shape, lacking = self._output(name).shape, self.cells.lacking(name)
        return np.broadcast_to(False, shape) if lacking is None else lacking.values.reshape(shape)

    def _is_null(self, name: str) -> Array:
        numbers = self.cells.numbers(name).values.reshape(self._output(name).shape)
        return np.asarray(numbers < 0 if self.cells.is_text(name) else np.isnan(numbers))

    def _with_wild_outputs(self, chosen: Mapping[str, Array]) -> Array:
        """Return the expression with wild values in the chosen entries of some outputs."""
        by_way: list[dict[str, xr.Variable]] = [{} for _ in range(WAYS)]
        for name, entries in chosen.items():
            variable, values = self.data.variables[name], self._output(name)
            completed = with_trailing_axes(self._completed, values.ndim)
            # An output that a working estimator never returns stays absent.
            returned = ~self._is_null(name).all(axis=1, keepdims=True)
            returned |= ~completed.any(axis=1, keepdims=True)
            for variables, wild in zip(by_way, self._wild(name), strict=True):
                replaced = np.where(entries & returned, wild, values)
                variables[name] = variable.copy(data=replaced.reshape(variable.shape))
        return np.stack([self._evaluate(self.data.assign(variables)) for variables in by_way])

    def _wild(self, name: str) -> list[Array]:
        """Return an output's three kinds of wild value, ready to broadcast against it.

        Text has no large values. It becomes each category in turn, a text that only copies of a
        cell share, and the first category throughout.
        """
        cells, values = self.cells, self._output(name)
        numbers = self._variants.cell_numbers(name)[self._numbers]
        if not cells.is_text(name):
            by_way = wild_values(name, numbers, values.shape[2:], largest_finite(values))
            return [wild[:, None] for wild in by_way]
        categories = np.array(categories_of(self.data.variables[name]), dtype=object)
        in_turn = np.resize(categories, (1, values.shape[1]))
        made_up = np.array([f"\0{number}" for number in numbers], dtype=object)
        return [
            with_trailing_axes(text, values.ndim) for text in (in_turn, made_up, categories[:1])
        ]

    def uses(self, in_cells: Array) -> Array:
        """Return which elements of the result use any of some cells."""
        return self._is_moved(self.probed(InCells.ANY, in_cells))

    def _is_moved(self, by_way: Array) -> Array:
        return np.asarray(~agree(by_way, self.result.values).all(axis=0))

    def replicates_by_element(self) -> list[ReplicateSet]:
        """Return the replicates that each element of the result should use.

        ``a > b`` is False where a replicate is missing or lacks a term, so its mean would be too
        low. If gaps affect the expression like that, an element uses the replicates that have all
        that it uses.
        """
        cells = self.cells
        everything = [ReplicateSet(np.ones(cells.length, bool), np.ones(self.result.shape, bool))]
        # An expression that reads the status is taken to handle the failures itself.
        unfinished = ~self._completed & cells.wanted[:, None] & ("status" not in self.data)
        with_lacking = [name for name in self.outputs if cells.lacking(name) is not None]
        if not self.outputs or not (unfinished.any() or with_lacking) or self._ignores_gaps():
            return everything

        gaps = {}
        for name in self.outputs:
            if name in with_lacking:
                by_element = np.moveaxis(self._lacking(name), 1, -1)
                gaps[name] = by_element | np.expand_dims(
                    unfinished, tuple(range(1, by_element.ndim - 1))
                )
            else:
                gaps[name] = unfinished
        rows = [flags.reshape(-1, cells.length) for flags in gaps.values()]
        starts = np.cumsum([len(of_output) for of_output in rows])[:-1]

        def uses(inputs: Array) -> Array:
            chosen = {}
            for name, flags in zip(gaps, np.split(inputs, starts), strict=True):
                by_cell = flags.reshape(gaps[name].shape[:-1])[:, None]
                chosen[name] = with_trailing_axes(by_cell, self._output(name).ndim)
            return self._is_moved(self._with_wild_outputs(chosen))

        return sets_by_use(np.vstack(rows), uses)

    def _ignores_gaps(self) -> bool:
        """Return whether the result stays the same when as many absent replicates are added."""
        doubled = np.arange(2 * self.data.sizes["replicate"])
        padded = self.data.reindex(replicate=doubled, fill_value={"status": int(Status.ABSENT)})
        # Zero stays zero however it is diluted, so it is no evidence.
        telling = np.isfinite(self.result.values) & (self.result.values != 0)
        return bool(telling.any()) and self._is_unchanged_on(padded)

    def as_statistic(self, positions: Array, value: Array) -> Statistic:
        """Return the expression on some replicates, where it has `value`, ready to be examined."""
        data = self.data.isel(replicate=positions)
        reordered: dict[str, xr.Variable] = {}
        inputs = {}
        for name in map(str, data.data_vars):
            variable = data.variables[name]
            if name != "status" and "replicate" in variable.dims and not self.cells.is_text(name):
                cell_dims = [dim for dim in self.cells.dims if dim in variable.dims]
                cell_count = math.prod(variable.sizes[dim] for dim in cell_dims)
                reordered[name] = variable.transpose("replicate", *cell_dims, ...)
                inputs[name] = reordered[name].values.reshape(len(positions), cell_count, -1)

        def with_altered_inputs(altered: dict[str, Array]) -> Array:
            replaced = {}
            for name, like in reordered.items():
                variable = like.copy(data=altered[name].reshape(like.shape))
                replaced[name] = variable.transpose(*data.variables[name].dims)
            return self._evaluate(data.assign(replaced))

        def on_replicates(chosen: Array) -> Array:
            return self.on_replicates(positions[chosen])

        return Statistic(
            value,
            len(positions),
            inputs,
            on_replicates,
            with_altered_inputs,
            terms_of(self.expression, data, self.result),
        )


def terms_of(expression: Expression, data: xr.Dataset, result: xr.DataArray) -> Array | None:
    """Return an expression on each replicate alone, if one call can give them all.

    The replicates are laid side by side along a new dimension, each as a run of just one.
    """
    side_by_side = data.drop_vars("replicate").rename_dims(replicate=_SIDE_BY_SIDE)
    for name, variable in side_by_side.data_vars.items():
        if _SIDE_BY_SIDE in variable.dims:
            side_by_side[name] = variable.expand_dims("replicate")
    try:
        by_replicate = call(expression, side_by_side)
        terms = by_replicate.transpose(_SIDE_BY_SIDE, *result.dims).values.astype(float)
    except Exception:  # The expression may work on bare arrays, which have no such dimension.
        return None
    if not len(terms) or terms.shape[1:] != result.shape:
        return None
    last_alone = values_like(result, expression, data.isel(replicate=[-1]))
    return terms if agree(terms[-1], last_alone).all() else None
