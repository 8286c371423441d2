"""How a user's statistic responds to values more extreme than any in the sample."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simkit._analysis.uncertainty.arrays import Array, larger_in_size
from simkit._analysis.uncertainty.statistic import Statistic
from simkit._analysis.uncertainty.tails import heavy_tails
from simkit._analysis.uncertainty.traits import Trait, has

_HUGE = 1e30
_FAR, _STEEP_ERRORS = 3, 9
"""One replicate has at most about one MCSE of influence. So moving it three times as far out moves
a mean by at most 2 MCSEs, and a mean of squares by at most 8. What moves by 9 is steeper."""
_JUST_BEYOND = 1.5
"""How much further out than the sample's extreme an unseen replicate is taken to lie."""
_MOST_EXTREMES, _MOST_WITHOUT_SCREENING = 64, 20
_MOST_COLUMNS_TO_PAIR = 4


class TailResponse(NamedTuple):
    """How each element of a statistic responds to those of its inputs that have a heavy tail."""

    uses: Array
    """Whether it depends on them at all."""
    follows: Array
    """1 or -1 if a single huge value takes it up or down in proportion, and else 0."""


def response_to_heavy_inputs(statistic: Statistic) -> TailResponse:
    """Find the inputs that have a heavy tail, and try the statistic with huge values in them."""
    value = statistic.value
    directions = {name: _tail_direction(column) for name, column in statistic.columns.items()}
    if not any(direction.any() for direction in directions.values()):
        return TailResponse(np.zeros(value.shape, bool), np.zeros(value.shape))

    def with_added(amounts: Array) -> Array:
        """Add the same amounts to every heavy input, so that tails which cancel still do."""
        altered = {
            name: values + np.multiply.outer(amounts, directions[name])[..., None]
            for name, values in statistic.inputs.items()
        }
        return statistic.with_altered_inputs(altered)

    amounts = _HUGE * (1 + np.random.default_rng(0).random(statistic.count))
    uses = ~np.isclose(with_added(amounts), value, rtol=1e-11, atol=0)
    amounts[1:] = 0
    move = with_added(amounts) - value
    in_proportion = np.isfinite(move) & (np.abs(move) > 1e-10 * _HUGE)
    return TailResponse(uses, np.where(in_proportion, np.sign(move), 0))


def _tail_direction(columns: Array) -> Array:
    """Return 1 for columns with a heavy upper tail, -1 for only a lower one, and else 0."""
    seen = np.isfinite(columns)
    deviations = np.where(seen, columns - columns.mean(axis=0, where=seen), 0)
    traits = heavy_tails(deviations, True if seen.all() else seen)
    return np.select([has(traits, Trait.UPPER_TAIL), has(traits, Trait.LOWER_TAIL)], [1.0, -1.0])


def outlier_step(statistic: Statistic, mcse: Array) -> Array:
    """Return how far one unseen outlier would move a statistic that is steeper than a square.

    A skewness or a kurtosis is set by the few most extreme replicates. A sample that happens to
    lack them gives a value that is too small, with a small MCSE and no sign of trouble. The step
    is 0 for means, variances and whatever else grows no faster than they do.
    """
    value = statistic.value
    step = np.zeros(value.shape)
    ranges = {name: _Range.of(values) for name, values in statistic.inputs.items()}

    def move_with(positions: Mapping[str, Array | int], factor: float) -> Array:
        altered = {
            name: ranges[name].pushed_out(values, positions[name], factor)
            for name, values in statistic.inputs.items()
        }
        move = statistic.with_altered_inputs(altered) - value
        return np.where(np.isfinite(move), move, 0)

    def is_steep_at(positions: Mapping[str, Array | int]) -> Array:
        far_move = move_with(positions, _FAR)
        return np.asarray((np.abs(far_move) > _STEEP_ERRORS * mcse) & (mcse > 0))

    extremes = _extreme_positions(statistic)
    # An expression of many cells has many extremes. Two calls, which push out every cell's own at
    # once, are enough to clear nearly all that are not steep.
    if len(extremes) > _MOST_WITHOUT_SCREENING and not any(
        is_steep_at(_extreme_of_each_cell(statistic, sign)).any() for sign in (1, -1)
    ):
        return step
    for position in extremes:
        whole_replicate = dict.fromkeys(statistic.inputs, position)
        if (steep := is_steep_at(whole_replicate)).any():
            move = move_with(whole_replicate, _JUST_BEYOND)
            step = larger_in_size(step, np.where(steep, move, 0))
    return step


def _extreme_of_each_cell(statistic: Statistic, sign: int) -> dict[str, Array]:
    """Return, by input and cell, the replicate that is greatest, or least if `sign` is -1."""
    return {
        name: np.where(np.isnan(columns), -np.inf, sign * columns).argmax(axis=0)
        for name, columns in statistic.columns.items()
    }


def _extreme_positions(statistic: Statistic) -> list[int]:
    """Return the replicates at which an input, or a difference of two, is least or greatest."""
    columns = list(np.hstack(list(statistic.columns.values())).T)
    if len(columns) <= _MOST_COLUMNS_TO_PAIR:
        columns += [first - second for first, second in itertools.combinations(columns, 2)]
    positions: dict[int, None] = {}
    for column in columns:
        if np.isfinite(column).any():
            positions |= dict.fromkeys([int(np.nanargmax(column)), int(np.nanargmin(column))])
        if len(positions) >= _MOST_EXTREMES:
            break
    return list(positions)


class _Range(NamedTuple):
    """Where the values of an input lie, by cell and element."""

    mean: Array
    floor: Array
    """An input that has never been negative may be a scale, so it is kept away from zero."""
    is_indicator: Array

    @classmethod
    def of(cls, values: Array) -> "_Range":
        seen = np.isfinite(values)
        least = np.fmin.reduce(values, axis=0)
        return cls(
            mean=values.mean(axis=0, where=seen),
            floor=np.where(least >= 0, least / 2, -np.inf),
            is_indicator=np.asarray(((values == 0) | (values == 1) | ~seen).all(axis=0)),
        )

    def pushed_out(self, values: Array, position: Array | int, factor: float) -> Array:
        """Return a copy in which one replicate of each cell is `factor` times as far out."""
        altered = values.astype(float)
        place = (position, np.arange(values.shape[1]))
        pushed = np.maximum(self.mean + factor * (values[place] - self.mean), self.floor)
        altered[place] = np.where(self.is_indicator, values[place], pushed)
        return altered
