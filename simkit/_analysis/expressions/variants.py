"""The variants of a summary on which an expression is evaluated, to learn what it depends on.

An expression is a black box: its code is never read. All that is known of it comes from its value
on variants of the summary, in which some numbers are replaced by marked ones. Take::

    lambda s: s.mse.sel(estimator="a") - s.mse.sel(estimator="b")

in a study in which a third estimator, c, had failures:

    ========================  ======  ======  ======  ==========
    variant                   mse a   mse b   mse c   expression
    ========================  ======  ======  ======  ==========
    the summary itself        1.00    1.20    3.00    -0.20
    a half-sample, of 128     1.04    1.22    2.90    -0.18
    the probe InCells.ANY     512     731     655     -219
    the probe InCells.FAILED  1.00    1.20    655     -0.20
    ========================  ======  ======  ======  ==========

The half-samples give its error. The first probe changes it, so it is random. The second does not,
so the failures of c do not bear on it. Other variants show how far unseen events, jumps and heavy
tails could move it, and whether it is a linear function of a single element.

`probes` lists the probes, `layout` names all the variants, and `marking` makes their values. This
module puts them into a Dataset with one more dimension, `VARIANT`, so that one call of the
expression serves them all. `reading` draws the conclusions.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import xarray as xr

from simkit._analysis.expressions import marking
from simkit._analysis.expressions.layout import ByVariant, Layout
from simkit._analysis.expressions.probes import (
    InCells,
    OfKind,
    Probe,
    WithReplicates,
    largest_count,
    probes_for,
)
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.ownership import first_copies
from simkit._analysis.summary.sampling import Sampled, Sampling
from simkit._analysis.summary.shifting import Shifts
from simkit._analysis.summary.stored_summary import CellFact, MetricFact, Summary
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.traits import Trait, has

VARIANT = "_variant"
"""The name of the dimension along which the variants of a summary lie."""
_SHARE_TAIL_ERRORS = 300
"""The heavy tail of outputs within [0, 1] is allowed `STEP_EVENTS` unseen replicates of size 1, and
at least this many MCSEs, in case the outputs are small only because of their units."""


class Variants:
    """Builds the variants for one summary when they are first needed, and keeps them.

    There are limit and tail variants only if the summary calls for them, or `with_limits` is set.

    Attributes
    ----------
    random_variables
        The variables of the summary that depend on the replicates. Only they differ between
        variants, apart from those that depend on a simulated value.
    """

    def __init__(
        self,
        summary: Summary,
        replicates: xr.Dataset,
        series: xr.DataArray,
        *,
        with_limits: bool = False,
    ) -> None:
        self.summary = summary
        self.cells = Cells(replicates, series, dependent=summary.by_cell(CellFact.DEPENDENT) > 0)
        self.sampling = Sampling(summary, self.cells)
        self.random_variables = [*summary.standard, *summary.halves, *summary.counts]
        # Derived quantities are stored by variant, so they need the one layout that serves all.
        with_limits = with_limits or bool(summary.derived)
        self.with_limits = with_limits or summary.any_metric_has(Trait.HEAVY_TAIL | Trait.COARSE)
        self._moves = summary.metric_facts(MetricFact.MOVES)
        self._variables: dict[str, xr.Variable] = {}
        self._cell_numbers: dict[str, Array] = {}
        self._stacks: dict[tuple[str, ...], xr.Dataset] = {}
        self._singles: dict[tuple[tuple[str, ...], int], xr.Dataset] = {}

    @cached_property
    def for_replicates(self) -> "Variants":
        """These variants, with room for the limits that an expression of the replicates has."""
        if self.with_limits:
            return self
        return Variants(self.summary, self.cells.replicates, self.cells.series, with_limits=True)

    @cached_property
    def probes(self) -> dict[Probe, Array]:
        """The cells of each probe."""
        return probes_for(self.summary, self.cells, with_limits=self.with_limits)

    @cached_property
    def largest_count(self) -> int:
        """The replicate count of an expression that no `WithReplicates` probe changes."""
        return largest_count(self.summary, self.cells)

    @cached_property
    def shifts(self) -> Shifts:
        """Those of the simulated values."""
        return Shifts(self.summary.repeats())

    @cached_property
    def places(self) -> Array:
        """The place of each cell in its family. They are all 0 without common random numbers."""
        return self.summary.by_cell(CellFact.PLACE_IN_FAMILY).astype(int)

    @cached_property
    def layout(self) -> Layout:
        """The order of the variants."""
        patterns = marking.pattern_count(self._element_count(self.random_variables))
        with_unpaired = bool(self.places.any())
        return Layout(
            patterns, self.with_limits, self.shifts.size, tuple(self.probes), with_unpaired
        )

    def summary_in_all_variants(self, names: Iterable[str]) -> xr.Dataset:
        """Return the summary with all the variants of the random variables in `names`."""
        key = tuple(names)
        if key not in self._stacks:
            variables = {name: self._variable(name) for name in key}
            for name in self._moves.keys() - self.random_variables:
                variables[name] = self._only_shifted(name)
            variables |= self.summary.derived_by_variant()
            stack = self.summary.values.copy(deep=True).assign(variables)
            for variable in stack.data_vars.variables.values():
                variable.values.flags.writeable = False  # It is too large to copy for each call.
            self._stacks[key] = stack
        return self._stacks[key]

    def add_derived(self, name: str, by_variant: xr.Variable | None) -> None:
        """Let expressions use a quantity that has joined the summary: see `Summary.derived`."""
        self.summary.derived[name] = by_variant
        self._stacks.clear()
        self._singles.clear()

    def summary_in_variant(self, names: Iterable[str], variant: int) -> xr.Dataset:
        """Return one variant of `summary_in_all_variants`."""
        names = tuple(names)
        if (names, variant) not in self._singles:
            self._singles[names, variant] = self.summary_in_all_variants(names).isel(
                {VARIANT: variant}
            )
        return self._singles[names, variant]

    def metrics_built_so_far(self) -> dict[str, ByVariant]:
        """Return the variants of each metric that has been needed, with its elements flattened."""
        return {
            name: self.layout.split(
                np.moveaxis(variable.values, -1, 0).reshape(self.layout.size, -1)
            )
            for name, variable in self._variables.items()
            if name not in self.summary.counts
        }

    def _variable(self, name: str) -> xr.Variable:
        if name not in self._variables:
            inner = map(str, self.summary.values.variables[name].dims[len(self.cells.dims) :])
            variable = self.cells.variable(self._stacked(name), inner, leading=(VARIANT,))
            # Variants come last, so that positional indexing means what it does on the summary.
            self._variables[name] = variable.transpose(..., VARIANT)
        return self._variables[name]

    def _only_shifted(self, name: str) -> xr.Variable:
        """Build the variants of a variable that uses a simulated value, and no replicates."""
        variable = self.summary.values.variables[name]
        stacked = self.layout.unmoved(variable.values)
        self.layout.split(stacked).shifted[...] += self._moves[name].values
        return xr.Variable((VARIANT, *variable.dims), stacked).transpose(..., VARIANT)

    def _stacked(self, name: str) -> Array:
        """Build all the variants of one variable, by variant, cell and its inner dimensions."""
        sampled, traits = self.sampling.sampled(name), self.sampling.traits(name)
        value = sampled.value
        stacked = self.layout.unmoved(value)
        by_variant = self.layout.split(stacked)
        by_variant.halves[...] = sampled.halves
        by_variant.uncorrected[...] = sampled.uncorrected
        if name in self._moves:
            by_variant.shifted[...] += self._moves[name].values.reshape(by_variant.shifted.shape)
        if self.layout.with_unpaired:
            marking.fill_unpaired(by_variant, self.places)

        taking_part = marking.patterns(self._codes(name, value.shape), self.layout.patterns)
        marking.fill_steps(by_variant, sampled.step, taking_part)
        if self.with_limits and (limits := self.summary.limits(name, value.shape)) is not None:
            marking.fill_limits(by_variant, traits, limits, taking_part)
        if has(traits, Trait.HEAVY_TAIL).any():
            mcse = self.sampling.mcse(name)
            marking.fill_tails(by_variant, traits, mcse, taking_part, self._tail_length(name))

        largest = marking.largest_finite(value)
        wild = marking.wild_values(name, self.cell_numbers(name), value.shape[1:], largest)
        for probe, elements in self._probed_elements(name, sampled).items():
            by_variant.probed[probe][...] = np.where(elements, wild, value)
        count = self.sampling.replicates_behind(name)
        by_variant.nudges[...] = marking.nudged(value, sampled.halves, count, wild)
        by_variant.identifying[...] = marking.identifying_values(name, value, largest)
        return stacked

    def cell_numbers(self, name: str) -> Array:
        """Number the cells so that only those that are copies in one variable share a number."""
        if name not in self._cell_numbers:
            wanted = self.cells.labelled(self.cells.wanted)
            first = first_copies(wanted, self.summary.owned(wanted, [name]))
            self._cell_numbers[name] = first.values.ravel()
        return self._cell_numbers[name]

    def _element_count(self, names: Iterable[str]) -> int:
        return sum(self.summary.values.variables[name].size for name in names)

    def _codes(self, name: str, shape: tuple[int, ...]) -> Array:
        """Number a variable's elements after those of the ones before it. Copies share a code."""
        first = self._element_count(self.random_variables[: self.random_variables.index(name)])
        per_cell = int(np.prod(shape[1:]))
        series = with_trailing_axes(self.cells.series_number, len(shape))
        return np.asarray(first + series * per_cell + np.arange(per_cell).reshape(shape[1:]))

    def _probed_elements(self, name: str, sampled: Sampled) -> dict[Probe, Array]:
        """Return the elements of a variable that each probe makes wild."""
        value, traits = sampled.value, self.sampling.traits(name)
        standard = self.summary.standard.get(name)
        if name in self.summary.counts:
            # The completed count mostly says how long the run was, which is no result.
            defined = self.cells.wanted & (name != "completed")
        else:
            defined = self.cells.flat(self.summary.defined[name])
        uses_outputs = self._uses_outputs(name)
        is_unfollowed = name in self.summary.metric_facts(MetricFact.UNFOLLOWED)
        scored = self.summary.by_cell(CellFact.SCORED_WITH_SIMULATED) > 0
        unresolved = with_trailing_axes(self.summary.unresolved(name), value.ndim)
        only: dict[Probe, Array | bool] = {
            InCells.MADE_FROM_SIMULATED: is_unfollowed
            | with_trailing_axes(scored & uses_outputs, value.ndim),
            OfKind.PROPORTION: sampled.proportion,
            OfKind.UNBOUNDED: ~sampled.bounded,
            OfKind.SQUARES: standard is None or not standard.is_plain_mean,
            OfKind.ZERO_WITH_UNITS: has(traits, Trait.UNITS) & (value == 0),
            OfKind.ENDLESS_TAIL: has(traits, Trait.HEAVY_TAIL) & ~has(traits, Trait.SHARE),
            InCells.DEPENDENT: has(traits, Trait.BY_BLOCK)
            | with_trailing_axes(self.cells.dependent, value.ndim),
            InCells.UNDEFINED: np.isnan(value),
            InCells.FAILED: uses_outputs,
            InCells.EXCLUDED: name != "failed" and (uses_outputs or standard is None),
            InCells.LACKING: self.sampling.lacking(name) > 0,
            OfKind.UNRESOLVED: unresolved & sampled.bounded,
        }
        completed = with_trailing_axes(self.cells.completed_count, value.ndim)
        for probe in self.probes:
            if isinstance(probe, WithReplicates):
                only[probe] = probe.holds(completed - self.sampling.lacking(name))
        return {
            probe: defined & with_trailing_axes(in_cells, value.ndim) & only.get(probe, True)
            for probe, in_cells in self.probes.items()
        }

    def _uses_outputs(self, name: str) -> bool:
        """Return False for a count, and for a metric that takes only the status of replicates."""
        if self.summary.averaged_over(name) == "completed":
            return True
        inputs = set(self.summary.ownership.by_metric.get(name, ())) - {"status"}
        return any(map(self.cells.varies, inputs))

    def _tail_length(self, name: str) -> Array | float:
        """Return how far a heavy tail could move each element of a metric."""
        if not has(self.sampling.traits(name), Trait.SHARE).any():
            return marking.ENDLESS
        value, mcse = self.sampling.values(name), self.sampling.mcse(name)
        count = self.sampling.replicates_behind(name)
        for_events = marking.STEP_EVENTS / np.maximum(count, 1)
        if not self.summary.standard[name].is_root:
            return np.asarray(np.maximum(_SHARE_TAIL_ERRORS * mcse, for_events))
        # The same allowance is made for the mean under the root, whose MCSE is 2 * value * mcse.
        of_square = np.maximum(_SHARE_TAIL_ERRORS * 2 * value * mcse, for_events)
        return np.asarray(np.sqrt(value**2 + of_square) - value)
