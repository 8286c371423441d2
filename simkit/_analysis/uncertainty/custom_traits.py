"""What kind of statistic a user's metric is, found by calling it on a few chosen inputs."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from simkit._analysis.uncertainty.halves import Array, Spread, group_influences
from simkit._analysis.uncertainty.order import (
    SCORES,
    jump_limits,
    jumps,
    quantile_level,
    quantile_limits,
)
from simkit._analysis.uncertainty.tails import heavy_tails
from simkit._analysis.uncertainty.traits import Trait, has, marked

_ROUGH = 0.01
"""A quantile has more of its variance than this in a part that is not linear in the groups."""
_CONCENTRATED = 0.15
_MOST_SINGLE_CALLS = 20_000


@dataclass(frozen=True)
class Arguments:
    """A metric's function, and the arrays that it takes in one cell."""

    function: Callable[..., Array]
    varying: dict[str, Array]
    fixed: dict[str, Array]

    def on(self, positions: Array) -> Array:
        """Return the metric on some of the cell's completed replicates."""
        return self.on_arrays({n: each.take(positions, axis=0) for n, each in self.varying.items()})

    def on_arrays(self, varying: dict[str, Array]) -> Array:
        """Return the metric on other replicates."""
        # Every call gets copies: a metric may well sort its arguments in place.
        return self.function(**varying, **{name: each.copy() for name, each in self.fixed.items()})


def examine(
    value: Array,
    halves: Array,
    arguments_of: Callable[[int], Arguments],
    *,
    counts: Array,
    regular: Array,
) -> tuple[Array, Array | None]:
    """Return a metric's traits by cell, and its limits if it has any.

    Cells are `regular` if their replicates are independent and the metric is not a total.
    """
    spread = Spread.of(value, halves)
    by_cell = (-1,) + (1,) * (value.ndim - 1)
    totals = value * counts.reshape(by_cell)
    whole = np.abs(totals - np.round(totals)) < 1e-6
    like_proportion = whole & (value >= 0) & (value <= 1)
    jumpy = jumps(halves)
    traits = np.where(spread.mcse > 0, heavy_tails(group_influences(value, halves)), 0)
    # Totals of whole numbers, like proportions, have a rule of their own.
    traits = np.where(whole & ~regular.reshape(by_cell), 0, traits)
    concentrated = spread.concentration > _CONCENTRATED
    rough = jumpy | (spread.roughness > _ROUGH)
    limits = np.full((2, len(SCORES), *value.shape), np.nan)

    suspects = (like_proportion | rough | concentrated).reshape(len(value), -1).any(axis=1)
    for index in np.flatnonzero(suspects & regular & (counts > 3)).tolist():
        cell = _Cell(arguments_of(index), value[index], int(counts[index]))
        if not cell.arguments.varying:
            continue
        if rough[index].any() and (found := cell.as_quantile()):
            limits[:, :, index], traits[index] = found
            continue
        if concentrated[index].any() and cell.has_heavy_input():
            tail = np.where(spread.skew[index] > 0, Trait.UPPER_TAIL, Trait.LOWER_TAIL)
            traits[index] |= np.where(concentrated[index], tail, 0).astype(np.uint8)
        proportion = like_proportion[index]
        if proportion.any() and cell.has_units():
            traits[index] |= marked(proportion, Trait.UNITS)
            proportion = np.zeros_like(proportion)
        traits[index] = np.where(proportion, 0, traits[index])
        if (coarse := jumpy[index] & ~proportion).any():
            limits[:, :, index], more = jump_limits(cell.on, cell.count, value[index], coarse)
            traits[index] = np.where(more > 0, more, traits[index])
    return traits, limits if has(traits, Trait.QUANTILE | Trait.COARSE).any() else None


@dataclass(frozen=True)
class _Cell:
    """Tries a metric in one cell. It is NaN on any input that it refuses."""

    arguments: Arguments
    value: Array
    count: int

    def _tried(self, call: Callable[[], Array]) -> Array:
        try:
            return np.broadcast_to(call(), self.value.shape)
        except Exception:
            return np.full(self.value.shape, np.nan)

    def on(self, positions: Array) -> Array:
        return self._tried(lambda: self.arguments.on(positions))

    def has_units(self) -> bool:
        """Return whether huge inputs take the metric outside [0, 1]."""
        rng, varying = np.random.default_rng(0), self.arguments.varying
        shapes = {name: (min(self.count, 50), *each.shape[1:]) for name, each in varying.items()}
        huge = {name: 1e9 * (1 + rng.random(shape)) ** 9 for name, shape in shapes.items()}
        found = self._tried(lambda: self.arguments.on_arrays(huge))
        return bool(((found < 0) | (found > 1)).any())

    def has_heavy_input(self) -> bool:
        inputs = self.arguments.varying.values()
        return any(heavy_tails(each - each.mean(axis=0)).any() for each in inputs if each.ndim == 1)

    def _usual_terms(self) -> Iterator[Array]:
        """Yield what a quantile is usually taken of: an input or a difference, or its size."""
        varying = self.arguments.varying
        differences = [
            first - second
            for (name, first), (other, second) in itertools.product(
                varying.items(), (varying | self.arguments.fixed).items()
            )
            if name != other and np.shape(second) in (first.shape, first.shape[1:], ())
        ]
        for each in (*varying.values(), *differences):
            if each.shape[1:] == self.value.shape:
                yield from (each, np.abs(each), each**2)

    def _singles(self, positions: Array) -> Array:
        return np.stack([self.on(positions[[i]]) for i in range(len(positions))])

    def as_quantile(self) -> tuple[Array, Array] | None:
        """Return the metric's limits and traits, if it is a quantile of something."""
        guesses = list(self._usual_terms())
        columns = [each.reshape(self.count, -1)[:, 0] for each in guesses]
        ends = [end(column) for column in columns for end in (np.argmin, np.argmax)]
        positions = np.unique([*np.linspace(0, self.count - 1, 8).astype(int), *ends])
        singles = self._singles(positions)
        level = quantile_level(self.on, self.count, positions, singles)
        if level is None:
            return None
        terms = next(
            (t for g in guesses if (t := _fitted(g, positions, singles)) is not None), None
        )
        if terms is None and self.count > _MOST_SINGLE_CALLS:
            return None
        terms = self._singles(np.arange(self.count)) if terms is None else terms
        limits, traits = quantile_limits(terms, level, self.value)
        return (limits, traits) if traits.any() else None


def _fitted(guess: Array, positions: Array, singles: Array) -> Array | None:
    """Return the linear function of a guess that matches `singles` at their positions, if any."""
    tried = guess[positions]
    if np.array_equal(tried, singles):
        return guess
    low, high = tried.argmin(), tried.argmax()
    slope = (singles.flat[high] - singles.flat[low]) / (tried.flat[high] - tried.flat[low])
    terms = singles.flat[low] + slope * (guess - tried.flat[low])
    fits = np.allclose(terms[positions], singles, rtol=0, atol=1e-12 * np.abs(singles).max())
    return np.asarray(terms) if fits else None
