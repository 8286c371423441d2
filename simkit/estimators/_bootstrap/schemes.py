"""Ways to draw resamples, and the loop that evaluates them in batches of bounded size."""

import functools
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._compiled.bootstrap.resampling import (
    Rows,
    Seeds,
    block_rows,
    distinct_rows,
    independent_rows,
    stratified_rows,
)
from simkit.estimators._bootstrap.design.groups import Groups
from simkit.estimators._checks import MOST, Floats, one_of, whole

BLOCKS = ("moving", "circular", "stationary")
BATCH = 2**17
"""About how many numbers of resampled data exist at once: few enough for the processor's caches."""

Stores = NDArray[np.uint64]
"""The states of generators, from which the next batch of resamples goes on."""


class Scheme(NamedTuple):
    """How each sample is resampled. Where there are clusters, they count as its rows."""

    name: str
    sizes: tuple[int, ...]
    drawn: tuple[int, ...]
    """The rows in a resample of each sample."""
    block_length: float = 1.0
    """1 unless the scheme draws blocks."""
    rate: float = 0.5
    strata: tuple[Groups | None, ...] = ()
    """The strata of each sample, or nothing if no sample has any."""

    def strata_of(self, sample: int) -> Groups | None:
        return self.strata[sample] if self.strata else None

    @property
    def population_factor(self) -> float:
        """The share of the variance that drawing without replacement leaves."""
        return 1 - self.drawn[0] / self.sizes[0] if self.name == "subsample" else 1.0

    @property
    def scale(self) -> float:
        """What takes the spread of the draws from the resample's size to the sample's."""
        share = self.drawn[0] / self.sizes[0]
        return math.pow(share, self.rate) / math.sqrt(self.population_factor)

    def rows(self, sample: int, count: int, seeds: Seeds, stream: int, stores: Stores) -> Rows:
        """Draw the next `count` resamples of one sample, for each replicate."""
        rows = np.empty((len(seeds), count, self.drawn[sample]), np.intp)
        if self.name == "iid" and not self.strata_of(sample):
            independent_rows(rows, self.sizes[sample], seeds, stream, stores, None)
        else:
            for replicate, seed in enumerate(seeds.tolist()):
                self._fill(rows[replicate], sample, seed, stream, stores[replicate])
        return rows

    def _fill(self, rows: Rows, sample: int, seed: int, stream: int, store: Stores) -> None:
        """Fill the lines of one replicate, going on from the state that is kept in `store`."""
        n = self.sizes[sample]
        if strata := self.strata_of(sample):
            omit_one = self.name == "bootknife"
            stratified_rows(
                rows, strata.codes, strata.members, strata.bounds, omit_one, seed, stream, store
            )
        elif self.name == "subsample":
            distinct_rows(rows, n, seed, stream, store)
        else:
            starts = n - int(self.block_length) + 1 if self.name == "moving" else n
            geometric = self.name == "stationary"
            block_rows(rows, n, seed, stream, store, starts, self.block_length, geometric)


def in_order(n: int, replicates: int, count: int = 1) -> Rows:
    """Return, for each replicate, `count` resamples that are the data themselves."""
    rows = np.empty((replicates, count, n), np.intp)
    rows[:] = np.arange(n)
    return rows


def _block_length(name: str, given: Any, most: int) -> float:
    if name not in BLOCKS:
        if given is not None:
            raise ValueError(
                f"block_length={given!r} needs resampling='moving', 'circular' or 'stationary', "
                f"not {name!r}."
            )
        return 1.0
    if name != "stationary":
        return float(whole(given, "block_length", 1, most))
    if not (isinstance(given, numbers.Real) and 1 <= float(given) <= most):
        raise ValueError(f"block_length must be a mean length from 1 to {most:,}, not {given!r}.")
    return float(given)


