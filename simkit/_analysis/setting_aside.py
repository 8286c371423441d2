"""Tells what fails only because a study has other levels from what is a mistake at any levels."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import (
    Expression,
    UnknownLabel,
    UnknownName,
    call,
    exact_and_quiet,
    missing_dimensions,
    missing_variable,
)
from simkit._analysis.expressions.evaluating import takes_replicates
from simkit._analysis.expressions.quantities import as_expression
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.lazy import first_replicates
from simkit._spec.about import Kind, SetAside
from simkit._spec.declaring.other_levels import OtherLevels, levels_text
from simkit._spec.declaring.selection import Selection
from simkit._spec.errors import NotReturned, StudyError, UnfitLevels, UnknownChoice, describe
from simkit._spec.stating.quantity import Quantity


class Shelf:
    """What has been set aside so far. For a study at its declared levels, it takes nothing."""

    def __init__(self, levels: OtherLevels | None, entries: Sequence[SetAside] = ()) -> None:
        self._levels = levels if levels is not None and levels.differ else None
        self.entries = list(entries)

    def takes_selection(self, kind: Kind, name: str, select: Selection) -> bool:
        """Set something aside if its selection has lost a level, and return whether it has."""
        return self._levels is not None and self.put(kind, name, self._levels.why_gone(select))

    def takes(
        self,
        kind: Kind,
        name: str,
        error: StudyError,
        quantities: Sequence[Quantity],
        variants: Variants,
    ) -> bool:
        """Set something aside if the levels caused an error in its quantities, and say whether."""
        if self._levels is None:
            return False
        reason = self.why_lacking(error)
        if reason is None and _fail_only_here(quantities, variants, self._levels):
            reason = f"it raises {describe(error.__cause__ or error)}"
        return self.put(kind, name, reason)

    def put(self, kind: Kind, name: str, reason: str | None) -> bool:
        """Set something aside if there is a reason, and return whether there is."""
        if reason is not None:
            self.entries.append(SetAside(kind=kind, name=name, reason=reason.rstrip(".")))
        return reason is not None

    def why_lacking(self, error: Exception) -> str | None:
        """Say what the levels took away, if that is what an error is about."""
        levels = self._levels
        if levels is None:
            return None
        match error:
            case UnfitLevels():
                return error.reason
            case UnknownLabel(dim=dim, label=label):
                # An output's terms, such as a model's coefficients, may follow from the levels.
                is_gone = dim not in levels.declared or levels.was_declared(dim, label)
                return f"it needs {levels_text(dim, [label])}" if is_gone else None
            case UnknownName(name=name) | NotReturned(given=name):
                return self.why_not_returned(name)
            case UnknownChoice(given=given):
                return self.why_missing(given) or levels.why_label_is_gone(given)
        # A figure function gets the results themselves, so its errors are xarray's and pandas'.
        if (variable := missing_variable(error)) is not None:
            return self.why_not_returned(variable.removesuffix("_mcse"))
        if reason := levels.why_gone(missing_dimensions(error)):
            return reason
        if isinstance(error, KeyError) and error.args:
            return self.why_missing(error.args[0]) or levels.why_label_is_gone(error.args[0])
        return None

    def why_not_returned(self, name: object) -> str | None:
        """Say why the results lack a metric or an output, if the levels can be the cause."""
        if reason := self.why_missing(name):
            return reason
        if self._levels is not None and self._levels.lack_components:
            return f"it needs {name!r}, which no remaining dgp or estimator gives"
        return None

    def takes_function(self, kind: Kind, name: str, error: Exception) -> bool:
        """Set a function aside if its error shows that the levels caused it, and say whether."""
        return self.put(kind, name, self.why_lacking(error))

    def why_missing(self, name: object) -> str | None:
        """Say that a name is of something that has been set aside, if it is."""
        for entry in self.entries:
            if entry["kind"] != "figure" and isinstance(name, str) and entry["name"] == name:
                return f"it needs the {entry['kind']} {name!r}"
        return None


def note_on(entry: SetAside) -> str:
    """Return the line that tells the user of something that is set aside."""
    return f"The {entry['kind']} {entry['name']!r} is set aside at these levels: {entry['reason']}."


def _fail_only_here(
    quantities: Sequence[Quantity], variants: Variants, levels: OtherLevels
) -> bool:
    """Whether some quantities raise at these levels, and none does with the declared labels.

    That finds whatever else depends on the labels, such as a position that is out of range.
    """
    fails_here = False
    for quantity in quantities:
        expression = as_expression(quantity, "A quantity")
        data = variants.summary.values
        if takes_replicates(expression):
            data = first_replicates(variants.cells.replicates)
        if _raises(expression, data):
            fails_here = True
            if _raises(expression, _with_declared_labels(data, levels)):
                return False
    return fails_here


def _raises(expression: Expression, data: xr.Dataset) -> bool:
    try:
        with exact_and_quiet():
            call(expression, data)
    except Exception:
        return True
    return False


def _with_declared_labels(data: xr.Dataset, levels: OtherLevels) -> xr.Dataset:
    """Return data of the shape that the study had as declared. Its numbers mean nothing."""
    changed = {
        dim: list(labels)
        for dim, labels in levels.declared.items()
        if dim in data.dims and labels != levels.current.get(dim)
    }
    positions = {dim: np.arange(len(changed[dim])) % data.sizes[dim] for dim in changed}
    if "scenario" not in changed:
        return data.isel(positions).assign_coords(changed)
    columns = {name: ("scenario", labels) for name, labels in levels.declared_columns.items()}
    unindexed = data.drop_vars(["scenario", *columns], errors="ignore")
    return unindexed.isel(positions).assign_coords(changed).assign_coords(columns)
