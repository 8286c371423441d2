"""Which cells are paired, replicate by replicate, because they draw the same random numbers.

A family is the data cells of one dgp that differ only in its common factors. In a dgp that has
none, each data cell is a family by itself. The replicates of different families are independent.
"""

import numpy as np
import pandas as pd

from simkit._analysis.lazy import broadcast
from simkit._analysis.summary.cells import Cells
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.record import Record


def families(record: Record) -> Array:
    """Return, by flat cell, the least data cell of its family, or -1 if the cell is left out."""
    family = np.array(record.data_cell.values).ravel()
    series = record.series
    for dgp, common in record.about.get("common", {}).items():
        of_dgp = Cells.of(record).of_dgps([dgp]) & (family >= 0)
        levels = [
            broadcast(series[factor].variable, series.sizes).ravel()[of_dgp]
            for factor in common["independent"]
        ]
        if levels:
            family[of_dgp] = (
                pd.Series(family[of_dgp]).groupby(levels, dropna=False).transform("min")
            )
        elif of_dgp.any():
            family[of_dgp] = family[of_dgp].min()
    return family


def places_in_families(record: Record) -> Array:
    """Return, by flat cell, the rank of its data cell within its family, from 0."""
    data_cell = record.data_cell.values.ravel()
    if "common" not in record.about:
        return np.zeros(data_cell.size, int)
    ranks = pd.Series(data_cell).groupby(families(record)).rank("dense")
    return np.asarray(ranks - 1, int)
