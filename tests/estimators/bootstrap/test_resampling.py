"""The compiled generator and the indices drawn from it."""

import numpy as np
import pytest
from scipy import stats

from simkit._compiled import sfc64
from simkit._compiled.bootstrap import resampling


def rows_of(fill, count, size, n, *options):
    rows = np.full((count, size), -1, np.intp)
    fill(rows, n, 1, 0, np.zeros(4, np.uint64), *options)
    return rows


def independent_rows(count, size, n):
    rows = np.full((1, count, size), -1, np.intp)
    resampling.independent_rows(rows, n, np.ones(1, np.int64), 0, np.zeros((1, 4), np.uint64), None)
    return rows[0]


def numpy_generator(seed, stream):
    bits = np.random.SFC64()
    words = np.array(sfc64.seeded(seed, stream), np.uint64)
    bits.state = bits.state | {"state": {"state": words}}
    return bits


@pytest.mark.parametrize("n", [2, 3, 20, 127, 129, 32_749, 65_537, 2**31 - 2**20])
def test_indices_are_the_digits_of_exactly_uniform_integers_from_numpys_sfc64(n):
    digits, _ = resampling.digits_per_word(n)
    bound, expected = n**digits, []
    for word in numpy_generator(1, 0).random_raw(500).tolist():
        number, rest = divmod(word * bound, 2**64)
        # Exactly 2^64 // bound words then give each number (Lemire, 2019).
        if rest >= 2**64 % bound:
            expected.append([number // n**place % n for place in reversed(range(digits))])
    assert independent_rows(len(expected), digits, n).tolist() == expected


def test_all_pairs_of_positions_are_independent():
    rows = independent_rows(20_000, 11, 5)
    for first, second in zip(*np.triu_indices(11, 1), strict=True):
        assert stats.chisquare(np.bincount(5 * rows[:, first] + rows[:, second])).pvalue > 1e-5


def test_every_ordered_subsample_is_equally_likely():
    found, counts = np.unique(
        rows_of(resampling.distinct_rows, 30_000, 3, 5), axis=0, return_counts=True
    )
    assert len(found) == 5 * 4 * 3
    assert all(len(set(rows)) == 3 for rows in found)
    assert stats.chisquare(counts).pvalue > 1e-4


@pytest.mark.parametrize("starts", [7, 10])
def test_blocks_are_runs_with_uniform_starts(starts):
    rows = rows_of(resampling.block_rows, 5000, 10, 10, starts, 4.0, False)
    first = rows[:, ::4]
    np.testing.assert_array_equal(rows, (first.repeat(4, axis=1)[:, :10] + np.arange(10) % 4) % 10)
    assert first.max() == starts - 1
    assert stats.chisquare(np.bincount(first.ravel())).pvalue > 1e-4


@pytest.mark.parametrize("length", [1.0, 2.5])
def test_stationary_blocks_restart_at_a_constant_rate(length):
    rows = rows_of(resampling.block_rows, 20_000, 10, 10, 10, length, True)
    jumps, chance = (np.diff(rows) % 10 != 1).mean(axis=0), 0.9 / length
    np.testing.assert_allclose(jumps, chance, atol=4 * 0.5 / np.sqrt(20_000))
