"""When to stop adding replicates. It depends on the results so far, and on nothing else."""

import numpy as np

from simkit._analysis.halves import Array, Spread
from simkit._analysis.results import Results
from simkit._analysis.traits import Trait, has
from simkit._analysis.verdicts import HEAVY_TAIL
from simkit._spec.errors import StudyError, did_you_mean
from simkit._spec.record import Record
from simkit._spec.until import Until

_UNSEEN_EVENTS = 2
"""A proportion's error is reckoned with this many more events, as by Agresti and Coull (1998)."""
_MOST_SKEW = 0.2
"""Cochran's rule, that R exceed 25 times the squared skewness of the terms, as the skewness of
their mean. Beyond it a low MCSE mostly means a missed tail, so stopping on it biases the value."""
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
        traits = variants.summary.traits(metric).reshape(value.shape)
        blocks = variants.cells.blocks.reshape((-1,) + (1,) * (value.ndim - 1))
        skew = np.where(np.isnan(sampled.skew), Spread.of(value, sampled.halves).skew, sampled.skew)
        has_own_rule = sampled.bounded | has(traits, Trait.QUANTILE | Trait.COARSE) | (blocks > 0)
        precise = np.sqrt(mcse**2 + _UNSEEN_EVENTS * sampled.step**2) <= target
        precise &= ~has(traits, Trait.TAIL) & (has_own_rule | ~(np.abs(skew) > _MOST_SKEW))
        precise &= (blocks == 0) | (blocks >= _FEWEST_BLOCKS)
    return np.asarray((np.isfinite(value) & ~precise).reshape(len(value), -1).any(axis=1))
