"""Recognises a user's statistic as a quantile of something, and finds out of what."""

from collections.abc import Sequence

import numpy as np

from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.order import Limited, quantile_level, quantile_limits
from simkit._analysis.uncertainty.statistic import Statistic

_SAMPLED_TERMS = 8
_MOST_SINGLE_CALLS = 20_000


def as_quantile(statistic: Statistic) -> Limited | None:
    """Return a statistic's limits and traits if it is a quantile, and else None."""
    count, terms = statistic.count, statistic.terms
    if terms is not None:
        level = quantile_level(statistic.on_replicates, count, np.arange(count), terms)
    else:
        # Each term costs a call, so a few are tried before the rest are sought.
        guesses = statistic.guess_terms()
        positions = _telling_positions(guesses, count)
        sampled = _terms_at(statistic, positions)
        level = quantile_level(statistic.on_replicates, count, positions, sampled)
        if level is not None:
            terms = _all_terms(statistic, guesses, positions, sampled)
    if level is None or terms is None:
        return None
    limited = quantile_limits(terms, level, statistic.value)
    return limited if limited.traits.any() else None


def _telling_positions(guesses: Sequence[Array], count: int) -> Array:
    """Return a few evenly spaced positions, and those at which each guess is least and greatest."""
    positions = list(np.linspace(0, count - 1, _SAMPLED_TERMS).astype(int))
    for guess in guesses:
        column = guess.reshape(count, -1)[:, 0]
        positions += [column.argmin(), column.argmax()]
    return np.unique(positions)


def _terms_at(statistic: Statistic, positions: Array) -> Array:
    return np.stack([statistic.on_replicates(np.array([position])) for position in positions])


def _all_terms(
    statistic: Statistic, guesses: Sequence[Array], positions: Array, sampled: Array
) -> Array | None:
    """Return every term: from a guess that fits the `sampled` ones, or else by a call for each."""
    for guess in guesses:
        if (terms := _fitted(guess, positions, sampled)) is not None:
            return terms
    if statistic.count > _MOST_SINGLE_CALLS:
        return None
    return _terms_at(statistic, np.arange(statistic.count))


def _fitted(guess: Array, positions: Array, sampled: Array) -> Array | None:
    """Return the linear function of a guess that matches `sampled` at their positions, if any."""
    guessed = guess[positions]
    if np.array_equal(guessed, sampled):
        return guess
    low, high = guessed.argmin(), guessed.argmax()
    slope = (sampled.flat[high] - sampled.flat[low]) / (guessed.flat[high] - guessed.flat[low])
    terms = sampled.flat[low] + slope * (guess - guessed.flat[low])
    fits = np.allclose(terms[positions], sampled, rtol=0, atol=1e-12 * np.abs(sampled).max())
    return np.asarray(terms) if fits else None
