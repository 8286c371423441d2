"""The ranked intervals in one panel of a zip plot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from simkit.figures._layout.limits import Ends, clipped_to, mark_edge

COVERING_COLOR, MISSING_COLOR = "#8ab6d9", "#7a1b6c"
"""They differ in lightness too, so that they can be told apart in grey."""
_MOST_LINES = 5000
"""More intervals than this cannot be told apart even in print, so a sample of ranks is drawn."""
_MOST_VECTOR_LINES = 2000
_ABSURD = 5
"""An interval may leave the axis if it reaches this many times as far as three quarters do."""
_MARGIN = 0.08
_POINTS_AN_INCH = 72
_LINE_WIDTHS = (0.3, 2.5)
"""In points. A thinner line would vanish, and a thicker one would look like a bar."""


class Zip:
    """The intervals of one cell, less the truth, in rank order from the lowest that is shown.

    Attributes
    ----------
    covered
        By replicate, 1 if its interval covers, 0 if it misses, and NaN if it has none.
    count, nan_count, misses_below
        How many intervals there are, how many completed replicates have NaN for one, and how many
        misses are below the share that is shown.
    beyond
        The farther end of each interval that the axis cuts off. `draw` sets it.
    """

    def __init__(self, lower: Any, upper: Any, completed: Any, zoom: float) -> None:
        known = ~np.isnan(lower) & ~np.isnan(upper)
        covers = (lower <= 0) & (upper >= 0)
        self.covered = np.where(known, covers, np.nan)
        self.count = int(known.sum())
        self.nan_count = int((completed & ~known).sum())
        order = np.flatnonzero(known)[_rank_order(lower[known], upper[known], covers[known])]
        centiles = 100 * (np.arange(self.count) + 0.5) / self.count
        shown = centiles >= 100 * (1 - zoom)
        self.misses_below = int((~covers[order[~shown]]).sum())
        self._centiles = centiles[shown]
        self._covers = covers[order[shown]]
        self._ends = np.stack([lower[order[shown]], upper[order[shown]]])
        self.is_thinned = len(self._centiles) > _MOST_LINES
        self.beyond = np.empty(0)

    def ordinary_ends(self) -> Any:
        """Return the ends that an axis should hold: all but the infinite and the absurd."""
        ends = self._ends[np.isfinite(self._ends)]
        distances = np.abs(ends[ends != 0])
        if not len(distances):
            return ends
        return ends[np.abs(ends) <= _ABSURD * np.quantile(distances, 0.75, method="lower")]

    def draw(self, axes: Axes, xlim: tuple[float, float], inches: float) -> None:
        """Stack the intervals in a panel `inches` tall, with an arrowhead where one is cut off."""
        left, right = xlim
        axes.set_xlim(left, right)
        count = len(self._centiles)
        if not count:
            return
        past_left, past_right = self._ends.min(axis=0) < left, self._ends.max(axis=0) > right
        cut_off = past_left | past_right
        overshoot = np.maximum(left - self._ends, self._ends - right)
        self.beyond = self._ends[overshoot.argmax(axis=0), np.arange(count)][cut_off]
        sample = np.linspace(0, count - 1, min(count, _MOST_LINES)).round().astype(int)
        drawn = np.union1d(sample, np.flatnonzero(cut_off)[-_MOST_LINES:])
        # matplotlib would omit an infinite line, so each stops just outside the panel.
        starts, stops = self._ends[:, drawn].clip(2 * left - right, 2 * right - left)
        colors = np.where(self._covers, COVERING_COLOR, MISSING_COLOR)
        axes.hlines(
            self._centiles[drawn],
            starts,
            stops,
            colors=colors[drawn].tolist(),
            linewidth=np.clip(0.6 * _POINTS_AN_INCH * inches / len(drawn), *_LINE_WIDTHS),
            rasterized=len(drawn) > _MOST_VECTOR_LINES,
            snap=False,
        )
        if len(marked := drawn[past_left[drawn]]):
            mark_edge(axes, "left", [left] * len(marked), self._centiles[marked], colors[marked])
        if len(marked := drawn[past_right[drawn]]):
            mark_edge(axes, "right", [right] * len(marked), self._centiles[marked], colors[marked])


def _rank_order(lower: Any, upper: Any, covers: Any) -> Any:
    """Return the order of intervals from the best centred on zero to the one that misses most."""
    with np.errstate(all="ignore"):
        off_centre = np.nan_to_num(np.abs(lower + upper) / (upper - lower))
    # That ratio says nothing of a one-sided interval. So misses are sorted last outright, and ties
    # are broken by how far the nearer end is from missing.
    return np.lexsort([np.maximum(lower, -upper), off_centre, ~covers])


def common_ends(zips: Sequence[Zip], xlim: Ends) -> tuple[float, float]:
    """Return the ends of an axis for some panels: those of `xlim`, or else what they all need."""
    low, high = xlim or (None, None)
    given = [end for end in (low, high) if end is not None]
    ends = np.concatenate([[0.0, *given], *(intervals.ordinary_ends() for intervals in zips)])
    ends = clipped_to(ends, xlim)
    margin = _MARGIN * (np.ptp(ends) or 1)
    left = ends.min() - margin if low is None else low
    right = ends.max() + margin if high is None else high
    return left, right