@functools.lru_cache(maxsize=256)
def scheme_for(
    name: str, sizes: tuple[int, ...], resample_size: Any, block_length: Any, rate: Any
) -> Scheme:
    """Check the arguments that describe the resampling."""
    one_of(name, ("iid", "subsample", *BLOCKS, "bootknife"), "resampling")
    whole(max(sizes), "the number of rows of x", 2, 2**31)
    if not (isinstance(rate, numbers.Real) and 0 <= float(rate) < math.inf):
        raise ValueError(f"convergence_rate must be a number of at least 0, not {rate!r}.")
    drawn = sizes
    if resample_size is not None or name == "subsample":
        if len(sizes) > 1:
            raise ValueError(
                f"resample_size and subsampling need one sample, but x holds {len(sizes)}."
            )
        most = sizes[0] - 1 if name == "subsample" else MOST
        drawn = (whole(resample_size, "resample_size", 2, most),)
    length = _block_length(name, block_length, min(sizes + drawn))
    return Scheme(name, sizes, drawn, length, float(rate))


def batch_size(rows: int, width: int) -> int:
    """Return how many resamples of that many rows, each of `width` numbers, go in a batch."""
    return max(1, BATCH // (rows * width))


def joined(batches: Sequence[Floats]) -> Floats:
    """Join arrays along the axis after those of replicates and components, contiguously."""
    return np.ascontiguousarray(np.concatenate(batches, axis=2) if batches[1:] else batches[0])


def resampled(
    evaluate: Callable[[Sequence[Rows], int], Floats],
    scheme: Scheme,
    counts: Sequence[int],
    width: int,
    seeds: Seeds,
    number: int = 0,
) -> list[Floats]:
    """Return, for each count, the values (by replicate and component) on the first resamples.

    `evaluate` gets each sample's rows and the position of the first. `number` chooses the streams.
    """
    samples = len(scheme.sizes)
    stores = np.zeros((samples, len(seeds), 4), np.uint64)

    def next_rows(count: int) -> list[Rows]:
        return [
            scheme.rows(sample, count, seeds, number * samples + sample, stores[sample])
            for sample in range(samples)
        ]

    return _in_batches(next_rows, evaluate, counts, batch_size(sum(scheme.drawn), width))


def resampled_columns(
    evaluate: Callable[[Sequence[Floats], int], Floats],
    scheme: Scheme,
    counts: Sequence[int],
    columns: Sequence[Floats],
    seeds: Seeds,
) -> list[Floats]:
    """Do as `resampled` for independent rows, but give `evaluate` each column's resampled values.

    To draw the values themselves takes half as long as to store their indices and look them up.
    """
    stores = np.zeros((len(columns), len(seeds), 4), np.uint64)
    are_paired = len(scheme.sizes) == 1

    def next_values(count: int) -> list[Floats]:
        batches = []
        for part, values in enumerate(columns):
            sample = 0 if are_paired else part
            batch = np.empty((len(seeds), count, scheme.drawn[sample]))
            independent_rows(batch, scheme.sizes[sample], seeds, sample, stores[part], values)
            batches.append(batch)
        return batches

    return _in_batches(next_values, evaluate, counts, batch_size(sum(scheme.drawn), 1))


def _in_batches(
    draw: Callable[[int], list[Any]],
    evaluate: Callable[[Sequence[Any], int], Floats],
    counts: Sequence[int],
    batch: int,
) -> list[Floats]:
    """Draw and evaluate resamples, `batch` at a time, and return the values up to each count.

    A matrix product can round a row differently in a batch of another shape, so a count that ends
    inside a batch has that part evaluated apart, just as if it were the only count.
    """
    most = max(counts)
    done: list[Floats] = []
    values = {}
    for start in range(0, most, batch):
        end = min(start + batch, most)
        drawn = draw(end - start)
        # These are copied first, since a function may write to the resamples that it is given.
        shorter = {
            count: [lines[:, : count - start].copy() for lines in drawn]
            for count in counts
            if start < count < end
        }
        whole_batch = evaluate(drawn, start)
        for count, part in shorter.items():
            values[count] = joined([*done, evaluate(part, start)])
        done.append(whole_batch)
        if end in counts:
            values[end] = joined(done)
    return [values[count] for count in counts]
