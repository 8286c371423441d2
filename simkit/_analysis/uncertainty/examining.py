"""What kind of statistic a user's function is, as far as its error is concerned.

Custom metrics and expressions of the replicates both come here. The half-samples give `Symptoms`,
and `examine` follows those up by calling the function on chosen inputs.
"""

from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import group_influences
from simkit._analysis.uncertainty.order import jump_limits, jumps, no_limits
from simkit._analysis.uncertainty.outliers import outlier_step, response_to_heavy_inputs
from simkit._analysis.uncertainty.quantiles import as_quantile
from simkit._analysis.uncertainty.spread import Spread
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._analysis.uncertainty.tails import heavy_tails
from simkit._analysis.uncertainty.traits import Trait, has, marked

_FEWEST_REPLICATES = 4
_ROUGH = 0.01
"""A quantile has more of its variance than this in a part that is not linear in the groups."""
_SHARE_TO_INHERIT_A_TAIL = 0.15
"""A statistic has inherited the heavy tail of an input if one group has this share of its
variance."""


class Symptoms(NamedTuple):
    """What the half-samples alone show of each element of a statistic."""

    mcse: Array
    skew: Array
    tails: Array
    """The tail traits of the groups' influences."""
    concentrated: Array
    """Whether one group has much of the variance."""
    jumpy: Array
    """Whether it takes only a few values."""
    rough: Array
    """Whether it is jumpy, or otherwise far from linear in the groups."""

    @classmethod
    def of(cls, value: Array, halves: Array) -> "Symptoms":
        """Read the symptoms from half-samples of single replicates, and never of whole blocks.

        Tails and jumps belong to the law of one replicate, which dependence does not change. A
        few blocks would be too few to show them.
        """
        spread = Spread.of(value, halves)
        jumpy = jumps(halves)
        return cls(
            mcse=spread.mcse,
            skew=spread.skew,
            tails=np.where(spread.mcse > 0, heavy_tails(group_influences(value, halves)), 0),
            concentrated=spread.concentration > _SHARE_TO_INHERIT_A_TAIL,
            jumpy=jumpy,
            rough=jumpy | (spread.roughness > _ROUGH),
        )

    def at(self, index: int) -> "Symptoms":
        """Return the symptoms at one position of the first axis."""
        return Symptoms(*(field[index] for field in self))


class Findings(NamedTuple):
    """What an interval must allow for in each element of a statistic, beyond its half-samples."""

    traits: Array
    limits: Array
    """As described in `order`. They are NaN for an element that has none."""
    step: Array
    """How far one unseen outlier would move it. See `outlier_step`."""

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Findings":
        """Return the findings of an ordinary statistic."""
        return cls(np.zeros(shape, np.uint8), no_limits(shape), np.zeros(shape))


def examine(
    statistic: Statistic, symptoms: Symptoms, *, events: Array, is_total: bool, dependent: bool
) -> Findings:
    """Return what is unusual about a statistic.

    Parameters
    ----------
    events
        Which elements count events, as a proportion does. Those have a rule of their own.
    is_total
        Whether it grows with the number of replicates, so that parts of them give it no limits.
    dependent
        Whether the replicates of a block are dependent.
    """
    ordinary = Findings.none(statistic.value.shape)
    if statistic.count < _FEWEST_REPLICATES or not statistic.inputs:
        return ordinary
    worth_trying = symptoms.rough.any() or statistic.terms is not None
    if worth_trying and not is_total and (quantile := as_quantile(statistic)) is not None:
        traits = _as_lower_bound(quantile.traits) if dependent else quantile.traits
        return ordinary._replace(traits=traits, limits=quantile.limits)

    traits = np.where(events, 0, _tails(statistic, symptoms)).astype(np.uint8)
    limits, step = ordinary.limits, ordinary.step
    jumpy = symptoms.jumpy & ~events
    if jumpy.any() and not is_total:
        limits, coarse = jump_limits(
            statistic.on_replicates, statistic.count, statistic.value, jumpy
        )
        traits = np.where(coarse > 0, coarse, traits)
    may_be_steep = ~(events | jumpy | statistic.is_mean)
    if may_be_steep.any():
        step = np.where(may_be_steep, outlier_step(statistic, symptoms.mcse), 0)
    return Findings(traits, limits, step)


def _as_lower_bound(traits: Array) -> Array:
    """Return the traits of a quantile of dependent replicates.

    Order statistics make an exact interval only for independent ones. They still show a jump or
    an open end, so the interval from whole blocks has to reach at least as far.
    """
    return np.where(has(traits, Trait.COARSE), traits & ~np.uint8(Trait.QUANTILE), 0)


def _tails(statistic: Statistic, symptoms: Symptoms) -> Array:
    """Return the tail traits of a statistic that is not a quantile."""
    traits = symptoms.tails
    if ((symptoms.concentrated | symptoms.rough) & ~statistic.is_mean).any():
        response = response_to_heavy_inputs(statistic)
        # A hundred groups show a tail less well than the replicates do, so the inputs are asked.
        inherited = symptoms.concentrated & response.uses
        # The least of several means picks the one whose tail has shown least, which hides it.
        hidden = np.where(symptoms.rough, response.follows, 0)
        traits = traits | marked((inherited & (symptoms.skew > 0)) | (hidden > 0), Trait.UPPER_TAIL)
        traits |= marked((inherited & (symptoms.skew <= 0)) | (hidden < 0), Trait.LOWER_TAIL)
    if statistic.terms is not None:
        seen = ~np.isnan(statistic.terms)
        of_terms = heavy_tails(np.where(seen, statistic.terms - statistic.value, 0), seen)
        traits = np.where(statistic.is_mean, of_terms, traits)
    return np.where(symptoms.mcse > 0, traits, 0)
