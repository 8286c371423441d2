"""A measure that compares each estimator with a reference estimator, on the same data sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from simkit._analysis.lazy import broadcast, elementwise
from simkit._analysis.summary.calling.gathering import Computed
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.custom import Custom
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.binding import fixed_arguments
from simkit._spec.errors import StudyError, require_one_of
from simkit._spec.outputs.lacking import LACKING
from simkit.metrics import relative_precision

_OF_REFERENCE = "_reference_estimate"
"""The variable that gives each cell the reference's estimates. No output's name starts so."""


def reference_of(name: str, measure: Callable[..., Any], series: xr.DataArray) -> Any:
    """Return the estimator that a measure compares with: the one that it names, or the first."""
    if "estimator" not in series.dims:
        raise StudyError(f"Metric {name!r} compares estimators, but these results have none.")
    estimators = series["estimator"].values.tolist()
    reference = fixed_arguments(measure).get("reference")
    if reference is None:
        return estimators[0]
    require_one_of(f"The reference of metric {name!r}", reference, estimators)
    return reference


@dataclass(frozen=True)
class Paired(Custom):
    """Relative precision. A replicate that the reference did not complete is lacking in it."""

    reference: object

    def compute(self, cells: Cells, where: Array) -> Computed:
        """Return the measure in some cells, and NaN in the others."""
        inputs = self.inputs | {_OF_REFERENCE: self.inputs["estimate"]}
        on_pairs = Custom(self.name, _precision_of_pairs, inputs, (), {}, is_elementwise=True)
        return on_pairs.compute(self._with_reference(cells), where)

    def _with_reference(self, cells: Cells) -> Cells:
        """Return the cells with one more variable, which holds the reference's estimates."""
        estimators = cells.series["estimator"].values.tolist()
        if self.reference not in estimators:
            raise StudyError(
                f"Metric {self.name!r} is already a comparison with {self.reference!r}. To compare "
                "two other estimators, make one of them its reference."
            )
        position = {"estimator": estimators.index(self.reference)}

        estimate, dependent = cells.numbers("estimate"), cells.variable(cells.dependent)
        paired = elementwise(
            lambda _, of_reference, completed: np.where(completed, of_reference, LACKING),
            [estimate, estimate[position], cells.counted_everywhere("completed")[position]],
            float,
        )
        replicates = cells.replicates.assign({_OF_REFERENCE: paired})
        either_dependent = cells.dependent | broadcast(dependent[position], dependent.sizes).ravel()
        return Cells(replicates, cells.series, cells.outputs, either_dependent)


def _precision_of_pairs(**arrays: Array) -> Any:
    return relative_precision(arrays["estimate"], arrays[_OF_REFERENCE])
