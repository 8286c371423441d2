"""A `Record` of replicates that the engine did not produce."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.lazy import loaded
from simkit._spec.about import new_about
from simkit._spec.record import FAILURE_COLUMNS, Record, Status


def record_of(replicates: xr.Dataset, outputs: Sequence[str], name: str) -> Record:
    """Return the record of a Dataset laid out like `Record.replicates`, with no cell a copy."""
    wanted = loaded((replicates["status"] != int(Status.ABSENT)).any("replicate")).rename(None)
    factors = [str(dim) for dim in wanted.dims if dim not in ("dgp", "estimator")]
    estimators = wanted["estimator"].values.tolist() if "estimator" in wanted.dims else [""]
    # An estimator returns an output if it does so anywhere: a cell that is all NaN is not excused.
    returned = {
        output: wanted & loaded(replicates[output].notnull().any([*factors, "replicate"]))
        for output in outputs
    }
    numbers = wanted.copy(data=np.arange(wanted.size).reshape(wanted.shape))
    uses = {"": dict.fromkeys(estimators, factors)}
    return Record(
        replicates=replicates,
        returned=xr.Dataset(returned),
        series=numbers.where(wanted, -1),
        # The estimator is the last cell dimension, so the cells of one data set are consecutive.
        data_cell=(numbers // len(estimators)).where(wanted, -1),
        failures=pd.DataFrame(columns=list(FAILURE_COLUMNS)),
        about=new_about(name, factors, uses, replicates.sizes["replicate"]),
    )
