"""Which metrics a study gets: the defaults that its outputs allow, and its own."""

import functools
from collections.abc import Callable, Collection, Mapping
from numbers import Real
from typing import Any

from simkit import metrics as builtin
from simkit._analysis.summary.availability import Availability
from simkit._analysis.summary.calling.arguments import Levels
from simkit._analysis.summary.custom import Custom
from simkit._analysis.summary.paired import Paired, reference_of
from simkit._analysis.summary.standard import SHARE, Standard
from simkit._spec.binding import fixed_arguments, parameters_of, with_parameter_renamed
from simkit._spec.errors import StudyError
from simkit._spec.names import name_mistake
from simkit._spec.outputs.volatile import SECONDS
from simkit._spec.roles import METRIC, label_arguments
from simkit._spec.stating.missing import DEFAULT_MEASURES, unknown_name

Metric = Standard | Custom
Function = Callable[..., Any]
Excuses = Callable[[str, StudyError], bool]
"""Given a metric's name and why it cannot be computed, says whether to go on without it."""


def free_name(what: str, name: str, prefix: str, taken: Collection[Any], notes: list[str]) -> str:
    """Return `name`, with a prefix if it is taken or looks like an MCSE's. A note then says so."""
    if name not in taken and not name.endswith("_mcse"):
        return name
    renamed = f"{prefix}_{name}"
    while renamed in taken:
        renamed = f"{prefix}_{renamed}"
    notes.append(f"The name {name!r} is taken, so {what} is {renamed!r} in the summary.")
    return renamed


