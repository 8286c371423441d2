"""BCa's acceleration."""

import numpy as np

from simkit._compiled.bootstrap.resampling import Rows, Seeds, rows_without
from simkit._compiled.bootstrap.statistics import add_influences, influence_skews
from simkit.estimators._bootstrap.schemes import Scheme, batch_size, in_order, joined
from simkit.estimators._bootstrap.statistics.statistic import Statistic
from simkit.estimators._checks import Floats

MOST_GROUPS = 1000
"""Beyond this many rows, they are left out in groups, so that the cost stays linear in n."""


def _orders(stratum: Rows, size: int, sample: int, seeds: Seeds, *, shuffled: bool) -> Rows:
    """Return each replicate's order of a sample's rows, in which those of a stratum come first."""
    orders = np.empty((len(seeds), size), np.intp)
    n = len(stratum)
    orders[:, :n] = stratum
    if shuffled:
        for order, seed in zip(orders, seeds.tolist(), strict=True):
            order[:n] = np.random.default_rng([seed, sample]).permutation(stratum)
    if n < size:
        orders[:, n:] = np.delete(np.arange(size), stratum)
    return orders


def _without_groups(
    statistic: Statistic, scheme: Scheme, sample: int, stratum: Rows, seeds: Seeds
) -> Floats:
    """Evaluate the statistic without each row of a stratum, or each block of dependent rows."""
    n = len(stratum)
    share_of_groups = MOST_GROUPS * n // scheme.sizes[sample]
    groups = max(min(int(n / scheme.block_length), share_of_groups), 2)
    # Sorted data would otherwise put like rows in one group.
    shuffled = groups < n and scheme.block_length == 1
    orders = _orders(stratum, scheme.sizes[sample], sample, seeds, shuffled=shuffled)
    # The first groups each take one of the rows that are left over.
    size, longer = divmod(n, groups)
    batch = batch_size(sum(scheme.sizes), statistic.width)
    values = []
    split = longer * (size + 1)
    for starts, gone in ((range(0, split, size + 1), size + 1), (range(split, n, size), size)):
        for at in range(0, len(starts), batch):
            count = min(batch, len(starts) - at)
            rows = [
                rows_without(orders, starts[at], gone, count)
                if other == sample
                else in_order(length, len(seeds), count)
                for other, length in enumerate(scheme.sizes)
            ]
            if scheme.strata:  # The strata keep their places, as they do in a resample.
                rows[sample].sort()
            values.append(statistic.evaluate(rows))
    return joined(values)


def _left_out_by_stratum(statistic: Statistic, scheme: Scheme, seeds: Seeds) -> list[Floats]:
    """Return the jackknife values of each stratum of each sample: those are all independent."""
    closed_form = statistic.left_out() if scheme.block_length == 1 else None
    if closed_form is not None and not scheme.strata:
        return closed_form
    left_out = []
    for sample, n in enumerate(scheme.sizes):
        strata = scheme.strata_of(sample)
        for stratum in strata.each() if strata else [np.arange(n)]:
            if closed_form is None:
                left_out.append(_without_groups(statistic, scheme, sample, stratum, seeds))
            else:
                left_out.append(closed_form[sample].take(stratum, axis=2))
    return left_out


def accelerations(statistic: Statistic, scheme: Scheme, seeds: Seeds) -> Floats:
    """Return sum(U^3) / (6 sum(U^2)^1.5) over the influences U of all samples, or 0 if U is 0."""
    lines = statistic.estimate.size
    sums = np.zeros((lines, 2))
    for values in _left_out_by_stratum(statistic, scheme, seeds):
        add_influences(values.reshape(lines, -1), sums)
    return influence_skews(sums, 0.5).reshape(statistic.estimate.shape)
