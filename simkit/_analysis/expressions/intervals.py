"""The interval of each of some quantities, from all that their rows show."""

import numpy as np

from simkit._analysis.expressions.linear import inherited
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.uncertainty.halves import GROUPS, Array
from simkit._spec.decorators import BLOCK

_CONCENTRATED = 0.12
"""The heavy tail of an element has cancelled, or is lost among many other elements, in a quantity
of which no group has this share of the variance. With normal groups the largest is about 0.07."""


class Intervals:
    """Intervals of level ``1 - alpha`` for a flat array of quantities.

    `step` is how far one replicate can move each, by default as the step rows show.

    Attributes
    ----------
    below, above
        How far each extends from its value. It may be infinitely far where a heavy tail points,
        and is NaN if the quantity is undefined on some half-sample.
    heavy
        Whether a heavy tail sets the lower limit, and whether one sets the upper.
    count
        About the fewest replicates in the cells that each uses.
    parts
        How many independent parts those are: replicates, or whole blocks.
    ordered
        Whether the interval is between order statistics, and so exact for any law and count.
    bounded
        Whether the quantity is made of events of a known size.
    skewed
        Whether it is not made of plain means, or its replicates are unlike normal ones.
    """

    def __init__(self, reading: Reading, alpha: float, step: Array | None = None) -> None:
        with np.errstate(all="ignore"):
            self._build(reading, alpha, reading.step() if step is None else step)

    def _build(self, reading: Reading, alpha: float, step: Array) -> None:
        variants, spread, own = reading.variants, reading.spread(), inherited(reading, alpha)
        linear, by_formula = ~np.isnan(own.mcse), ~np.isnan(own.replicates)
        self.count = np.where(by_formula, own.replicates, reading.count())
        self.parts = np.where(
            reading.depends_on("dependent"), np.ceil(self.count / BLOCK), self.count
        )
        self.mcse = np.where(linear, own.mcse, np.where(self.parts == 1, np.nan, spread.mcse))
        self.mcse[(spread.mcse == 0) & ~linear] = 0
        spread = spread._replace(
            mcse=self.mcse,
            skew=np.where(by_formula, own.skew, spread.skew),
            skew_error=np.where(by_formula, own.skew_error, spread.skew_error),
        )
        # A formula uses every replicate, where half-samples see only their groups.
        groups = np.where(by_formula, self.parts, GROUPS)
        self.bounded = ~reading.depends_on("unbounded")
        squares = reading.depends_on("squares")
        self.skewed = squares | spread.unlike_normal(np.minimum(self.parts, groups))
        kind = {"bounded": self.bounded, "squares": squares, "groups": groups}
        reach = np.array(spread.reach(self.parts, step, alpha, **kind))

        reach = np.maximum(reach, reading.extent(variants.limit_rows))
        tail = reading.extent(variants.tail_rows)
        felt = linear | (spread.concentration > _CONCENTRATED)
        if variants.with_limits:
            rows = variants.tail_rows
            together = reading.extent(slice(rows.start, rows.stop, (rows.stop - rows.start) // 2))
            nudge = reading.tail_nudge()
            diluted = (nudge > 0) & (nudge < 0.25 * self.mcse)
            felt = felt | np.where(together >= tail, ~diluted, spread.roughness > 0.1)
        heavy = (tail > reach) & felt
        self.share_reach = own.share_reach
        reach = np.where(heavy, np.where(reading.depends_on("endless"), np.inf, tail), reach)
        self.ordered = ~np.isnan(own.reach[0])
        self.below, self.above = reach = np.where(self.ordered, own.reach, reach)
        self.heavy = heavy | np.isinf(reach)
        self.heavy_tail = (self.heavy | (felt & (tail > 0))).any(axis=0)
