"""The `Record` of exports of format 1, which do not say all that one holds."""

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import broadcast
from simkit._analysis.summary.cells import Cells
from simkit._analysis.summary.stored_summary import CellFact, Summary
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.about import About
from simkit._spec.lazy import computed


def returned_of(replicates: xr.Dataset, summary: Summary) -> xr.Dataset:
    """Return `Record.returned`. Each output is used by a standard measure, or names a metric."""
    used = {name for standard in summary.standard.values() for name in standard.inputs.values()}
    has_results = summary.values.variables["completed"] > 0
    returned = {}
    for name, variable in replicates.data_vars.variables.items():
        if name in (used | set(summary.metric_names)) - {"status", "truth"}:
            flags = variable.notnull().any("replicate")
            flags = flags.copy(data=computed(flags.data))
            # An output that is NaN throughout shows only in the measures that it defines.
            for metric, standard in summary.standard.items():
                defined = summary.defined[metric]
                if name in standard.inputs.values() and defined.dims == flags.dims:
                    flags = flags | (defined & has_results)
            returned[name] = flags
    return xr.Dataset(returned, replicates.drop_dims("replicate").coords)


def data_cells_of(cells: Cells, summary: Summary, about: About) -> Array:
    """Return `Record.data_cell` by flat cell.

    The earliest exports do not have it. Their data are taken to depend on the factors that all
    the estimators' results depend on.
    """
    stored = summary.by_cell(CellFact.FAMILY)
    if stored.any():
        return np.asarray(stored - 1)
    numbers = np.full(cells.size, -1)
    for dgp, by_estimator in about["uses"].items():
        rows = cells.of_dgps([dgp])
        keys = pd.DataFrame({"dgp": dgp}, index=range(cells.size))
        for factor in about["factors"]:
            if all(factor in used for used in by_estimator.values()):
                keys[factor] = broadcast(cells.series[factor].variable, cells.series.sizes).ravel()
        numbers[rows] = numbers.max() + 1 + keys[rows].groupby(list(keys)).ngroup()
    return numbers
