"""An expression of lazy replicates that is the mean of a term from each, as most of them are.

Its half-samples and tails then follow from sums of its terms, so no cell need fit in memory.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis import lazy
from simkit._analysis.expressions.calling import Expression, call
from simkit._analysis.expressions.probes import InCells, WithReplicates
from simkit._analysis.expressions.regions import Region, is_close, unread_result, unused_variables
from simkit._analysis.expressions.replicate_calls import terms_of
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.summary.cells import Cells, row_ranges
from simkit._analysis.uncertainty.arrays import Array, with_trailing_axes
from simkit._analysis.uncertainty.examining import Symptoms
from simkit._analysis.uncertainty.halves import half_sums
from simkit._analysis.uncertainty.resolution import resolution
from simkit._analysis.uncertainty.terms import Stretch, Terms
from simkit._spec.decorators import BLOCK
from simkit.metrics import RECIPES


class LongMean(NamedTuple):
    """A mean of terms, with what intervals need of it."""

    result: xr.DataArray
    first: Region
    """The first replicates. Each term uses the same cells, so these show which."""
    halves: Array
    step: Array
    proportion: Array
    traits: Array


class _NoTerms(Exception):
    """An expression cannot be computed on each replicate alone."""


@np.errstate(all="ignore")
def as_long_mean(expression: Expression, variants: Variants, subject: str) -> LongMean | None:
    """Return an expression as a mean of terms, or None if it has to be resampled in memory."""
    cells = variants.cells
    if not cells.is_lazy or not _replicates_are_alike(variants):
        return None
    unused = unused_variables(expression, cells.replicates, subject)
    data = cells.replicates.drop_vars(unused)
    width = sum(each.size for each in data.data_vars.variables.values()) // cells.length
    if width * BLOCK > lazy.VALUES_READ_AT_ONCE:
        return None
    unread = unread_result(expression, cells.replicates)
    if unread is None or any(cells.lacking(str(name)) is not None for name in data):
        return None
    first = lazy.loaded(data.isel(replicate=row_ranges(cells.length, width)[0]))
    try:
        of_first = call(expression, first)
        first_terms = _terms(expression, first, unread, width)
    except Exception:  # It may need more replicates than these, or more than one at a time.
        return None
    if not is_close(first_terms.means[0], of_first.values):
        return None
    result = lazy.loaded(unread)
    value = result.values.astype(float)
    try:
        terms = _terms(expression, data, result, width)
    except _NoTerms:
        return None
    if not is_close(terms.means[0], value) or np.isinf(value).any():
        return None

    halves = terms.on_halves().reshape(-1, *value.shape)
    counts = sum(
        half_sums(np.ones(rows.stop - rows.start, bool), start=rows.start)
        for rows in row_ranges(cells.length, 1)
    )
    half_counts = with_trailing_axes(np.asarray(counts), halves.ndim)
    step, proportion = resolution(value, halves, np.array(cells.length), half_counts)
    symptoms = Symptoms.of(value, halves)
    if (symptoms.jumpy & ~proportion & (symptoms.mcse > 0)).any():
        return None
    # If the first terms are all the same, as for a rare event, no probe of them need move them.
    first_vary = first_terms.estimate().mcse.reshape(value.shape) > 0
    if ((symptoms.mcse > 0) & ~first_vary).any():
        return None
    tails = terms.estimate().traits.reshape(value.shape)
    traits = np.where(~proportion & (symptoms.mcse > 0), tails, 0).astype(np.uint8)
    region = Region(Cells(first, cells.series), np.arange(cells.size), of_first, ())
    return LongMean(result, region, halves, step, proportion, traits)


def _replicates_are_alike(variants: Variants) -> bool:
    """Return whether every replicate is complete and independent, and no shift applies to them."""
    cells = variants.cells
    return (
        bool((cells.completed_count[cells.wanted] == cells.length).all())
        and not variants.shifts.size
        and not variants.probes.keys() & {InCells.DEPENDENT, InCells.UNDEFINED}
        and not any(isinstance(probe, WithReplicates) for probe in variants.probes)
    )


def _terms(expression: Expression, data: xr.Dataset, result: xr.DataArray, width: int) -> Terms:
    read = functools.partial(_stretches, expression, data, result, width)
    return Terms(RECIPES["mean"], read, blocks=0)


def _stretches(
    expression: Expression, data: xr.Dataset, result: xr.DataArray, width: int
) -> Iterator[Stretch]:
    """Yield the terms by replicate and flat element. A NaN is skipped, as it is by xarray."""
    for rows in row_ranges(data.sizes["replicate"], width):
        variables = data.data_vars.variables
        read = {name: lazy.loaded_at(variables[name], {"replicate": rows}) for name in variables}
        terms = terms_of(expression, data.isel(replicate=rows).assign(read), result)
        if terms is None:
            raise _NoTerms
        terms = terms.reshape(len(terms), -1)
        yield Stretch((terms,), ~np.isnan(terms), rows.start)
