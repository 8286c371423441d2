"""When to stop adding replicates. It depends on the results so far, and on nothing else."""

import math

import numpy as np
from scipy import special

from simkit._analysis.results import Results
from simkit._analysis.summary.families import families
from simkit._analysis.summary.sampling import Sampled, Sampling
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.spread import Spread
from simkit._analysis.uncertainty.traits import Trait, has
from simkit._spec.declaring.until import Until
from simkit._spec.errors import StudyError
from simkit._spec.record import Record
from simkit._spec.stating.missing import next_step

_LEVEL = 0.95
_UNSEEN_EVENTS = 2
"""A proportion's error is reckoned with this many more events, as by Agresti and Coull (1998)."""
_FEWEST_BLOCKS = 8
_REPLICATES_PER_SQUARED_SKEW = 25
"""Cochran's rule for when a mean is close enough to normal."""
_MOST_SKEW = 1 / math.sqrt(_REPLICATES_PER_SQUARED_SKEW)
"""The same rule, for the skewness of the estimate itself."""
_MOST_RELIABLE_SKEW = 3
"""A sample understates a skewness above this, so the count then grows with its fourth power."""


def planned_looks(until: Until) -> int:
    """Return how many replicate counts a cell can go through: start, twice that, ..., limit."""
    looks, count = 1, until.start
    while count < until.limit:
        looks += 1
        count *= 2
    return looks


def next_counts(results: Results, record: Record, until: Until, counts: Array) -> Array:
    """Return the replicates that each data cell should have next: `counts` itself to stop."""
    grow = np.zeros(len(counts), bool)
    data_cell, family = record.data_cell.values.ravel(), families(record)
    for metric, target in until.mcse.items():
        # Paired cells grow together, since unpaired replicates would add noise to a difference.
        imprecise = family[_imprecise(results, metric, target) & (family >= 0)]
        grow[data_cell[np.isin(family, imprecise)]] = True
    if until.decided and _more_could_decide(results):
        grow[:] = True
    doubled = np.maximum(np.minimum(2 * counts, until.limit), counts)
    return np.where(grow, doubled, counts)


def _more_could_decide(results: Results) -> bool:
    # No count can be promised against a heavy tail, but more replicates may yet show it finite.
    promised = bool(results.verdicts["replicates_needed"].notna().any())
    return promised or results.internals.held_by_heavy_tail


def _imprecise(results: Results, metric: str, target: float) -> Array:
    """Return the cells in which a metric misses its target, and more replicates would help."""
    variants = results.internals.variants
    if metric in results.derived:
        return np.full(results.series.size, _derived_is_imprecise(results, metric, target))
    if metric not in results.metrics:
        if variants.cells.outputs_unknown:
            return np.zeros(results.series.size, bool)
        raise StudyError(
            f"until(mcse=...) names {metric!r}, which is not a metric of the study."
            f"{next_step(metric, results.metrics)} It has: {', '.join(results.metrics)}."
        )
    sampling = variants.sampling
    value, mcse = sampling.values(metric), sampling.mcse(metric)
    # Where a simulated value's error alone exceeds the target, replicates are added only until
    # theirs is the smaller part. No number of them could then lower the MCSE by a third.
    lasting = _lasting_error(sampling, metric)
    room = np.where(lasting < target, np.sqrt(np.abs(target**2 - lasting**2)), lasting)
    if metric in variants.random_variables:
        sampled = sampling.sampled(metric)
        with_unseen_events = np.sqrt(mcse**2 + _UNSEEN_EVENTS * sampled.step**2)
        precise = (with_unseen_events <= room) & _fit_to_stop_on(sampling, metric, sampled)
    else:
        precise = mcse <= room
    return np.asarray((np.isfinite(value) & ~precise).reshape(len(value), -1).any(axis=1))


def _derived_is_imprecise(results: Results, name: str, target: float) -> bool:
    """Whether a derived quantity misses its target anywhere. It may use any cell, so all grow.

    The width of its interval is used, since that allows for skew and for events not yet seen.
    """
    evaluated = results.evaluate(name, level=_LEVEL)
    error = (evaluated["upper"] - evaluated["lower"]) / (2 * special.ndtri((1 + _LEVEL) / 2))
    return bool((np.isfinite(evaluated["value"]) & ~(error <= target)).any())


def _lasting_error(sampling: Sampling, metric: str) -> Array:
    """Return the part of a metric's MCSE that comes from simulated values."""
    squared = sampling.values(f"{metric}_mcse") ** 2 - sampling.mcse(metric) ** 2
    return np.asarray(np.sqrt(np.fmax(squared, 0)))


def notes_on_targets(results: Results, until: Until) -> list[str]:
    """Say which targets the error of simulated values has put out of reach."""
    sampling = results.internals.variants.sampling
    lasting = {
        metric: _lasting_error(sampling, metric).max()
        for metric in until.mcse
        if metric in results.metrics
    }
    return [
        f"The MCSE of {metric} cannot reach {until.mcse[metric]:g}, since simulated values alone "
        f"give it up to {error:.2g}. More replicates would not help, but more repeats in "
        "sk.simulated would."
        for metric, error in lasting.items()
        if error >= until.mcse[metric]
    ]


def _fit_to_stop_on(sampling: Sampling, metric: str, sampled: Sampled) -> Array:
    """Return where a metric's MCSE can be trusted."""
    traits = sampling.traits(metric)
    cells = sampling.cells
    blocks = np.where(
        has(traits, Trait.BY_BLOCK),
        with_trailing_axes(cells.for_variables(cells.replicates).blocks, traits.ndim),
        with_trailing_axes(cells.blocks, traits.ndim),
    )
    skew_matters = ~sampled.bounded & ~has(traits, Trait.QUANTILE | Trait.COARSE)
    too_skewed = skew_matters & _too_skewed(sampling, metric, sampled)
    enough = np.where(blocks > 0, blocks >= _FEWEST_BLOCKS, ~too_skewed)
    return np.asarray(enough & ~has(traits, Trait.HEAVY_TAIL))


def _too_skewed(sampling: Sampling, metric: str, sampled: Sampled) -> Array:
    """Return where a metric has too few replicates for the skew of its terms.

    With skewed terms a low MCSE mostly means a missed tail, so stopping on it biases the value.
    """
    if metric in sampling.summary.halves:
        # The skew of a hundred groups is too noisy to be scaled up to that of the replicates.
        return np.asarray(np.abs(Spread.of(sampled.value, sampled.halves).skew) > _MOST_SKEW)
    count = sampling.replicates_behind(metric)
    squared_skew = sampling.skew(metric).value ** 2 * count  # Of the terms, not of their mean.
    understatement = np.maximum(1, squared_skew / _MOST_RELIABLE_SKEW**2)
    return np.asarray(count < _REPLICATES_PER_SQUARED_SKEW * squared_skew * understatement)
