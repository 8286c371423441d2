"""The Kolmogorov distance in each cell of a claim, and its interval from the DKW band."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from simkit._analysis.claims.decision import Decision, decide
from simkit._analysis.claims.distributed.samples import ClaimedSamples, values_of
from simkit._analysis.expressions.probes import InCells, Probe
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.laws.by_cell import LawByCell
from simkit._analysis.laws.distance import Gap, band_half_width, widest_gap
from simkit._analysis.laws.distribution import Probabilities
from simkit._analysis.summary.stored_summary import CellFact
from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.declaring.claim import Claim
from simkit._spec.errors import StudyError
from simkit._spec.outputs.lacking import is_lacking

_NO_GAP = Gap(math.nan, math.nan, "", math.nan)


class _OneDistance(NamedTuple):
    gap: Gap
    size: int
    least: float = math.nan
    most: float = math.nan


@dataclass(frozen=True)
class Distances:
    """The distinct cells of one claim, each with an interval of level ``1 - alpha``.

    Attributes
    ----------
    count
        The replicates that completed and have the element.
    least, most
        The distance from the nearest and from the furthest law that the error of its simulated
        values allows. Without any, both are `value`.
    band
        The half-width of the DKW band. It is NaN for dependent replicates, where it does not hold.
    """

    claim: Claim
    samples: ClaimedSamples
    variants: Variants
    gaps: list[Gap]
    count: Array
    value: Array
    least: Array
    most: Array
    band: Array

    def limits(self, widening: Array | float = 1.0) -> tuple[Array, Array]:
        """Return the limits of each true distance, if the band is made so many times as wide."""
        reach = widening * self.band
        return np.maximum(self.least - reach, 0), np.minimum(self.most + reach, 1)

    def decide(self, widening: Array | float = 1.0) -> Decision:
        """Return what the intervals say, if the band is made so many times as wide."""
        return decide(self.claim.relation, self.claim.margin, *self.limits(widening))

    @property
    def runs_per_replicate(self) -> Array:
        """How many replicates have to be run for each one that has the element."""
        completed = self.variants.cells.completed_count[self.samples.cell]
        return np.where(self.count > 0, completed / self.count, 1)

    def depends_on(self, probe: Probe) -> Array:
        """Return whether each sample is among the elements of a probe."""
        summary, cells, samples = self.variants.summary, self.variants.cells, self.samples
        match probe:
            case InCells.LACKING:
                return np.asarray(self.count < cells.completed_count[samples.cell])
            case InCells.UNDEFINED:
                return np.isnan(self.value)
            case InCells.DEPENDENT:
                by_cell = cells.for_variables([samples.output]).dependent
            case InCells.MADE_FROM_SIMULATED:
                by_cell = summary.by_cell(CellFact.SCORED_WITH_SIMULATED) > 0
                sources = summary.ownership.by_output.get(samples.output, ())
                for name in summary.repeats().keys() & sources:
                    is_simulated = summary.repeats()[name].notnull()
                    is_simulated = is_simulated.any(set(is_simulated.dims) - set(cells.dims))
                    by_cell = by_cell | cells.take(is_simulated, np.arange(cells.size))
            case _:
                by_cell = self.variants.probes.get(probe, np.zeros(cells.size, bool))
        return np.asarray(by_cell[samples.cell])


def measure_distances(
    claim: Claim, samples: ClaimedSamples, variants: Variants, alpha: float
) -> Distances:
    """Measure each sample's distance from its law.

    The band and each simulated value that the law names have an equal share of `alpha`.
    """
    cells = variants.cells
    repeats = variants.summary.repeats()
    simulated = {name: repeats[name] for name in samples.law.known if name in repeats}
    alpha /= 1 + len(simulated)
    measured = []
    for position, values in zip(samples.positions, values_of(claim, samples, cells), strict=True):
        ordered = np.sort(values[~is_lacking(values)].astype(float))
        measured.append(_measure_one(ordered, samples.law, position, simulated, alpha))
    count = np.array([one.size for one in measured])
    is_dependent = cells.for_variables([samples.output]).dependent[samples.cell]
    return Distances(
        claim=claim,
        samples=samples,
        variants=variants,
        gaps=[one.gap for one in measured],
        count=count,
        value=np.array([one.gap.distance for one in measured]),
        least=np.array([one.least for one in measured]),
        most=np.array([one.most for one in measured]),
        band=np.where(is_dependent, np.nan, band_half_width(count, alpha)),
    )


def _measure_one(
    ordered: Array, law: LawByCell, position: int, simulated: dict[str, xr.Variable], alpha: float
) -> _OneDistance:
    """Return a sorted sample's distance from its law, and from the others that are as plausible."""
    distribution = law.at(position)
    if not ordered.size or np.isnan(ordered).any() or np.isnan(distribution.median):
        return _OneDistance(_NO_GAP, ordered.size)
    plausible = [distribution.probabilities(ordered)]
    gap = widest_gap(ordered, plausible[0])
    limits = _limits_of_simulated(law, position, simulated, alpha)
    if not limits:
        return _OneDistance(gap, ordered.size, gap.distance, gap.distance)
    for corner in itertools.product(*limits.values()):
        shifted = law.with_values(position, dict(zip(limits, corner, strict=True)))
        plausible.append(shifted.probabilities(ordered))
    # A limit at which the law is invalid, as a negative scale is, leaves any law possible.
    lowest = Probabilities(*np.nan_to_num(np.min(plausible, axis=0), nan=0))
    highest = Probabilities(*np.nan_to_num(np.max(plausible, axis=0), nan=1))
    least = widest_gap(ordered, Probabilities(lowest.below, highest.at_most)).distance
    most = widest_gap(ordered, Probabilities(highest.below, lowest.at_most)).distance
    return _OneDistance(gap, ordered.size, max(least, 0), most)


def _limits_of_simulated(
    law: LawByCell, position: int, simulated: dict[str, xr.Variable], alpha: float
) -> dict[str, tuple[float, float]]:
    """Return the t limits of each value that is simulated in one cell, from its repeats."""
    limits = {}
    for name, variable in simulated.items():
        repeats = law.arguments.value_at(position, variable)
        if np.isnan(repeats).all():
            continue
        if repeats.ndim > 1:
            raise StudyError(
                f"A law names {name!r}, a simulated array that the output has no dimension for. "
                "Its error cannot be allowed for: simulate the one number that the law needs."
            )
        repeats = repeats[~np.isnan(repeats)]
        error = repeats.std(ddof=1) / math.sqrt(repeats.size)
        reach = -special.stdtrit(repeats.size - 1, alpha / 2) * error
        limits[name] = (repeats.mean() - reach, repeats.mean() + reach)
    return limits
