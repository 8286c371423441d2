"""Expressions of the replicates themselves, such as how often one estimator beats another.

Such an expression never sees the summary, so it cannot be given the summary's variants. It is
called on half-samples of the replicates, and on replicates with wild outputs in the cells of each
probe. Its other variants are then filled in as if its result were itself a metric. That way it can
be one side of a claim whose other side is an expression of the summary.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from simkit._analysis.expressions import marking
from simkit._analysis.expressions.calling import Expression, agree
from simkit._analysis.expressions.layout import WAYS, ByVariant
from simkit._analysis.expressions.long_means import LongMean, as_long_mean
from simkit._analysis.expressions.probes import InCells, OfKind, Probe
from simkit._analysis.expressions.regions import result_and_regions
from simkit._analysis.expressions.replicate_calls import ReplicateCalls
from simkit._analysis.expressions.variants import Variants
from simkit._analysis.summary.shifting import Shifts
from simkit._analysis.uncertainty.arrays import Array, larger_in_size, with_trailing_axes
from simkit._analysis.uncertainty.examining import Findings, Symptoms, examine
from simkit._analysis.uncertainty.halves import half_samples, half_sums, size_factor
from simkit._analysis.uncertainty.resolution import resolution
from simkit._analysis.uncertainty.spread import Spread
from simkit._analysis.uncertainty.traits import Trait, has

_DISTINCT_MOVES = 1009
"""Elements that a probe moves get one of this many amounts, so that few differences cancel."""


class _Measured(NamedTuple):
    """An expression's value, with what a metric's summary would know of it."""

    value: Array
    halves: Array
    step: Array
    proportion: Array
    traits: Array
    limits: Array
    shifted: Array


def evaluate_on_replicates(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Array]:
    """Return an expression of the replicates, and its value on the equivalent of every variant."""
    mean = as_long_mean(expression, variants, subject)
    if mean is None:
        result, regions = result_and_regions(expression, variants, subject)
    else:
        result, regions = mean.result, [mean.first]
    # The checksum keeps the two sides of a claim from moving together.
    codes = np.arange(result.size).reshape(result.shape) + marking.checksum(subject)
    stacked = variants.layout.unmoved(result.values.astype(float))
    for region in regions:
        calls = ReplicateCalls(expression, variants, region)
        own_codes = np.asarray(codes[region.place])
        stacked[:, *region.place] = _on_every_variant(calls, variants, own_codes, mean)
    return result, stacked


def _on_every_variant(
    calls: ReplicateCalls, variants: Variants, codes: Array, mean: LongMean | None
) -> Array:
    """Return the variants of some elements of the result, which have `codes` of their own."""
    cells, result = variants.cells, calls.result
    probed = {
        probe: calls.probed(probe, in_cells)
        for probe, in_cells in variants.probes.items()
        if not isinstance(probe, OfKind)
    }
    moved = {probe: ~agree(values, result.values.astype(float)) for probe, values in probed.items()}
    is_random = np.asarray(moved[InCells.ANY].any(axis=0))
    dependent = InCells.DEPENDENT in moved and moved[InCells.DEPENDENT].any()
    blocks = int(cells.for_variables(calls.outputs).blocks.max()) if dependent else 0
    measured = _measure(calls, variants.shifts, blocks) if mean is None else _of_long_mean(mean)

    stacked = variants.layout.unmoved(measured.value)
    by_variant = variants.layout.split(stacked)
    for probe, values in probed.items():
        # Leaving out gaps may have changed the value, which is not the probe's doing.
        by_variant.probed[probe][...] = np.where(moved[probe], values, measured.value)
    _fill_as_a_metric(by_variant, measured, is_random, codes, variants)
    if variants.layout.with_unpaired:
        marking.fill_unpaired(by_variant, _places_used(calls, variants.places))

    if not cells.wanted.all():
        left_out = ~is_random & calls.uses(~cells.wanted)
        stacked = np.where(left_out, np.nan, stacked)
    return stacked


def _places_used(calls: ReplicateCalls, places: Array) -> Array:
    """Return the place in its family of the cells that each element of the result uses.

    It is found a bit at a time, so an element that uses several places has the bits of them all.
    """
    bits = 1 << np.arange(int(places.max()).bit_length())
    return np.asarray(sum(bit * calls.uses(places & bit > 0) for bit in bits))


def _fill_as_a_metric(
    by_variant: ByVariant, measured: _Measured, is_random: Array, codes: Array, variants: Variants
) -> None:
    """Fill the variants that take no further call, as if the result were a metric.

    The identifying variants keep the plain value, so the result is never taken for a linear
    function of an element of the summary.
    """
    value, halves, step, proportion, traits, limits, shifted = measured
    by_variant.shifted[...] = shifted
    by_variant.halves[...] = halves
    taking_part = marking.patterns(codes, variants.layout.patterns)
    marking.fill_steps(by_variant, step, taking_part)
    marking.fill_limits(by_variant, traits, limits, taking_part)
    marking.fill_tails(by_variant, traits, Spread.of(value, halves).mcse, taking_part)
    uneven = np.multiply.outer(np.arange(1.0, 1 + WAYS), 1 + codes)
    by_variant.nudges[...] = marking.nudged(
        value, halves, np.asarray(variants.largest_count), uneven
    )

    # Nothing is known of what the expression is made of, beyond whether it is a proportion.
    kinds: dict[Probe, Array] = {
        OfKind.PROPORTION: proportion,
        OfKind.UNBOUNDED: is_random & ~proportion,
        OfKind.SQUARES: is_random,
        OfKind.ENDLESS_TAIL: has(traits, Trait.HEAVY_TAIL),
    }
    far = value + (1 + np.abs(value)) * (1 + codes % _DISTINCT_MOVES)
    for probe, elements in kinds.items():
        by_variant.probed[probe][...] = np.where(elements, far, value)


def _of_long_mean(mean: LongMean) -> _Measured:
    value = mean.result.values.astype(float)
    limits, shifted = Findings.none(value.shape).limits, np.empty((0, *value.shape))
    return _Measured(value, mean.halves, mean.step, mean.proportion, mean.traits, limits, shifted)


def _measure(calls: ReplicateCalls, shifts: Shifts, blocks: int) -> _Measured:
    """Measure each element of the result on the replicates that it should use."""
    (kept, _), *other_sets = calls.replicates_by_element()
    measured = _measure_on(calls, shifts, kept, blocks)
    for kept, elements in other_sets:
        fields = zip(_measure_on(calls, shifts, kept, blocks), measured, strict=True)
        measured = _Measured(*(np.where(elements, new, old) for new, old in fields))
    return measured


def _measure_on(calls: ReplicateCalls, shifts: Shifts, kept: Array, blocks: int) -> _Measured:
    """Find the expression's value, half-samples and traits on the `kept` replicates.

    `blocks` is the number of blocks if errors come from whole ones, and else 0.
    """
    positions = np.flatnonzero(kept)
    value = calls.on_replicates(positions)
    factor = size_factor(value, calls.on_replicates(np.tile(positions, 2)))

    def on_halves(blocks: int) -> Array:
        samples = half_samples(positions, blocks)
        unscaled = [calls.on_replicates(positions[half]) for half in samples]
        return np.asarray(np.stack(unscaled) * factor)

    halves = on_halves(blocks)
    half_counts = with_trailing_axes(half_sums(kept, blocks), halves.ndim)
    step, proportion = resolution(value, halves, kept.sum(), half_counts)
    findings = Findings.none(value.shape)
    if positions.size:
        findings = examine(
            calls.as_statistic(positions, value),
            Symptoms.of(value, on_halves(0) if blocks else halves),
            events=proportion,
            is_total=factor != 1,
            dependent=blocks > 0,
        )
    step = larger_in_size(step, findings.step)
    shifted = calls.with_shifts(shifts, positions)
    return _Measured(value, halves, step, proportion, findings.traits, findings.limits, shifted)
