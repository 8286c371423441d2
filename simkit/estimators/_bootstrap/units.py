"""A statistic of rows as a statistic of units, so that all else can treat a cluster as one row.

The resamples, the jackknife and the nested bootstrap then respect clusters with no work of their
own. They find the strata in the `Scheme`. A design is read from the data, so it serves one
replicate.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from simkit._compiled.bootstrap.resampling import Rows, rows_of_clusters
from simkit._compiled.bootstrap.statistics import row_totals
from simkit.estimators._bootstrap.design.groups import Groups
from simkit.estimators._bootstrap.design.reading import Design, SampleDesign
from simkit.estimators._bootstrap.schemes import BLOCKS, Scheme, scheme_for
from simkit.estimators._bootstrap.statistics.named import Columns, Mean
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats

Evaluate = Callable[[Sequence[Rows], int], Floats]

_FEWEST_UNITS = 5
"""In strata smaller than this, the standard error falls short by more than a tenth."""


def scheme_under(
    design: Design, name: str, resample_size: Any, block_length: Any, rate: Any
) -> Scheme:
    """Return the scheme that draws a design's units, and refuse one that cannot."""
    if name in BLOCKS:
        raise ValueError(
            f"resampling={name!r} draws blocks of one series, so it cannot take strata or "
            "clusters. To keep each of several series whole, pass only clusters."
        )
    strata = tuple(sample.strata for sample in design.by_sample)
    units = tuple(sample.units for sample in design.by_sample)
    if name == "bootknife":
        strata = tuple(own or Groups.single(size) for own, size in zip(strata, units, strict=True))
    if any(strata) and (name == "subsample" or resample_size is not None):
        raise ValueError(
            "with strata or the bootknife, a resample keeps the size of each stratum, so it cannot "
            "take resample_size or resampling='subsample'."
        )
    scheme = scheme_for(name, units, resample_size, block_length, rate)
    return scheme._replace(strata=strata) if any(strata) else scheme


def check_intervals(scheme: Scheme, intervals: Sequence[str]) -> None:
    """Refuse or warn of the intervals that a scheme's strata would make wrong.

    Drawing all m units of a stratum gives (m - 1) / m of its variance. That does not fade as
    strata are added, but it cancels in a studentized pivot.
    """
    if scheme.name == "bootknife":
        if "studentized" in intervals:
            raise ValueError(
                "interval='studentized' allows for small strata itself, and resampling='bootknife' "
                "would do so again. Use resampling='iid'."
            )
        return
    of_several = [strata for strata in scheme.strata if strata and len(strata.sizes) > 1]
    are_small = any(strata.sizes.mean() < _FEWEST_UNITS for strata in of_several)
    if are_small and set(intervals) != {"studentized"}:
        warnings.warn(
            f"The strata average under {_FEWEST_UNITS} rows or clusters, so se and the intervals "
            "are too small. Use resampling='bootknife', or interval='studentized'.",
            RuntimeWarning,
            stacklevel=5,
        )


def over_units(evaluate: Evaluate, design: Design | None) -> Evaluate:
    """Turn a function of batches of rows into one of batches of units."""
    clusters = [sample.clusters for sample in design.by_sample] if design else []
    if not any(clusters):
        return evaluate

    def on_units(rows: Sequence[Rows], first: int) -> Floats:
        units = [lines[0] for lines in rows]
        # Unequal clusters give resamples of unequal lengths, and a batch holds only one length.
        lengths = np.array(list(map(_row_counts, units, clusters)))
        order = np.lexsort(lengths)
        changes = np.flatnonzero(np.diff(lengths[:, order]).any(axis=0)) + 1
        values = []
        for alike in np.split(order, changes):
            batches = [lines[alike] for lines in units]
            values.append(
                evaluate(list(map(_rows, batches, clusters, lengths[:, alike[0]])), first)
            )
        return np.concatenate(values, axis=2)[:, :, order.argsort()]

    return on_units


def _row_counts(units: Rows, clusters: Groups | None) -> Rows:
    if clusters is None:
        return np.full(len(units), units.shape[1])
    return np.asarray(clusters.sizes[units].sum(axis=1))


def _rows(units: Rows, clusters: Groups | None, length: int) -> Rows:
    if clusters is None:
        return units[None]
    return rows_of_clusters(units, clusters.members, clusters.bounds, length)[None]


class OfUnits(Statistic):
    """Any statistic under a design. Its formulas for independent rows do not apply."""

    def __init__(self, of_rows: Statistic, design: Design) -> None:
        self.of_rows = of_rows
        self.estimate = of_rows.estimate
        self.shape = of_rows.shape
        self.labels = of_rows.labels
        self.has_clusters = any(sample.clusters for sample in design.by_sample)
        units = sum(sample.units for sample in design.by_sample)
        self.width = of_rows.width * math.ceil(sum(design.samples.sizes) / units)
        self._evaluate = over_units(of_rows.evaluate, design)

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        return self._evaluate(rows, first)

    def left_out(self) -> list[Floats] | None:
        return None if self.has_clusters else self.of_rows.left_out()


class MeanOfUnits(Statistic):
    """The mean of one column under a design: the units' total over their number of rows."""

    def __init__(self, mean: Mean, design: SampleDesign) -> None:
        self.estimate = mean.estimate
        self.stream = mean.stream
        self.strata = design.strata
        unit_of_row = design.clusters.codes if design.clusters else np.arange(design.units)
        # Deviations from the estimate keep every digit, and are exactly 0 for constant data.
        [deviations] = mean.values - mean.estimate
        self.totals = np.bincount(unit_of_row, deviations).astype(np.float64)
        self.sizes = np.bincount(unit_of_row).astype(np.float64)

    def evaluate(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        units = rows[self.stream]
        shifts = row_totals(self.totals[None], units) / row_totals(self.sizes[None], units)
        return (self.estimate + shifts)[None]

    def left_out(self) -> list[Floats]:
        return [((self.totals.sum() - self.totals) / (self.sizes.sum() - self.sizes))[None, None]]

    def errors(self, rows: Sequence[Rows], first: int = 0) -> Floats:
        """Return the linearised standard error of a ratio, which survey sampling uses.

        With e a unit's total less the mean times its size, the variance is the sum over strata of
        their units' count times the variance of their e, over the squared number of rows.
        """
        [units] = rows[self.stream]
        strata = self.strata or Groups.single(units.shape[1])
        units = units[:, strata.members]
        totals, sizes = self.totals[units], self.sizes[units]
        row_counts = sizes.sum(axis=1, keepdims=True)
        residuals = totals - totals.sum(axis=1, keepdims=True) / row_counts * sizes
        starts, counts = strata.bounds[:-1], strata.sizes
        residuals -= np.repeat(np.add.reduceat(residuals, starts, axis=1) / counts, counts, axis=1)
        variances = np.add.reduceat(np.square(residuals), starts, axis=1) / (counts - 1)
        return np.asarray(np.sqrt((counts * variances).sum(axis=1)) / row_counts.T)[None]


def under_design(statistic: Statistic, design: Design | None) -> Statistic:
    """Return a statistic whose rows are the units of a design, if there is one."""
    if design is None:
        return statistic
    if isinstance(statistic, Mean):
        return MeanOfUnits(statistic, design.by_sample[statistic.stream])
    if isinstance(statistic, Columns) and isinstance(statistic.samples[0][0], Mean):
        means = [[under_design(mean, design) for mean in sample] for sample in statistic.samples]
        columns = Columns(means, statistic.shape, statistic.paired)
        columns.labels = statistic.labels
        return columns
    return OfUnits(statistic, design)
