"""The interval of each of some quantities, from all that their variants show."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from simkit._analysis.expressions.linear import inherited
from simkit._analysis.expressions.marking import all_at_one_end
from simkit._analysis.expressions.probes import InCells, OfKind
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.uncertainty.arrays import Array
from simkit._analysis.uncertainty.halves import GROUPS
from simkit._analysis.uncertainty.reach import Evidence, reach, unlike_normal
from simkit._analysis.uncertainty.simulated import error_of, widened
from simkit._analysis.uncertainty.spread import Spread
from simkit._spec.decorators import BLOCK

_SHARE_THAT_SHOWS_A_TAIL = 0.12
"""A quantity in which one group has this share of the variance shows the tail of an element in its
own half-samples. With normal groups the largest share is about 0.07."""
_DILUTED = 0.25
"""Elements are lost among others if their MCSEs move a quantity by less than this of its own."""
_PICKS_AMONG_ELEMENTS = 0.1
"""A quantity as rough as this switches between elements, as a minimum or a median does."""
_GAIN_OF_PAIRING = 2
"""The unpaired variants of a quantity that gains nothing by pairing never scatter this many times
as widely as its half-samples, of which they are a third."""
_SHARE_OF_A_RARE_EVENT = 0.5
"""If one group has this share of a paired difference's variance, few of its replicates differ."""
_NO_VARIATION = 1e-6
"""A paired error below this share of the unpaired one is only rounding."""


@dataclass(frozen=True)
class Intervals:
    """Intervals for a flat array of quantities."""

    mcse: Array
    below: Array
    above: Array
    """How far each extends from its value, on these two sides. It may be infinitely far where a
    heavy tail points, and is NaN if the quantity is undefined on some half-sample."""
    replicate_mcse: Array
    replicate_reach: Array
    """The error behind those two lengths, and the lengths, if the simulated values were exact."""
    simulated_reach: Array
    """The two lengths that simulated values alone give, and that no replicates would remove."""
    possible_reach: Array
    """How far below and above its value each can be at all, or NaN if that is not known."""
    set_by_tail: Array
    """Whether a heavy tail sets the lower limit, and whether one sets the upper."""
    heavy_tail: Array
    """Whether each rests on an element with a heavy tail, even if that sets neither limit."""
    replicate_count: Array
    """About the fewest replicates in the cells that each uses."""
    independent_parts: Array
    """How many independent parts those are: replicates, or whole blocks."""
    from_order_statistics: Array
    """Whether the interval is between order statistics, and so exact for any law and count."""
    as_if_unpaired: Array
    """Whether too few paired replicates differ to show the error, so the pairing gains nothing."""
    bounded: Array
    """Whether the quantity is made of events of a known size."""
    skewed: Array
    """Whether it is not made of plain means, or its replicates are unlike normal ones."""


