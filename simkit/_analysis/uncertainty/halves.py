"""The fixed half-samples of the replicates from which Monte Carlo errors come.

Replicate r is in group r mod 100, and a half-sample is 50 of the groups. The first 99 are the rows
of a Hadamard matrix, so for a mean they give exactly the variance between groups, and each group's
influence can be recovered. Unlike leaving one group out, they also work for medians. The rest are
complements of the first ones: a half and its complement deviate equally and oppositely unless the
statistic is nonlinear, which measures how rough it is.

Where the replicates of a block are dependent, whole blocks take the place of replicates. Functions
here then take the number of `blocks`, which is otherwise 0.

Arrays here have the half-samples along their first axis.
"""

import functools
from collections.abc import Iterable

import numpy as np

from simkit._analysis.uncertainty.arrays import Array
from simkit._spec.decorators import BLOCK

GROUPS = 100
BALANCED = GROUPS - 1
"""The number of half-samples that are rows of the Hadamard matrix. They come first."""
MIRRORED = 29
"""The number of those that also have their complement among the half-samples."""
HALVES = BALANCED + MIRRORED
ROUNDING = 1e-13
"""Relative differences below this are put down to floating point."""
_MOST_LISTED = 4096
"""The half-samples of this many replicates take 2 MB. Those of more are made one at a time."""


def _hadamard_rows() -> Array:
    """Return the 99 balanced rows of Paley's second construction, over the field of 49."""
    real, imaginary = np.divmod(np.arange(49), 7)
    norm = ((real[:, None] - real) ** 2 + (imaginary[:, None] - imaginary) ** 2) % 7
    quadratic_character = np.array([0, 1, 1, -1, 1, -1, -1])  # Of the integers modulo 7.
    conference = 1 - np.eye(50)
    conference[1:, 1:] = quadratic_character[norm]
    matrix = np.kron(conference, [[1, 1], [1, -1]]) + np.kron(np.eye(50), [[1, -1], [-1, -1]])
    rows = (matrix * matrix[0])[1:]
    # Scrambled, so that the first few groups, which are all that a short run has, split evenly.
    row_order = np.arange(BALANCED) * 40 % BALANCED
    column_order = (np.arange(GROUPS) * 37 + 11) % GROUPS
    rows = rows[row_order][:, column_order]
    return np.asarray(rows * (-1) ** np.arange(BALANCED)[:, None])


SIGNS = _hadamard_rows()
"""By balanced half-sample and group: 1 if the group is in it, and else -1."""
MEMBERS: Array = np.vstack([SIGNS, -SIGNS[:MIRRORED]]) > 0
"""Whether each half-sample holds each group."""


@functools.cache
def _members(blocks: int) -> Array:
    """Return whether each half-sample holds each group. Under 100 blocks, each is a group."""
    if not 0 < blocks < GROUPS:
        return MEMBERS
    # Columns of the Hadamard matrix would leave some halves empty, so these are even splits.
    shuffles = np.random.default_rng(blocks).random((BALANCED, blocks)).argsort(axis=1)
    # An odd number of blocks is split with the larger part in every other half-sample.
    sizes = (blocks + np.arange(BALANCED)[:, None] % 2) // 2
    members = shuffles < sizes
    return np.vstack([members, ~members[:MIRRORED]])


def half_samples(replicates: Array, blocks: int = 0) -> Iterable[Array]:
    """Return, for each half-sample, the positions of its members among some replicate numbers."""
    members = _members(blocks)
    parts = replicates // BLOCK if blocks else replicates
    groups = (parts % members.shape[1]).astype(np.uint8)
    if len(replicates) <= _MOST_LISTED:
        return _listed_half_samples(groups.tobytes(), blocks)
    return (in_half.take(groups).nonzero()[0] for in_half in members)


@functools.lru_cache(maxsize=8)
def _listed_half_samples(groups: bytes, blocks: int) -> tuple[Array, ...]:
    """Return the half-samples of a few replicates, which most cells of a study have in common."""
    is_member = _members(blocks)[:, np.frombuffer(groups, np.uint8)]
    return tuple(row.nonzero()[0] for row in is_member)


def block_sums(values: Array) -> Array:
    """Sum over the first axis in each block."""
    return np.asarray(np.add.reduceat(values, np.arange(0, len(values), BLOCK), dtype=float))


def half_sums(values: Array, blocks: int = 0, start: int = 0) -> Array:
    """Sum over the first axis in each half-sample. Its members count twice, to keep the scale.

    The values are those of the replicates from `start` on, which is the first of a block.
    """
    members = _members(blocks)
    group_count = members.shape[1]
    if blocks:
        values = block_sums(values)
    rounds, left_over = divmod(len(values), group_count)
    dealt = values[: rounds * group_count].reshape(rounds, group_count, *values.shape[1:])
    group_sums = dealt.sum(axis=0, dtype=float)
    group_sums[:left_over] += values[rounds * group_count :]
    if start:
        group_sums = np.roll(group_sums, start // BLOCK if blocks else start, axis=0)
    return np.tensordot(2.0 * members, group_sums, axes=1)


def group_influences(value: Array, halves: Array) -> Array:
    """Return what each group adds to a statistic, by group. They sum to zero."""
    deviations = halves - value
    shift = (deviations[:MIRRORED] + deviations[BALANCED:]).mean(axis=0) / 2
    return np.tensordot(SIGNS.T / GROUPS, deviations[:BALANCED] - shift, axes=1)


def slopes_between(moves: Array, others: Array) -> Array:
    """Return the ratio of two sets of moves if it is constant along the first axis, else NaN."""
    with np.errstate(all="ignore"):
        slope = (moves * others).sum(axis=0) / (others * others).sum(axis=0)
        misfit = np.abs(moves - slope * others).max(axis=0)
        return np.where(misfit < 1e-7 * np.abs(moves).max(axis=0), slope, np.nan)


def size_factor(once: Array, twice: Array) -> float:
    """Return what puts a statistic of half the replicates on the scale of all of them.

    `twice` is the statistic with every replicate repeated. That doubles a count, for example, and
    leaves a mean alone.
    """
    with np.errstate(all="ignore"):
        powers = np.log2(np.ravel(twice / once))
    powers = powers[np.isfinite(powers)]
    power = np.round(2 * powers[0]) / 2 if powers.size else 0.0
    return float(2**power) if np.allclose(powers, power, rtol=0, atol=0.1) else 1.0
