"""The replicates of chosen cells, for the figures that show them one by one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simkit._analysis.io.display import (
    SampleMean,
    dependent_blocks,
    gaps_of,
    mean_of,
    owned_by_replicates,
    text_outputs,
)
from simkit._analysis.lazy import BYTES_TO_WORK_ON_A_VALUE, is_lazy, loaded, require_memory
from simkit._analysis.results import Results
from simkit._present.copies import owns_columns
from simkit._present.frames import MCSE, VALUE
from simkit._present.quantities import require_results
from simkit._present.selection import Selection, selected_frame
from simkit._spec.errors import StudyError, UnfitLevels
from simkit._spec.record import Status
from simkit._spec.stating.missing import require_available

_POSITION = "_position"
_COUNTED = [Status.OK, Status.WARNED]


class Samples:
    """Some outputs, in each selected cell that has them.

    Attributes
    ----------
    frame
        A row for each cell, and each element of an array output. Its value and MCSE are not
        statistics. They identify the series, element and truth, so that roles can be assigned as
        for a metric: rows that agree in both are copies of one sample.
    sizes
        The dimensions of the outputs, but for ``replicate``.
    has_truth
        Whether the figure is drawn `with_truth`, and there is one that fits the outputs.
    """

    def __init__(
        self, results: Results, outputs: Sequence[str], select: Selection, *, with_truth: bool
    ) -> None:
        require_results(results)
        self._results = results
        self._replicates = replicates = results.replicates
        self._blocks = dependent_blocks(results)
        present = _where_present(results, outputs)
        self.sizes = dict(present.sizes)
        self.has_truth = (
            with_truth and "truth" in replicates and self.fits(replicates.variables["truth"])
        )
        truth = replicates["truth"] if self.has_truth else xr.DataArray(0.0)
        identities = {
            VALUE: _sample_numbers(results, present),
            MCSE: loaded(truth.sum("replicate")) if "replicate" in truth.dims else truth,
        }
        shown = [*outputs, "truth"] if self.has_truth else outputs
        self._gaps = gaps_of(results, shown)
        owns = owns_columns(owned_by_replicates(results, present, shown))
        frame = selected_frame(results, present, identities | owns, select)
        if frame.empty:
            raise UnfitLevels(
                f"There is nothing to draw: no selected cell has {' and '.join(outputs)}."
            )
        # The position is kept as a column, since merging two frames would discard their index.
        self.frame = frame.assign(**{_POSITION: frame.index})

    def _at(self, rows: pd.DataFrame, variable: xr.Variable) -> Any:
        """Return a variable's values in the cell and element of the first of `rows`."""
        index = np.unravel_index(self.position(rows), list(self.sizes.values()))
        by_dim = dict(zip(self.sizes, index, strict=True))
        sample = variable.isel(by_dim, missing_dims="ignore")
        if is_lazy(sample):
            needed = BYTES_TO_WORK_ON_A_VALUE * sample.size
            advice = "Draw a metric instead, or use a machine with more memory."
            require_memory(needed, "A figure of a cell's single replicates", advice)
        return loaded(sample).values

    def fits(self, variable: xr.Variable) -> bool:
        """Whether a variable has no dimension that the outputs lack."""
        return set(variable.dims) <= {*self.sizes, "replicate"}

    def positions(self, rows: pd.DataFrame) -> Any:
        """Return where some rows are, counted along all of `sizes`."""
        return rows[_POSITION].to_numpy()

    def position(self, rows: pd.DataFrame) -> int:
        """Return where the first of `rows` is."""
        return int(self.positions(rows)[0])

    def is_dependent(self, rows: pd.DataFrame, output: str) -> bool:
        """Whether an output's replicates are dependent within a block, in the first of `rows`."""
        return bool(self._at(rows, dependent_blocks(self._results, [output])))

    def lacking_note(self, rows: pd.DataFrame) -> str:
        """Say how many replicates of some rows completed without the term or output, if any did."""
        if not self._gaps:
            return ""
        cells = [rows.iloc[[index]] for index in range(len(rows))]
        share = max(1 - self.completed(cell).sum() / self._succeeded(cell).sum() for cell in cells)
        if not share:
            return ""
        return f"Replicates that lack a term or output are left out: up to {100 * share:.3g}%."

    def _succeeded(self, rows: pd.DataFrame) -> Any:
        return np.isin(self._at(rows, self._replicates.variables["status"]), _COUNTED)

    def completed(self, rows: pd.DataFrame) -> Any:
        """Return whether each replicate completed and has the term, in the first of `rows`."""
        completed = self._succeeded(rows)
        for gaps in self._gaps:
            completed &= ~self._at(rows, gaps)
        return completed

    def values(self, rows: pd.DataFrame, name: str) -> Any:
        """Return a variable by replicate in the first of `rows`, NaN unless that completed."""
        values = self._at(rows, self._replicates.variables[name])
        return np.where(self.completed(rows), values, np.nan)

    def mean(self, rows: pd.DataFrame, values: Any, measure: str = "mean") -> SampleMean:
        """Return the mean of the finite `values`, which are by replicate.

        Its error is found as that of `measure` is in the first of `rows`.
        """
        return mean_of(values, int(self._at(rows, self._blocks)), measure)


def _where_present(results: Results, outputs: Sequence[str]) -> xr.DataArray:
    """Return the cells and elements in which each of the outputs has some replicate."""
    replicates = results.replicates
    stored = [
        name
        for name, variable in replicates.data_vars.items()
        if "replicate" in variable.dims and name != "status"
    ]
    for name in outputs:
        require_available("The output", name, stored)
        if name in text_outputs(results):
            raise StudyError(f"The output {name!r} is text. Draw it with sk.figures.shares.")
    counts = replicates["status"].isin(_COUNTED)
    first, *others = (
        loaded((replicates[name].notnull() & counts).any("replicate")) for name in outputs
    )
    present = first & (results.series >= 0)
    for other in others:
        present = present & other
    return present


def _sample_numbers(results: Results, present: xr.DataArray) -> xr.DataArray:
    """Return a number for each pair of a series and an element of the output."""
    sizes = {dim: size for dim, size in present.sizes.items() if dim not in results.series.dims}
    shape = tuple(sizes.values())
    elements = xr.DataArray(np.arange(np.prod(shape, dtype=int)).reshape(shape), dims=list(sizes))
    return results.series * elements.size + elements
