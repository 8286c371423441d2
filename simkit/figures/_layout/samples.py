"""The replicates of chosen cells, for the figures that show them one by one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.results import Results
from simkit._analysis.uncertainty.terms import Terms
from simkit._present.frames import (
    MCSE,
    VALUE,
    Selection,
    check_selection,
    require,
    require_results,
    selected,
    tidy,
)
from simkit._spec.errors import StudyError
from simkit._spec.record import Status
from simkit.metrics import RECIPES

_INDEX = "_index"


class Samples:
    """Some outputs, in each selected cell that has them.

    Attributes
    ----------
    frame
        A row for each cell, and each element of an array output. Its value and MCSE only serve to
        tell copies from distinct rows.
    """

    def __init__(self, results: Results, outputs: Sequence[str], select: Selection) -> None:
        require_results(results)
        self.data = data = results.replicates
        self.blocks = results._variants.cells.variable(results._variants.cells.blocks)
        stored = [
            n for n, each in data.data_vars.items() if "replicate" in each.dims and n != "status"
        ]
        for name in outputs:
            require("The output", name, stored)
        present = data[outputs[0]].notnull().any("replicate") & (results.series >= 0)
        for name in outputs[1:]:
            present = present & data[name].notnull().any("replicate")
        self.sizes = dict(present.sizes)
        own = {dim: size for dim, size in self.sizes.items() if dim not in results.series.dims}
        elements = xr.DataArray(
            np.arange(np.prod([*own.values()], dtype=int)).reshape([*own.values()]), dims=own
        )
        self.has_truth = "truth" in data and set(data["truth"].dims) <= {*self.sizes, "replicate"}
        truth = data["truth"] if self.has_truth else xr.DataArray(0.0)
        columns = {
            VALUE: results.series * elements.size + elements,
            MCSE: truth.sum("replicate") if "replicate" in truth.dims else truth,
            _INDEX: present.copy(data=np.arange(present.size).reshape(present.shape)),
        }
        frame = tidy(present, columns)
        check_selection(select, results, frame)
        self.frame = selected(frame[present.values.ravel()], select)
        if self.frame.empty:
            raise StudyError(
                f"There is nothing to draw: no selected cell has {' and '.join(outputs)}."
            )

    def _at(self, rows: pd.DataFrame, variable: xr.Variable) -> Any:
        index = np.unravel_index(int(rows[_INDEX].iloc[0]), list(self.sizes.values()))
        at = dict(zip(self.sizes, index, strict=True))
        return variable.isel(at, missing_dims="ignore").values

    def completed(self, rows: pd.DataFrame) -> Any:
        """Return whether each replicate completed, in the first of `rows`."""
        return np.isin(self._at(rows, self.data.variables["status"]), [Status.OK, Status.WARNED])

    def values(self, rows: pd.DataFrame, name: str) -> Any:
        """Return a variable by replicate in the first of `rows`, NaN unless that completed."""
        return np.where(self.completed(rows), self._at(rows, self.data.variables[name]), np.nan)

    def mean(
        self, rows: pd.DataFrame, values: Any, measure: str = "mean"
    ) -> tuple[float, float, bool]:
        """Return the mean of the finite `values` by replicate, its MCSE, and if that is fragile.

        The error is that of `measure` in the first of `rows`.
        """
        column, blocks = values[:, None], int(self._at(rows, self.blocks))
        with np.errstate(all="ignore"):
            terms = Terms(RECIPES[measure], (column,), np.isfinite(column), blocks)
            mean, mcse, traits = terms.estimate()
        return mean.item(), mcse.item(), bool(traits.any())


def finite(*values: Any) -> Any:
    """Return arrays as rows, at the replicates where all are finite."""
    stacked = np.stack(values)
    return stacked[:, np.isfinite(stacked).all(axis=0)]