@np.errstate(all="ignore")
def intervals_of(reading: Reading, alpha: float, step: Array | None = None) -> Intervals:
    """Return intervals of level ``1 - alpha``.

    `step` is how far one replicate can move each quantity, by default as the step variants show.
    """
    spread, element = reading.spread(), inherited(reading, alpha)
    is_linear, by_formula = ~np.isnan(element.mcse), ~np.isnan(element.replicates)
    count = np.where(by_formula, element.replicates, reading.replicate_count())
    parts = np.where(reading.depends_on(InCells.DEPENDENT), np.ceil(count / BLOCK), count)
    # A single block gives no error, unless the quantity cannot vary at all.
    mcse_from_halves = np.where((parts == 1) & (spread.mcse != 0), np.nan, spread.mcse)
    spread = spread._replace(
        mcse=np.where(is_linear, element.mcse, mcse_from_halves),
        skew=np.where(by_formula, element.skew, spread.skew),
        skew_error=np.where(by_formula, element.skew_error, spread.skew_error),
    )
    # A formula uses every part, where half-samples see only their groups.
    parts_measured = np.where(by_formula, parts, np.minimum(parts, GROUPS))
    bounded, made_of_squares = (
        ~reading.depends_on(OfKind.UNBOUNDED),
        reading.depends_on(OfKind.SQUARES),
    )
    evidence = Evidence(
        parts_measured, reading.step() if step is None else step, bounded, made_of_squares
    )
    lengths = np.maximum(reach(spread, evidence, alpha), reading.extent(reading.by_variant.limits))

    unpaired = reading.unpaired_mcse()
    as_if_unpaired = ~bounded & _few_replicates_differ(spread, unpaired)
    t = stdtrit(parts_measured - 1.0, 1 - alpha / 2)
    lengths = np.where(as_if_unpaired, np.maximum(lengths, t * unpaired), lengths)

    tail = _tail_extent(reading, spread, is_linear)
    set_by_tail = tail > lengths
    endless = reading.depends_on(OfKind.ENDLESS_TAIL)
    lengths = np.where(set_by_tail, np.where(endless, np.inf, tail), lengths)

    from_order_statistics = ~np.isnan(element.quantile_reach[0])
    lengths = np.where(from_order_statistics, element.quantile_reach, lengths)
    set_by_tail |= np.isinf(lengths)

    moves, counts = reading.moves_with_simulated_values(), reading.variants.shifts.counts
    below, above = widened(lengths, moves, counts, alpha)
    return Intervals(
        mcse=np.hypot(spread.mcse, error_of(moves, counts)),
        below=below,
        above=above,
        replicate_mcse=np.where(as_if_unpaired, unpaired, spread.mcse),
        replicate_reach=lengths,
        simulated_reach=widened(np.zeros(lengths.shape), moves, counts, alpha),
        possible_reach=element.possible_reach,
        set_by_tail=set_by_tail,
        heavy_tail=np.asarray((set_by_tail | (tail > 0)).any(axis=0)),
        replicate_count=count,
        independent_parts=parts,
        from_order_statistics=from_order_statistics,
        as_if_unpaired=as_if_unpaired,
        bounded=bounded,
        skewed=made_of_squares | unlike_normal(spread, parts_measured),
    )


def _few_replicates_differ(spread: Spread, unpaired_mcse: Array) -> Array:
    """Return where common random numbers have removed all of the error, or all but a few events.

    The levels may then differ by a rare event, whose size and chance the replicates do not show.
    """
    gains_by_pairing = unpaired_mcse > _GAIN_OF_PAIRING * spread.mcse
    never_varied = spread.mcse < _NO_VARIATION * unpaired_mcse
    rests_on_few = spread.concentration > _SHARE_OF_A_RARE_EVENT
    return np.asarray(gains_by_pairing & (never_varied | rests_on_few))


def _tail_extent(reading: Reading, spread: Spread, is_linear: Array) -> Array:
    """Return how far below and above each quantity the heavy tails of its elements could take it.

    A tail is excused only where the half-samples would show it if it mattered, and do not. It may
    have cancelled between paired cells, or be a chance mark on one of many elements of a mean.
    """
    by_variant = reading.by_variant
    extent = reading.extent(by_variant.tails)
    if not extent.any():
        return extent
    shown = is_linear | (spread.concentration > _SHARE_THAT_SHOWS_A_TAIL)
    # Tails can cancel only if some push the quantity up and others down. It then goes further
    # with some elements at each end than with all of them at one.
    may_cancel = reading.extent(all_at_one_end(by_variant.tails)) < extent
    # The least of several means picks the one whose tail has shown least, which hides it.
    cancelled = spread.roughness <= _PICKS_AMONG_ELEMENTS
    # An element that does not move the quantity at all is hidden by another, and not diluted.
    nudge = reading.largest_move(by_variant.tail_nudges)
    diluted = (nudge > 0) & (nudge < _DILUTED * spread.mcse)
    excused = ~shown & np.where(may_cancel, cancelled, diluted)
    return np.where(excused, 0, extent)
