"""The colour and marker of each level, which stay the same from one figure to the next."""

from typing import Any

import pandas as pd

from simkit._analysis.results import Results
from simkit._present.frames import QUANTITY, levels_of
from simkit.figures._layout.theme import MARKERS, colors, colors_taken, palette_for

Look = dict[str, Any]
"""Keyword arguments for a line of matplotlib."""


def looks_by_level(results: Results, frame: pd.DataFrame, hue: str | None) -> dict[Any, Look]:
    """Return the colour and marker of each level of `hue`, whichever others are selected.

    Without a hue there is one level, None.
    """
    if hue is None:
        return {None: single_look(results, frame)}
    levels = levels_of(frame, hue)
    # Quantities that are named after estimators take their colours.
    factor = "estimator" if hue == QUANTITY else hue
    palette = colors(results, factor) if factor in results.summary.coords else {}
    if not set(levels) <= set(palette):
        palette = palette_for(levels, colors_taken(results))
    markers = {level: MARKERS[index % len(MARKERS)] for index, level in enumerate(palette)}
    return {level: {"color": palette[level], "marker": markers[level]} for level in levels}


def single_look(results: Results, frame: pd.DataFrame) -> Look:
    """Return the look of a frame's only estimator, or else one that no estimator has."""
    estimators = levels_of(frame, "estimator") if "estimator" in frame else []
    if len(estimators) == 1:
        return looks_by_level(results, frame, "estimator")[estimators[0]]
    (color,) = palette_for(["no estimator"], colors_taken(results)).values()
    return {"color": color, "marker": "o"}
