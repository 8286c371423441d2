"""From a record to its `Summary`: the value and error of each metric that the study gets."""

import dataclasses
from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from simkit._analysis.summary import notes
from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.summary.calling.gathering import Computed
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.choosing import Chooser, Excuses, Function, Metric, free_name
from simkit._analysis.summary.custom import Custom
from simkit._analysis.summary.dependence import examine_blocks
from simkit._analysis.summary.families import families, places_in_families
from simkit._analysis.summary.ownership import Ownership
from simkit._analysis.summary.shifting import Retransform
from simkit._analysis.summary.simulation_errors import (
    add_simulation_errors,
    notes_on_scores,
    notes_on_transforms,
)
from simkit._analysis.summary.standard import Standard, measure_name
from simkit._analysis.summary.stored_summary import CellFact, MetricFact, Summary
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.halves import slopes_between
from simkit._analysis.uncertainty.order import SCORES, score_index
from simkit._analysis.uncertainty.spread import Spread
from simkit._analysis.uncertainty.terms import Estimate
from simkit._analysis.uncertainty.traits import Trait, has, marked
from simkit._spec.binding import parameters_of
from simkit._spec.record import Record


def summarise(
    record: Record,
    metrics: Mapping[str, Function],
    levels: Levels,
    retransform: Retransform | None = None,
    excuses: Excuses | None = None,
) -> tuple[Summary, list[str]]:
    """Return the summary of a record, and notes for the user.

    `retransform` is needed if a transform has made outputs from a simulated value.
    """
    dependent, safety = examine_blocks(record, Cells.of(record))
    cells = Cells.of(record, dependent)
    availability = Availability(record, cells)
    remarks = list(availability.notes)
    builder = _Builder(availability, record, remarks)
    chosen = Chooser(availability, levels, builder.summary.counts, remarks).choose(metrics, excuses)
    summary = builder.build(chosen, retransform)
    summary.levels = levels

    summary.keep_cell_fact(CellFact.SAFETY, cells.variable(np.where(safety > 1, safety, 0)))
    # A table from elsewhere has no seed, and does not say which of its cells share their data.
    if record.about["seed"] is not None:
        summary.keep_cell_fact(CellFact.FAMILY, cells.variable(families(record) + 1))
    if record.about["conditional"]:
        labels = record.about.get("random_setups")
        conditional = cells.wanted if labels is None else cells.of_dgps(labels)
        summary.keep_cell_fact(CellFact.CONDITIONAL, cells.variable(conditional))
    remarks += notes.on_shared_calls(record.about)
    remarks += notes.on_blocks(cells, summary.ownership)
    remarks += notes_on_scores(record)
    remarks += notes_on_transforms(record)
    exclusions = notes.on_exclusions(record.about, cells, summary.ownership)
    return summary, [*exclusions, *remarks, *notes.on_tails(summary, cells)]


def summarise_again(
    record: Record, metrics: Mapping[str, Metric], dependent: Array, retransform: Retransform | None
) -> Summary:
    """Return the summary of some metrics, which are already bound, on other replicates."""
    availability = Availability(record, Cells.of(record, dependent))
    rebound = dict(metrics)
    for name, metric in metrics.items():
        if isinstance(metric, Custom):
            rebound[name] = dataclasses.replace(metric, inputs=availability.by_cell(metric.inputs))
    return _Builder(availability, record, remarks=[]).build(rebound, retransform)


