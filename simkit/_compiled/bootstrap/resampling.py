"""Rows of resamples, each drawn whole before the next, so that more resamples extend fewer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.jit import kernel
from simkit._compiled.sfc64 import (
    Word,
    next_below,
    next_even_word,
    next_uniform,
    rejected_below,
    restored,
    saved,
    wide_product,
)

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Seeds = NDArray[np.int64]
"""A number for each replicate, from which all its resamples follow."""

PAIRED_UP_TO = 128
"""The largest sample for which a table of all n^2 sums of two values pays."""


@kernel()
def digits_per_word(n: int) -> tuple[int, Word]:
    """Return how many indices below n to take from one word, and n to that power."""
    square = Word(n) * Word(n)
    if n <= PAIRED_UP_TO:
        return 8, square * square * square * square
    # Beyond this, more than one word in sixteen could be rejected.
    return (4, square * square) if n <= 2**15 else (2, square)


@kernel()
def _write_digit(
    word: Word, radix: Word, values: Floats | None, replicate: int, flat: NDArray[Any], at: Word
) -> tuple[Word, Word]:
    """Write a word's next digit, or its value, at `at`. Return the word's rest and next place."""
    digit, word = wide_product(word, radix)
    if values is None:
        flat[at] = digit
    else:
        flat[at] = values[replicate, digit]
    return word, at + Word(1)


@kernel()
def independent_rows(
    rows: NDArray[Any],
    n: int,
    seeds: Seeds,
    stream: int,
    stores: NDArray[Word],
    values: Floats | None,
) -> None:
    """Fill each replicate's lines with independent indices below n, or with its values at them."""
    digits, bound = digits_per_word(n)
    threshold = rejected_below(bound)
    size = rows.shape[2]
    radix = Word(n)
    words, left = size // digits, size % digits
    flat = rows.reshape(-1)
    at = Word(0)
    for replicate in range(len(rows)):
        state = restored(stores[replicate], seeds[replicate], stream)
        for _ in range(rows.shape[1]):
            for _ in range(words):
                word, state = next_even_word(state, bound, threshold)
                # Loops of a fixed length are unrolled. One this short costs as much as its body.
                for _ in range(2):
                    word, at = _write_digit(word, radix, values, replicate, flat, at)
                if digits > 2:
                    for _ in range(2):
                        word, at = _write_digit(word, radix, values, replicate, flat, at)
                if digits > 4:
                    for _ in range(4):
                        word, at = _write_digit(word, radix, values, replicate, flat, at)
            if left:
                word, state = next_even_word(state, bound, threshold)
                for _ in range(left):
                    word, at = _write_digit(word, radix, values, replicate, flat, at)
        saved(state, stores[replicate])


@kernel()
def distinct_rows(rows: Rows, n: int, seed: int, stream: int, store: NDArray[Word]) -> None:
    """Fill each line with indices drawn without replacement, by the first steps of a shuffle."""
    state = restored(store, seed, stream)
    pool = np.arange(n)
    picks = np.empty(rows.shape[1], np.intp)
    for line in range(len(rows)):
        for at in range(len(picks)):
            offset, state = next_below(state, n - at)
            picks[at] = at + offset
            rows[line, at] = pool[at + offset]
            pool[at + offset] = pool[at]
        for pick in picks:  # A fresh pool makes each line independent of how lines are batched.
            pool[pick] = pick
    saved(state, store)


@kernel()
def block_rows(
    rows: Rows,
    n: int,
    seed: int,
    stream: int,
    store: NDArray[Word],
    starts: int,
    length: float,
    geometric: bool,
) -> None:
    """Fill each line with runs of indices that begin below `starts` and wrap around at n."""
    state = restored(store, seed, stream)
    size = rows.shape[1]
    run = int(length)
    log_continue = np.log1p(-1 / length)
    for line in range(len(rows)):
        if run == 1 and not geometric:  # Keeping track of runs would take half the time.
            for position in range(size):
                rows[line, position], state = next_below(state, starts)
            continue
        at = 0
        while at < size:
            row, state = next_below(state, starts)
            if geometric:
                uniform, state = next_uniform(state)
                run = 1 + int(np.log(1 - uniform) / log_continue)
            end = min(at + run, size)
            if row + run <= n:  # With no wrapping, each index is independent of the one before.
                for step in range(end - at):
                    rows[line, Word(at + step)] = row + step
            else:
                for position in range(at, end):
                    rows[line, Word(position)] = row
                    row = row + 1 if row + 1 < n else 0
            at = end
    saved(state, store)


@kernel()
def stratified_rows(
    rows: Rows,
    codes: Rows,
    members: Rows,
    bounds: Rows,
    omit_one: bool,
    seed: int,
    stream: int,
    store: NDArray[Word],
) -> None:
    """Fill each place of each line with an index from the stratum that `codes` gives that place.

    Stratum h holds ``members[bounds[h] : bounds[h + 1]]``. With `omit_one`, each line first sets
    one member of each stratum aside.
    """
    state = restored(store, seed, stream)
    sizes = np.diff(bounds)
    choices = sizes - 1 if omit_one else sizes
    omitted = sizes.copy()  # No offset reaches this, so at first nothing is set aside.
    for line in range(len(rows)):
        if omit_one:
            for stratum, size in enumerate(sizes):
                omitted[stratum], state = next_below(state, size)
        for at, stratum in enumerate(codes):
            offset, state = next_below(state, choices[stratum])
            if offset >= omitted[stratum]:
                offset += 1
            rows[line, at] = members[bounds[stratum] + offset]
    saved(state, store)


@kernel()
def rows_of_clusters(clusters: Rows, members: Rows, bounds: Rows, length: int) -> Rows:
    """Return the rows of each line's clusters, of which every line has `length`."""
    rows = np.empty((len(clusters), length), np.intp)
    for line in range(len(clusters)):
        at = 0
        for cluster in clusters[line]:
            for member in range(bounds[cluster], bounds[cluster + 1]):
                rows[line, at] = members[member]
                at += 1
    return rows


@kernel()
def earlier_copies(rows: Rows, n: int) -> Rows:
    """Return how many times each of some indices below n has come before."""
    seen = np.zeros(n, np.intp)
    copies = np.empty(len(rows), np.intp)
    for at, row in enumerate(rows):
        copies[at] = seen[row]
        seen[row] += 1
    return copies


@kernel()
def rows_without(orders: Rows, start: int, gone: int, count: int) -> Rows:
    """Return `count` copies of each order, each less the next `gone` entries from `start` on."""
    rows = np.empty((len(orders), count, orders.shape[1] - gone), np.intp)
    for replicate in range(len(orders)):
        for line in range(count):
            gap = start + line * gone
            for at in range(gap):
                rows[replicate, line, Word(at)] = orders[replicate, Word(at)]
            for at in range(gap, rows.shape[2]):
                rows[replicate, line, Word(at)] = orders[replicate, Word(at + gone)]
    return rows


@kernel()
def picked(values: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Return each replicate's values at its rows. This is `take` without the checks of bounds."""
    taken = np.empty(rows.shape, values.dtype)
    for replicate in range(len(rows)):
        source, target, picks = values[replicate], taken[replicate].ravel(), rows[replicate].ravel()
        for at in range(len(picks)):
            target[at] = source[Word(picks[at])]
    return taken
