"""The marked values that go into each variant. `variants` explains the method."""

import zlib

import numpy as np

from simkit._analysis.expressions.layout import WAYS, ByVariant
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.halves import BALANCED
from simkit._analysis.uncertainty.order import score_index
from simkit._analysis.uncertainty.traits import Trait, has

STEP_EVENTS = 8
"""A step variant adds this many events: about as many as a claim's interval allows to be unseen."""
ENDLESS = 1e60
"""Stands for an infinite limit, in variants where infinity itself would make NaNs."""

_LIMIT_SCORE = score_index(5e-5)
"""Variants are built before a claim's cells are counted, so their limits allow for 200 cells."""
_HALVES_FOR_A_NUDGE = 32


def checksum(text: str) -> int:
    """Return a number that depends only on a text, as a seed that is the same in every process."""
    return zlib.crc32(text.encode())


def largest_finite(values: Array) -> float:
    """Return the largest finite magnitude, or 0."""
    return float(np.abs(values).max(where=np.isfinite(values), initial=0))


def wild_values(name: str, numbers: Array, inner_shape: tuple[int, ...], largest: float) -> Array:
    """Return the values of a probe's three variants, by cell: huge, hugely negative and small.

    A maximum notices the first, a minimum the second, and a reciprocal the third. Every element
    gets values of its own, so that no difference cancels. Only copies of a cell agree, and they
    are the cells that share one of the `numbers`.
    """
    rng = np.random.default_rng(checksum(name))
    by_number = 1 + rng.random((numbers.max(initial=0) + 1, *inner_shape))
    jitter = by_number[numbers]
    huge = 100 * (1 + largest) * jitter
    return np.stack([huge, -huge, 0.01 / jitter])


def identifying_values(name: str, value: Array, largest: float) -> Array:
    """Return the values of the three identifying variants, which `linear` reads.

    Each element moves by large random amounts, whose ratios tell it from any other element.
    """
    amounts = 1 + np.random.default_rng(checksum(name)).random((WAYS, *value.shape))
    amounts[-1] *= -1
    scale = largest if largest > 0 else 1
    return np.asarray(value + 100 * scale * amounts)


def nudged(value: Array, halves: Array, count: Array, wild: Array) -> Array:
    """Return three variants that move each value by about one replicate's worth, unevenly."""
    with np.errstate(all="ignore"):
        variance = ((halves[:_HALVES_FOR_A_NUDGE] - value) ** 2).mean(axis=0)
        typical = np.nan_to_num(np.sqrt(variance / count), posinf=0)
    # This scrambles the wild values into [-1, 1], so that copies of a cell still move alike.
    direction = np.sin(1e3 * np.log(np.abs(wild)) + np.sign(wild))
    return np.asarray(value + 2 * typical * direction)


def pattern_count(elements: int) -> int:
    """Return how many `patterns` it takes to tell so many elements apart."""
    return 1 + elements.bit_length()


def patterns(codes: Array, count: int) -> Array:
    """Return, for each of `count` patterns, whether each element takes part in it.

    All take part in the first. The others spell each element's code in binary, so any two elements
    are apart in some pattern, and a move that cancels in their difference does not go unnoticed.
    """
    bits = with_trailing_axes(np.arange(count), 1 + codes.ndim)
    return np.asarray(((2 * codes + 1) >> bits) & 1 == 1)


def fill_steps(by_variant: ByVariant, step: Array, taking_part: Array) -> None:
    """Fill the step variants, one for each of the patterns."""
    by_variant.steps[...] = np.where(
        taking_part, by_variant.value + STEP_EVENTS * step, by_variant.value
    )


def fill_unpaired(by_variant: ByVariant, places: Array) -> None:
    """Fill the unpaired variants. Elements share their half-samples only if they share a place."""
    shuffles = np.random.default_rng(0).random((places.max() + 1, BALANCED)).argsort(axis=1)
    chosen = shuffles.T[: len(by_variant.unpaired), places]
    chosen = with_trailing_axes(chosen, by_variant.halves.ndim)
    by_variant.unpaired[...] = np.take_along_axis(by_variant.halves, chosen, axis=0)


def fill_limits(by_variant: ByVariant, traits: Array, limits: Array, taking_part: Array) -> None:
    """Fill the limit variants, in which only elements that move in jumps leave their value."""
    ends = limits[:, _LIMIT_SCORE].clip(-ENDLESS, ENDLESS)
    lower, upper = np.where(has(traits, Trait.COARSE), ends, by_variant.value)
    by_variant.limits[...] = _at_ends(lower, upper, taking_part)


def fill_tails(
    by_variant: ByVariant,
    traits: Array,
    mcse: Array,
    taking_part: Array,
    length: Array | float = ENDLESS,
) -> None:
    """Fill the tail variants and tail nudges. A heavy tail could move an element by `length`."""
    value = by_variant.value
    upward, downward = has(traits, Trait.UPPER_TAIL), has(traits, Trait.LOWER_TAIL)
    # The open end of a quantile is already in its limits.
    is_quantile = has(traits, Trait.QUANTILE)
    lower = np.where(downward & ~is_quantile, value - length, value)
    upper = np.where(upward & ~is_quantile, value + length, value)
    by_variant.tails[...] = _at_ends(lower, upper, taking_part)

    up = np.where(upward, np.nan_to_num(mcse), 0)
    down = np.where(downward, np.nan_to_num(mcse), 0)
    by_variant.tail_nudges[...] = [value + up, value - down, value + up - down]


def _at_ends(lower: Array, upper: Array, taking_part: Array) -> Array:
    """Return each pattern and then its opposite, so that two elements meet at each pair of ends."""
    return np.where(np.concatenate([taking_part, ~taking_part]), upper, lower)


def all_at_one_end(at_ends: Array) -> Array:
    """Return the two limit or tail variants with all elements at their upper or lower ends."""
    return at_ends[[0, len(at_ends) // 2]]