class _Builder:
    """Computes metrics one after another, and gathers them into a summary."""

    def __init__(self, availability: Availability, record: Record, remarks: list[str]) -> None:
        self.record = record
        self.availability = availability
        self.cells = availability.cells
        self.remarks = remarks
        self.summary = Summary(xr.Dataset(), Ownership.of(record.about))
        self.variables: dict[str, xr.Variable] = {}
        if "reanalysis" in record.about:
            labels = {*record.replicates.coords, *record.replicates.sizes}
            name = free_name("the count of exclusions", "excluded", "count", labels, remarks)
            self.summary.counts[name] = "excluded"

    def build(
        self, metrics: Mapping[str, Metric], retransform: Retransform | None = None
    ) -> Summary:
        """Return the summary of `metrics`, with the known values and the counts of replicates."""
        cells = self.cells
        self.summary.keep_cell_fact(CellFact.DEPENDENT, cells.variable(cells.dependent))
        places = places_in_families(self.record)
        self.summary.keep_cell_fact(CellFact.PLACE_IN_FAMILY, cells.variable(places))
        for name, metric in metrics.items():
            if isinstance(metric, Standard):
                self._add_standard(name, metric)
            else:
                self._add_custom(name, metric)
        known_names = self._add_known_values()
        for name, kind in self.summary.counts.items():
            self.variables[name] = cells.variable(cells.count(kind))
        self._add_element_counts()
        self.summary.values = xr.Dataset(self.variables, self._coords())
        if self.record.about.get("simulated") or self.record.repeats:
            add_simulation_errors(
                self.summary, self.record, cells, metrics, known_names, retransform
            )
        return self.summary

    def _add_standard(self, name: str, metric: Standard) -> None:
        needs = [source for source in metric.inputs.values() if source in self.availability.present]
        inner = tuple(metric.inner_sizes(self.cells))
        self.summary.standard[name] = metric
        self.summary.ownership.by_metric[name] = list(metric.inputs.values())
        where = self.availability.defined(needs)
        estimate = metric.summarise(self.cells, where)
        self._add(name, self._marked_by_block(estimate, metric.inputs.values()), needs, inner)
        self._add_lacking(name, metric.lacking(self.cells, where), inner)

    def _add_custom(self, name: str, metric: Custom) -> None:
        """Compute a user's metric and add it, with all that later intervals need of it.

        Its half-samples and limits are stored, because saved results do not hold its code.
        """
        cells, summary = self.cells, self.summary
        summary.ownership.by_metric[name] = [*metric.inputs, *metric.factors]
        if measure := measure_name(metric.function):
            summary.measures[name] = measure
        required = parameters_of(metric.function).required
        needs = [parameter for parameter in required if parameter in metric.inputs]
        computed = metric.compute(cells, self.availability.defined(needs))
        inner, findings = computed.inner, computed.findings
        value = self.availability.blanked(computed.value, metric.inputs, inner)
        mcse = self._error_of(metric, computed._replace(value=value))

        if any(map(cells.varies, metric.inputs)):
            summary.halves[name] = cells.variable(computed.halves, inner, leading=("_half",))
            summary.custom[name] = metric
        step = cells.variable(findings.step, inner)
        summary.keep_metric_fact(MetricFact.OUTLIER_STEP, name, step)
        if has(findings.traits, Trait.QUANTILE | Trait.COARSE).any():
            limits = cells.variable(findings.limits, inner, leading=("_end", "_score"))
            summary.keep_metric_fact(MetricFact.LIMITS, name, limits)
        estimate = Estimate(value, mcse, findings.traits)
        self._add(name, self._marked_by_block(estimate, metric.inputs), needs, inner)
        self._add_lacking(name, computed.lacking, inner)
        if computed.lacking_in_halves is not None:
            in_halves = cells.variable(computed.lacking_in_halves, inner, leading=("_half",))
            summary.keep_metric_fact(MetricFact.LACKING_IN_HALVES, name, in_halves)

    def _marked_by_block(self, estimate: Estimate, inputs: Iterable[str]) -> Estimate:
        by_block = with_trailing_axes(self.cells.by_block(inputs), estimate.traits.ndim)
        return estimate._replace(traits=estimate.traits | marked(by_block, Trait.BY_BLOCK))

    def _add_lacking(self, name: str, lacking: Array, inner: tuple[str, ...]) -> None:
        """Note how many replicates each element of a metric does without, if any does."""
        lacking = np.where(self.cells.flat(self.summary.defined[name]), lacking, 0)
        self.summary.keep_metric_fact(MetricFact.LACKING, name, self.cells.variable(lacking, inner))

    def _add_element_counts(self) -> None:
        """Add the replicates behind each element, for the metrics in which those differ."""
        summary = self.summary
        for name in summary.metrics_with_lacking:
            defined = summary.defined[name]
            completed = with_trailing_axes(self.variables["completed"].values, defined.ndim)
            counts = np.where(defined.values, completed - summary.lacking(name), 0)
            taken = {*self.variables, *self.cells.replicates.coords}
            what = f"the count of the replicates behind {name!r}"
            free = free_name(what, f"{name}_completed", "count", taken, self.remarks)
            self.variables[free] = defined.copy(data=counts)

    def _add(self, name: str, estimate: Estimate, needs: list[str], inner: tuple[str, ...]) -> None:
        """Add a metric where the inputs that it `needs` exist, and NaN elsewhere."""

        def labelled(values: Array) -> xr.Variable:
            return self.cells.variable(values, inner)

        defined = self.availability.defined(needs, inner)
        traits = np.where(defined & np.isfinite(estimate.value), estimate.traits, 0)
        self.summary.defined[name] = labelled(defined)
        self.summary.keep_metric_fact(MetricFact.TRAITS, name, labelled(traits))
        self.variables[name] = labelled(np.where(defined, estimate.value, np.nan))
        self.variables[f"{name}_mcse"] = labelled(np.where(defined, estimate.mcse, np.nan))

    @np.errstate(invalid="ignore")
    def _error_of(self, metric: Custom, computed: Computed) -> Array:
        """Return the MCSE of a user's metric."""
        cells = self.cells
        mcse = Spread.of(computed.value, computed.halves).mcse
        # A linear function of a standard measure takes that measure's formula, which is steadier.
        for name, standard in self.summary.standard.items():
            inputs = standard.inputs.values()
            if set(inputs) != set(metric.inputs):
                continue
            if tuple(standard.inner_sizes(cells)) != computed.inner:
                continue
            halves = standard.details(cells, self.availability.defined(inputs)).halves
            deviations = halves - cells.flat(self.variables[name])
            slope = slopes_between(computed.halves - computed.value, deviations)
            scaled = np.abs(slope) * cells.flat(self.variables[f"{name}_mcse"])
            mcse = np.where(np.isnan(slope), mcse, scaled)
        # A jump may lie just beyond every half-sample. The error then comes from the 95% limits.
        at_95 = score_index(0.05)
        lower, upper = computed.findings.limits[:, at_95]
        hidden = (mcse == 0) & np.isfinite(upper - lower)
        return np.where(hidden, (upper - lower) / (2 * SCORES[at_95]), mcse)

    def _add_known_values(self) -> dict[str, str]:
        """Add the stored variables that are the same in every replicate, and return their names."""
        names = {}
        for name in self.availability.stored:
            if not self.cells.varies(name):
                taken = {*self.variables, *self.summary.counts}
                free = free_name("the known value", name, "known", taken, self.remarks)
                self.variables[free] = self.cells.replicates.variables[name]
                names[name] = free
        return names

    def _coords(self) -> dict[object, xr.Variable]:
        """Return the coordinates along the dimensions that the summary has."""
        dims = {dim for variable in self.variables.values() for dim in variable.dims}
        coords = dict(self.cells.replicates.coords.variables)
        coords |= {dim: xr.Variable(dim, labels) for dim, labels in self.cells.categories.items()}
        return {name: coord for name, coord in coords.items() if set(coord.dims) <= dims}
