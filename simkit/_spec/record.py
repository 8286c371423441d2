"""What the engine hands to the analysis."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING

from simkit._spec.about import About

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from simkit._spec.outputs.messages import Messages


class Status(IntEnum):
    """The codes of the ``status`` variable in `Results.replicates`."""

    EXCLUDED = -3
    """Completed, but set aside by `Results.reanalyse`. It was attempted, and has not failed."""
    ABSENT = -2
    """Not wanted: left out by ``where``, or beyond this cell's replicate count."""
    PENDING = -1
    """Wanted, but not run yet."""
    OK = 0
    WARNED = 1
    """Completed, with a warning."""
    ERROR = 2
    TIMEOUT = 3
    CRASH = 4


STATUS_WORDS = {status.name.lower(): status for status in Status}
"""Each status by the word that a table of fits has for it."""
STATUS_ATTRIBUTES = {
    "flag_values": [int(status) for status in Status],
    "flag_meanings": " ".join(STATUS_WORDS),
}
"""The codes of ``status``, as netCDF's CF conventions describe them."""

FAILURE_KINDS = {
    Status.WARNED: "warning",
    Status.ERROR: "error",
    Status.TIMEOUT: "timeout",
    Status.CRASH: "crash",
}
FAILURE_COLUMNS = ("kind", "message", "count", "estimator", "cell", "replicate", "traceback")
_STATUS_BYTES = 1
_NUMBER_BYTES = 8


def bytes_per_replicate(numbers: int) -> int:
    """Return what one replicate of one cell takes, if it has some `numbers` beside its status."""
    return _STATUS_BYTES + _NUMBER_BYTES * numbers


@dataclass(frozen=True)
class Record:
    """The stored replicates of a study, with what is needed to read them.

    A cell is one position along `cell_dims`: ``dgp`` if the study has a dict of them, then the
    factors (or ``scenario``, with the factors as coordinates along it), then ``estimator`` if the
    study has estimators. There may be no cell dimensions at all.

    Attributes
    ----------
    replicates
        ``status`` (int8) over the cell dimensions and ``replicate``, in that order. Each output
        (float64) has those dimensions and then its own, and is NaN unless the status is OK or
        WARNED. ``truth`` and the known values have only the cell dimensions that they depend on,
        then ``replicate`` if they vary by replicate, then their own. The ``replicate`` coordinate
        counts from 0. Coordinates hold labels: all numbers or all strings, never None or bool.

        If they are large, every variable along ``replicate`` is a dask array (see `lazy`). All have
        the same chunks, and are whole along their own dimensions.

        A text output is an array of objects: strings, and NaN as above. Its attribute
        ``categories`` lists them all, in the summary's order. `text_outputs` makes and reads it.

        Where a completed replicate lacks an element that its cell returns on others, the value is
        the NaN `lacking.LACKING`. Text has a plain NaN there, since it is never returned as NaN.
    returned
        A boolean variable for each output, over the cell dimensions and the output's own: whether
        that cell returns it on any replicate. It tells an output that is NaN from one that is
        absent.
    series
        An integer over the cell dimensions, -1 where ``where`` leaves the cell out. Cells that
        share a number are copies of one computation, broadcast along a factor that it ignores.
    data_cell
        An integer over the cell dimensions, from 0, and -1 where the cell is left out. Cells that
        share a number see the same data sets and have the same replicate count.
    failures
        One row for each distinct kind ("error", "timeout", "crash" or "warning"), message and
        estimator, with `FAILURE_COLUMNS`. ``cell`` is a dict of labels, such that
        ``sk.replay(study, replicate, **cell)`` repeats the first occurrence.
    about
        Where the results came from.
    repeats
        For each simulated value, the repeats of which it is the mean. They lie along a first
        dimension of their own, followed by the value's. They are NaN where it has fewer, or none.
    added
        For each output of a transform, a boolean over the cell dimensions: whether the cell has it
        from a transform alone, and not from its estimator.
    messages
        That of each replicate that failed or warned. None if none did, or if none were kept.
    """

    replicates: xr.Dataset
    returned: xr.Dataset
    series: xr.DataArray
    data_cell: xr.DataArray
    failures: pd.DataFrame
    about: About
    repeats: dict[str, xr.Variable] = field(default_factory=dict)
    added: dict[str, xr.Variable] = field(default_factory=dict)
    messages: Messages | None = None

    @property
    def cell_dims(self) -> tuple[str, ...]:
        """The dimensions that locate a cell."""
        return tuple(str(dim) for dim in self.series.dims)