class Chooser:
    """Matches metrics with the stored variables. It adds to `notes` what the user should know."""

    def __init__(
        self, availability: Availability, levels: Levels, counts: Collection[str], notes: list[str]
    ) -> None:
        self.counts = counts
        self.availability = availability
        self.cells = availability.cells
        self.levels = levels
        self.notes = notes
        self.label_names = {
            *self.cells.replicates.coords,
            *self.cells.replicates.sizes,
            *self.cells.categories,
        }
        self.factors = [str(factor) for factor in self.cells.series.coords]

    def choose(
        self, declared: Mapping[str, Function], excuses: Excuses | None = None
    ) -> dict[str, Metric]:
        """Return the default metrics that the `declared` ones do not replace, and then those."""
        chosen: dict[str, Metric] = dict(self._defaults(declared))
        for name, function in declared.items():
            try:
                metric = self._bind(name, function)
            except StudyError as error:
                if excuses is None or not excuses(name, error):
                    raise
                metric = None
            if metric is not None:
                chosen[name] = metric
        return chosen

    def _defaults(self, declared: Collection[str]) -> dict[str, Standard]:
        """Return the metrics that a study gets without asking, unless it `declared` their names.

        They are the standard measures whose inputs it has, and the means of its other outputs.
        A text output has the shares of its categories.
        """
        possible = {
            measure: Standard(measure, {name: name for name in inputs}, {})
            for measure, inputs in DEFAULT_MEASURES.items()
            if all(map(self.availability.anywhere, inputs))
            and not any(map(self.cells.is_text, inputs))
        }
        taken = {*self.label_names, *self.counts}
        measures = {}
        for measure, standard in possible.items():
            if measure not in declared and self._shapes_agree(standard):
                name = free_name("the standard measure", measure, "measured", taken, self.notes)
                measures[name] = standard

        # The estimate gets its mean in any case, and other outputs if no measure uses them.
        used = {name for standard in possible.values() for name in standard.inputs} - {"estimate"}
        means = {}
        for output in self.availability.outputs:
            if output not in used and output not in declared:
                other_variables = set(self.availability.stored) - {output}
                clashing = {*taken, *measures, *declared, *other_variables}
                name = free_name("the mean of that output", output, "mean", clashing, self.notes)
                measure = SHARE if self.cells.is_text(output) else "mean"
                means[name] = Standard(measure, {"output": output}, {})
        return means | measures

    def _shapes_agree(self, standard: Standard) -> bool:
        """Return whether a default measure's inputs fit together. If not, a note says why."""
        try:
            standard.inner_sizes(self.cells)
        except StudyError as error:
            self.notes.append(str(error))
            return False
        return True

    def _bind(self, name: str, function: Function) -> Metric | None:
        """Match a user's metric with what it names. None if that cannot be known yet."""
        if mistake := name_mistake(name, "metric"):
            raise StudyError(mistake[0].upper() + mistake[1:])
        if name in self.label_names:
            raise StudyError(f"Metric {name!r} has the name of a factor or dimension. Rename it.")
        if name in self.counts:
            raise StudyError(f"Metric {name!r} has the name of a count of replicates. Rename it.")
        is_built_in = getattr(_unwrapped(function), "__module__", None) == builtin.__name__
        is_elementwise = _unwrapped(function) in (builtin.quantile, builtin.median_bias)
        if _unwrapped(function) is builtin.quantile:
            function = self._on_its_output(name, function)
        function = self._with_absent_labels(function)
        parameters = METRIC.parameters(function)
        offered = [*METRIC.variables_among(self.availability.stored), *self.factors]

        if missing := [parameter for parameter in parameters.required if parameter not in offered]:
            if not self.cells.outputs_unknown:
                raise unknown_name(f"Metric {name!r}", missing[0], offered)
            self.notes.append(
                f"Metric {name!r} is missing: no completed replicate has its {missing[0]!r}."
            )
            return None

        named = [parameter for parameter in parameters.names if parameter in offered]
        inputs = [parameter for parameter in named if parameter not in self.factors]
        factors = tuple(parameter for parameter in named if parameter in self.factors)
        if is_built_in and (texts := list(filter(self.cells.is_text, inputs))):
            raise StudyError(
                f"Metric {name!r} needs numbers, but {texts[0]!r} is text. The summary has the "
                "share of each of its categories, and a metric of your own can name it."
            )
        if _unwrapped(function) is builtin.relative_precision:
            return self._against_reference(name, function)
        if (standard := self._as_standard(function, inputs, factors)) is not None:
            return standard
        present = self.availability.by_cell(inputs)
        return Custom(name, function, present, factors, self.levels, is_elementwise=is_elementwise)

    def _against_reference(self, name: str, function: Function) -> Paired:
        """Return relative precision. If the user named no reference, a note says which it is."""
        reference = reference_of(name, function, self.cells.series)
        if fixed_arguments(function).get("reference") is None:
            self.notes.append(f"{name} is against the first estimator, {reference!r}.")
        inputs = self.availability.by_cell(["estimate"])
        return Paired(name, function, inputs, (), self.levels, reference)

    def _on_its_output(self, name: str, quantile: Function) -> Function:
        """Return the built-in quantile as a metric of the output that it is meant for."""
        outputs = self.availability.outputs
        output = fixed_arguments(quantile).get("output")
        if len(outputs) > 1:  # Timing a study must not change what its quantile is of.
            outputs = [each for each in outputs if each != SECONDS]
        if output is None and len(outputs) == 1:
            output = outputs[0]
        if output is None and "estimate" not in outputs and not self.cells.outputs_unknown:
            raise StudyError(
                f"Metric {name!r} is a quantile, but nothing returns 'estimate'. Say which output "
                f"it is of, as in partial(sk.metrics.quantile, output={outputs[0]!r})."
            )
        return with_parameter_renamed(quantile, "estimate", output or "estimate")

    def _with_absent_labels(self, function: Function) -> Function:
        """Pass None for ``dgp`` or ``estimator`` in a study that has no such dimension."""
        required = METRIC.parameters(function).required
        absent = [parameter for parameter in required if parameter not in self.factors]
        labels = METRIC.supply(absent, label_arguments())
        return functools.partial(function, **labels) if labels else function

    def _as_standard(
        self, function: Function, inputs: list[str], factors: tuple[str, ...]
    ) -> Standard | None:
        """Return a built-in measure as a `Standard`, if it can be computed from sums and saved."""
        base, options = _unwrapped(function), fixed_arguments(function)
        measure = getattr(base, "__name__", "")
        if measure not in builtin.RECIPES or base is not getattr(builtin, measure):
            return None
        if getattr(function, "args", ()) or not set(options) <= set(parameters_of(base).names):
            return None
        if not all(isinstance(option, Real) for option in options.values()):
            return None
        if not all(map(self._is_numeric, factors)) or not any(map(self.cells.varies, inputs)):
            return None
        numbers = {option: float(number) for option, number in options.items()}
        return Standard(measure, {name: name for name in (*inputs, *factors)}, numbers)

    def _is_numeric(self, factor: str) -> bool:
        """Return whether a factor's labels are the numbers that a metric would be given."""
        if self.cells.replicates.variables[factor].dtype.kind not in "iuf":
            return False
        levels = self.levels.get(factor, {})
        return all(isinstance(level, Real) and level == label for label, level in levels.items())


def _unwrapped(function: Function) -> Function:
    return function.func if isinstance(function, functools.partial) else function
