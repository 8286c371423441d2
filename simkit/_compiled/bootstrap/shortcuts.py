"""The draws of named statistics under independent resampling, without keeping their indices."""

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.resampling import (
    PAIRED_UP_TO,
    Seeds,
    digits_per_word,
    independent_rows,
)
from simkit._compiled.bootstrap.statistics import row_deviations
from simkit._compiled.jit import kernel
from simkit._compiled.sfc64 import (
    Word,
    next_even_word,
    next_uniform,
    rejected_below,
    seeded,
    wide_product,
)

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

TABULATED_GAPS = 4
INDICES_AT_ONCE = 2**11
"""So few that they stay in the processor's nearest cache until they are used."""


@kernel()
def resampled_means(values: Floats, size: int, count: int, seeds: Seeds, stream: int) -> Floats:
    """Return the means of the resamples of `independent_rows`.

    Two digits in base n are one digit in base n^2, so in a small sample one look-up in a table
    of sums adds two observations.
    """
    n = values.shape[1]
    digits, bound = digits_per_word(n)
    threshold = rejected_below(bound)
    in_pairs = n <= PAIRED_UP_TO
    sums = np.empty(n * n if in_pairs else 0)
    per_lookup = 2 if in_pairs else 1
    words, left = size // digits, size % digits
    last_lookups, odd = left // per_lookup, left % per_lookup
    means = np.empty((len(values), count))
    for replicate in range(len(values)):
        state = seeded(seeds[replicate], stream)
        table = sample = values[replicate]
        if in_pairs:
            table = sums
            for i in range(n):
                value = sample[i]
                for j in range(n):
                    table[Word(i * n + j)] = value + sample[j]
        radix = Word(len(table))
        for line in range(count):
            total = 0.0
            for _ in range(words):
                word, state = next_even_word(state, bound, threshold)
                first, word = wide_product(word, radix)
                second, word = wide_product(word, radix)
                part = table[first] + table[second]
                if digits > 2:
                    first, word = wide_product(word, radix)
                    second, word = wide_product(word, radix)
                    part += table[first] + table[second]
                total += part
            if left:
                word, state = next_even_word(state, bound, threshold)
                for _ in range(last_lookups):
                    first, word = wide_product(word, radix)
                    total += table[first]
                if odd:
                    total += sample[wide_product(word, Word(n))[0]]
            means[replicate, line] = total / size
    return means


@kernel()
def resampled_squares(values: Floats, size: int, count: int, seeds: Seeds, stream: int) -> Floats:
    """Return the sums of squared deviations of the resamples of `independent_rows`."""
    sums = np.empty((len(values), count))
    stores = np.zeros((len(values), 4), Word)
    of_squares = np.bool_(False)  # For a plain False, numba would compile the loop a second time.
    lines = max(INDICES_AT_ONCE // size, 1)
    for replicate in range(len(values)):
        end = replicate + 1
        sample, seed, store = values[replicate:end], seeds[replicate:end], stores[replicate:end]
        for start in range(0, count, lines):
            rows = np.empty((1, min(lines, count - start), size), np.intp)
            independent_rows(rows, values.shape[1], seed, stream, store, None)
            of_rows = row_deviations(sample, rows, of_squares)
            for line in range(rows.shape[1]):
                sums[replicate, start + line] = of_rows[0, line]
    return sums


@kernel()
def resampled_quantiles(
    ordered: Floats,
    count: int,
    seeds: Seeds,
    stream: int,
    first: int,
    cdf: Floats,
    guide: Integers,
    beyond: Floats,
    above: int,
    fraction: float,
) -> Floats:
    """Draw a quantile of each resample straight from the law of the ranks that it lies between.

    The lower rank, less `first`, has the distribution function `cdf`, which `guide` indexes. The
    upper rank exceeds it by more than g with probability `beyond[., g]`. It is the least of
    `above` values, which gives the rare longer gaps in closed form.
    """
    n = ordered.shape[1]
    quantiles = np.empty((len(ordered), count))
    for replicate in range(len(ordered)):
        state = seeded(seeds[replicate], stream)
        for line in range(count):
            uniform, state = next_uniform(state)
            at = Word(guide[Word(int(uniform * len(guide)))])
            while cdf[at] <= uniform:
                at += Word(1)
            rank = first + int(np.int64(at))
            quantiles[replicate, line] = low = ordered[replicate, Word(rank)]
            if fraction > 0:
                uniform, state = next_uniform(state)
                # Comparisons are added, since a branch on a random number is often mispredicted.
                for gap in range(TABULATED_GAPS):
                    rank += uniform < beyond[at, gap]
                if uniform < beyond[at, TABULATED_GAPS - 1]:
                    least = 1 - (uniform / beyond[at, TABULATED_GAPS - 1]) ** (1 / above)
                    rank = min(rank + int(least * (n - rank)), n - 1)
                quantiles[replicate, line] = low + fraction * (ordered[replicate, Word(rank)] - low)
    return quantiles
