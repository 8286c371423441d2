"""When to stop adding replicates. It depends on the results so far, and on nothing else."""

import numpy as np

from simkit._analysis.claims.verdicts import HEAVY_TAIL
from simkit._analysis.expressions.variants import Sampled, Variants
from simkit._analysis.results import Results
from simkit._analysis.uncertainty.halves import Array, Spread
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.record import Record
from simkit._spec.until import Until

_UNSEEN_EVENTS = 2
"""A proportion's error is reckoned with this many more events, as by Agresti and Coull (1998)."""
_FEWEST_BLOCKS = 8


def planned_looks(until: Until) -> int:
    """Return how many replicate counts a cell can go through: start, twice that, ..., limit."""
    return 1 + (-(-until.limit // until.start) - 1).bit_length()


def next_counts(results: Results, record: Record, until: Until, counts: Array) -> Array:
    """Return the replicates that each data cell should have next: `counts` itself to stop."""
    grow = np.zeros(len(counts), bool)
    data_cell = record.data_cell.values.ravel()
    for metric, target in until.mcse.items():
        grow[data_cell[_imprecise(results, metric, target) & (data_cell >= 0)]] = True
    # No count can be promised against a heavy tail, but more replicates may yet show it finite.
    verdicts = results.verdicts
    heavy = verdicts["reason"].str.startswith(HEAVY_TAIL)
    if until.decided and (verdicts["replicates_needed"].notna() | heavy).any():
        grow[:] = True
    return np.where(grow, np.maximum(np.minimum(2 * counts, until.limit), counts), counts)


def _imprecise(results: Results, metric: str, target: float) -> Array:
    """Return the cells in which a metric misses its target, and more replicates would help."""
    if metric not in results.metrics:
        if results._variants.cells.outputs_unknown:
            return np.zeros(results.series.size, bool)
        raise StudyError(
            f"until(mcse=...) names {metric!r}, which is not a metric of the study."
            f"{did_you_mean(metric, results.metrics)} It has: {', '.join(results.metrics)}."
        )
    variants = results._variants
    mcse = variants.flat(results.summary.variables[f"{metric}_mcse"])
    value = variants.flat(results.summary.variables[metric])
    precise = mcse <= target
    if metric in variants.random:
        sampled = variants.sampled(metric)
        precise = np.sqrt(mcse**2 + _UNSEEN_EVENTS * sampled.step**2) <= target
        precise &= _trusted(variants, metric, sampled)
    return np.asarray((np.isfinite(value) & ~precise).reshape(len(value), -1).any(axis=1))


def _trusted(variants: Variants, metric: str, sampled: Sampled) -> Array:
    """Return where an MCSE is fit to stop on.

    With skewed terms a low MCSE mostly means a missed tail, so stopping on it biases the value.
    Cochran's rule asks for 25 times the squared skewness in replicates. A sample understates a
    skewness above 3 or so, and the count asked for then grows with its fourth power.
    """
    value, cells = sampled.value, variants.cells
    by_cell = (-1,) + (1,) * (value.ndim - 1)
    count, blocks = cells.completed_count.reshape(by_cell), cells.blocks.reshape(by_cell)
    traits = variants.summary.traits(metric).reshape(value.shape)
    if metric in variants.summary.halves:
        # The skew of a hundred groups is too noisy to be scaled up to that of the replicates.
        too_skewed = np.abs(Spread.of(value, sampled.halves).skew) > 0.2
    else:
        squared = variants.skews(metric)[0] ** 2 * count
        too_skewed = count < 25 * squared * np.maximum(1, squared / 9)
    too_skewed &= ~sampled.bounded & ~has(traits, Trait.QUANTILE | Trait.COARSE)
    enough = np.where(blocks > 0, blocks >= _FEWEST_BLOCKS, ~too_skewed)
    return np.asarray(enough & ~has(traits, Trait.TAIL))
