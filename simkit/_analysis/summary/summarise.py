"""Which metrics a study gets, and their values."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from simkit import metrics as builtin
from simkit._analysis.summary import notes
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.custom import Computed, Custom
from simkit._analysis.summary.dependence import examine_blocks
from simkit._analysis.summary.standard import Standard
from simkit._analysis.summary.stored_summary import COUNTS, HALF, Summary
from simkit._analysis.uncertainty.halves import Array, Spread, slopes_between
from simkit._analysis.uncertainty.order import SCORES, rung
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.binding import fixed_arguments, parameters_of
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.names import name_mistake
from simkit._spec.record import Record
from simkit._spec.roles import METRIC, label_arguments

_DEFAULTS = {
    "bias": ("estimate", "truth"),
    "empirical_se": ("estimate",),
    "mse": ("estimate", "truth"),
    "rmse": ("estimate", "truth"),
    "model_se": ("se",),
    "coverage": ("lower", "upper", "truth"),
    "width": ("lower", "upper"),
    "rejection_rate": ("pvalue",),
    "failure_rate": ("status",),
}


def summarise(
    record: Record,
    metrics: Mapping[str, Callable[..., Any]],
    levels: Mapping[str, Mapping[Any, object]],
) -> tuple[Summary, list[str]]:
    """Return the summary of a record, and notes for the user."""
    cells = Cells(record.replicates, record.series, map(str, record.returned.data_vars))
    dependent, safety = examine_blocks(record, cells)
    builder = _Builder(record, levels, dependent)
    chosen: dict[str, Standard | Custom] = dict(builder.defaults(metrics))
    for name, function in metrics.items():
        if (bound := builder.bind(name, function)) is not None:
            chosen[name] = bound
    summary = builder.build(chosen)
    summary.keep("safety", cells.variable(np.where(safety > 1, safety, 0)))
    if record.about["seed"] is not None:  # Of a table from elsewhere, only the row ids tell.
        summary.keep("data_cell", record.data_cell.variable + 1)
    if record.about["conditional"]:
        labels = record.about.get("random_setups")
        conditional = cells.wanted if labels is None else cells.of_dgps(labels)
        summary.keep("conditional", cells.variable(conditional))
    cells = builder.cells
    return summary, [*builder.notes, *notes.on_blocks(cells), *notes.on_tails(summary, cells)]


def summarise_again(
    record: Record, name: str, metric: Standard | Custom, dependent: Array
) -> Summary:
    """Return the summary of one metric, which is already bound, on other replicates."""
    builder = _Builder(record, {}, dependent)
    return builder.build({name: metric if isinstance(metric, Standard) else builder.moved(metric)})


class _Builder:
    def __init__(
        self, record: Record, levels: Mapping[str, Mapping[Any, object]], dependent: Array
    ) -> None:
        self.outputs = [str(name) for name in record.returned.data_vars]
        self.cells = cells = Cells(record.replicates, record.series, self.outputs, dependent)
        self.levels = levels
        self.notes: list[str] = []
        self.coords = {
            name: coordinate
            for name, coordinate in record.replicates.coords.items()
            if "replicate" not in coordinate.dims
        }
        self.dims = {*self.coords, *record.replicates.sizes}
        self.stored = [str(name) for name in record.replicates.data_vars if name != "status"]
        self.present: dict[str, xr.Variable] = {"status": cells.variable(cells.wanted)}
        self.spoiled: dict[str, xr.Variable] = {}
        for name in self.stored:
            if name in self.outputs:
                self.present[name] = record.returned.variables[name]
                self._count_non_finite(name)
            else:
                known = record.replicates.variables[name].notnull()
                self.present[name] = known.any("replicate") if cells.varies(name) else known

    def _count_non_finite(self, name: str) -> None:
        cells, own = self.cells, self.cells.own_sizes(name)
        values = cells.replicates.variables[name].values.reshape(*cells.status.shape, *own.values())
        finite = np.isfinite(values)
        if finite.all():
            return
        odd = ~finite
        odd &= cells.completed.reshape(cells.status.shape + (1,) * len(own))
        if not odd.any():
            return
        odd &= cells.take(self.present[name], np.arange(cells.size))[:, None]
        missing = odd & np.isnan(values)
        if missing.any():
            self.spoiled[name] = cells.variable(missing.any(axis=1), own)
        self.notes += notes.on_output(name, "NaN", missing, cells)
        self.notes += notes.on_output(name, "infinite", odd & ~missing, cells)

    def _renamed(self, what: str, name: str, prefix: str, taken: Iterable[Any]) -> str:
        taken, new = set(taken), name
        while new in taken or (new == name and name.endswith("_mcse")):
            new = f"{prefix}_{new}"
        if new != name:
            self.notes.append(f"The name {name!r} is taken, so {what} is {new!r} in the summary.")
        return new

    def defaults(self, own: Iterable[str]) -> dict[str, Standard]:
        """Return the default metrics, except those that the user's `own` replace."""
        chosen = {}
        taken = {*self.dims, *COUNTS}
        measured = set()
        for name, inputs in _DEFAULTS.items():
            if all(each in self.present and self.present[each].values.any() for each in inputs):
                standard = Standard(name, {each: each for each in inputs}, {})
                measured |= set(inputs) - {"estimate"}
                if name in own:
                    continue
                try:
                    standard.own_sizes(self.cells)
                except StudyError as error:
                    self.notes.append(str(error))
                    continue
                chosen[self._renamed("the standard measure", name, "measured", taken)] = standard
        means = {}
        for name in self.outputs:
            if name not in measured and name not in own:
                others = {*taken, *chosen, *own, *self.stored} - {name}
                others |= {name} & {*taken, *chosen}
                new = self._renamed("the mean of that output", name, "mean", others)
                means[new] = Standard("mean", {"output": name}, {})
        return dict(sorted((means | chosen).items(), key=lambda item: item[1].over == "attempted"))

    def bind(self, name: str, function: Callable[..., Any]) -> Standard | Custom | None:
        """Match a user's metric with what it names. None if that cannot be known yet."""
        if mistake := name_mistake(name, "metric"):
            raise StudyError(mistake[0].upper() + mistake[1:])
        if name in self.dims:
            raise StudyError(f"Metric {name!r} has the name of a factor or dimension. Rename it.")
        factors = [str(factor) for factor in self.cells.series.coords]
        lacking = [each for each in METRIC.parameters(function).required if each not in factors]
        if no_labels := METRIC.supply(lacking, label_arguments()):
            function = functools.partial(function, **no_labels)
        parameters = METRIC.parameters(function)
        base = function.func if isinstance(function, functools.partial) else function
        offered = [*self.stored, *factors, *["status"] * (base is builtin.failure_rate)]
        for parameter in parameters.required:
            if parameter not in offered and self.cells.outputs_unknown:
                self.notes.append(
                    f"Metric {name!r} is missing: no completed replicate has its {parameter!r}."
                )
                return None
            if parameter not in offered:
                raise StudyError(
                    f"Metric {name!r} names {parameter!r}, which nothing returns."
                    f"{did_you_mean(parameter, offered)} It may name: {', '.join(offered)}."
                )
        inputs = [each for each in parameters.names if each in offered and each not in factors]
        named = tuple(each for each in parameters.names if each in factors)
        options = fixed_arguments(function)
        measure = getattr(base, "__name__", "")
        if (
            measure in builtin.RECIPES
            and base is getattr(builtin, measure)
            and not getattr(function, "args", ())
            and all(map(self._is_numeric, named))
            and any(map(self.cells.varies, inputs))
            and all(isinstance(option, Real) for option in options.values())
            and set(options) <= set(parameters_of(base).names)
        ):
            numbers = {option: float(number) for option, number in options.items()}
            return Standard(measure, {each: each for each in (*inputs, *named)}, numbers)
        return Custom(name, function, self._available(inputs), named, self.levels)

    def moved(self, metric: Custom) -> Custom:
        """Return a user's metric, which was bound to other cells, for these."""
        return dataclasses.replace(metric, inputs=self._available(metric.inputs))

    def _available(self, inputs: Iterable[str]) -> dict[str, Array]:
        return {each: self._reduced(self.present[each], ()) for each in inputs}

    def _is_numeric(self, factor: str) -> bool:
        """Return whether a factor's labels are the numbers that a metric would be given."""
        levels = self.levels.get(factor, {}).items()
        return self.coords[factor].dtype.kind in "iuf" and all(
            isinstance(level, Real) and level == label for label, level in levels
        )

    def _reduced(self, flags: xr.Variable, own: tuple[str, ...]) -> Array:
        """Return flags by cell and `own` dimensions: true if any is, along their other ones."""
        values = self.cells.take(flags, np.arange(self.cells.size))
        mine = [dim for dim in flags.dims if dim not in self.cells.dims]
        values = np.asarray(
            values.any(axis=tuple(1 + i for i, d in enumerate(mine) if d not in own))
        )
        places = [1 + own.index(str(dim)) for dim in mine if dim in own]
        values = values.reshape(values.shape + (1,) * (len(own) - len(places)))
        return np.moveaxis(values, range(1, 1 + len(places)), places)

    def _defined(self, inputs: Iterable[str], own: tuple[str, ...]) -> Array:
        """Return where all of `inputs` exist, or may yet: a cell with no results is undecided."""
        cells = self.cells
        defined = np.ones((cells.size, *(cells.replicates.sizes[dim] for dim in own)), bool)
        unknown = (cells.completed_count == 0).reshape((-1,) + (1,) * len(own))
        for name in ("status", *inputs):
            present = self._reduced(self.present[name], own)
            defined &= present | unknown if name != "status" and cells.varies(name) else present
        return defined

    def build(self, metrics: Mapping[str, Standard | Custom]) -> Summary:
        """Compute the metrics."""
        cells = self.cells
        summary = Summary(xr.Dataset())
        summary.keep("dependent", cells.variable(cells.dependent))
        variables: dict[str, xr.Variable] = {}
        for name, metric in metrics.items():
            if isinstance(metric, Standard):
                needs = [each for each in metric.inputs.values() if each in self.present]
                own = tuple(metric.own_sizes(cells))
                value, mcse, traits = metric.summarise(cells, self._defined(needs, ()))
                summary.standard[name] = metric
            else:
                needs = [n for n in parameters_of(metric.function).required if n in metric.inputs]
                computed = metric.compute(cells, self._defined(needs, ()))
                own, value, halves, (traits, limits, step) = computed
                for each in metric.inputs.keys() & self.spoiled.keys():
                    value = np.where(self._reduced(self.spoiled[each], own), np.nan, value)
                with np.errstate(invalid="ignore"):
                    found = computed._replace(value=value)
                    mcse = self._error_of(metric, found, summary, variables)
                if any(map(cells.varies, metric.inputs)):
                    summary.halves[name] = cells.variable(halves, own, (HALF,))
                    summary.custom[name] = metric
                summary.keep(f"step_{name}", cells.variable(step, own))
                if has(traits, Trait.QUANTILE | Trait.COARSE).any():
                    summary.keep(f"limits_{name}", cells.variable(limits, own, ("_end", "_score")))
            defined = self._defined(needs, own)
            summary.defined[name] = cells.variable(defined, own)
            traits = np.where(defined & np.isfinite(value), traits, 0)
            summary.keep(f"traits_{name}", cells.variable(traits, own))
            variables[name] = cells.variable(np.where(defined, value, np.nan), own)
            variables[f"{name}_mcse"] = cells.variable(np.where(defined, mcse, np.nan), own)
        for name in self.stored:
            if not cells.varies(name):
                new = self._renamed("the known value", name, "known", [*variables, *COUNTS])
                variables[new] = cells.replicates.variables[name]
        variables |= {name: cells.variable(cells.count(name)) for name in COUNTS}
        used = {dim for variable in variables.values() for dim in variable.dims}
        coords = {name: each.variable for name, each in self.coords.items() if {*each.dims} <= used}
        summary.values = xr.Dataset(variables, coords)
        return summary

    def _error_of(
        self, metric: Custom, found: Computed, summary: Summary, known: Mapping[str, xr.Variable]
    ) -> Array:
        """Return the MCSE of a user's metric, given the standard measures that are `known`."""
        cells = self.cells
        mcse = Spread.of(found.value, found.halves).mcse
        for name, standard in summary.standard.items():
            inputs = standard.inputs.values()
            if {*inputs} == {*metric.inputs} and (*standard.own_sizes(cells),) == found.own:
                value, error = (known[n].values.reshape(mcse.shape) for n in (name, f"{name}_mcse"))
                halves = standard.details(cells, self._defined(inputs, ())).halves
                slope = slopes_between(found.halves - found.value, halves - value)
                mcse = np.where(np.isnan(slope), mcse, np.abs(slope) * error)
        # A jump may lie just beyond every half-sample.
        lower, upper = found.findings.limits[:, rung(0.05)]
        hidden = (mcse == 0) & np.isfinite(upper - lower)
        return np.where(hidden, (upper - lower) / (2 * SCORES[rung(0.05)]), mcse)
