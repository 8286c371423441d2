"""The colour and marker of each level, which stay the same from one figure to the next."""

import colorsys
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import to_hex, to_rgb

from simkit._analysis.results import Results
from simkit._present.copies import ANY, is_lacked, plain_label, with_plain_labels
from simkit._present.frames import QUANTITY, levels_of
from simkit.figures._layout.theme import (
    DASHES,
    FAINT,
    INK,
    MARKERS,
    colors,
    colors_taken,
    palette_for,
)

Look = dict[str, Any]
"""Keyword arguments for a line of matplotlib."""
_LIGHTNESS_RANGE = (0.25, 0.65)
"""Darker shades lose their hue, and lighter ones fade on white."""
_MOST_SATURATION = 0.65
"""Light shades of a purer colour glare."""


def looks_by_level(results: Results, frame: pd.DataFrame, hue: str | None) -> dict[Any, Look]:
    """Return the colour and marker of each level of `hue`, whichever others are selected.

    An estimator at several levels of its own factors has shades of its colour. Without a hue there
    is one level, None.
    """
    if hue is None:
        return {None: single_look(results, frame)}
    levels = levels_of(frame, hue)
    plain = list(dict.fromkeys(map(plain_label, levels)))
    lacks_hue = is_lacked(frame, hue)
    if lacks_hue and ANY in plain:
        plain.remove(ANY)
    # Quantities that are named after estimators take their colours.
    factor = "estimator" if hue == QUANTITY else hue
    palette = colors(results, factor) if factor in results.summary.coords else {}
    if not set(plain) <= set(palette):
        palette = palette_for(plain, colors_taken(results))
    if lacks_hue:
        palette.setdefault(ANY, FAINT)
    looks = {}
    for index, (label, color) in enumerate(palette.items()):
        family = [level for level in levels if plain_label(level) == label]
        for step, (level, shade) in enumerate(
            zip(family, _shades(color, len(family)), strict=True)
        ):
            looks[level] = {"color": shade, "marker": MARKERS[(index + step) % len(MARKERS)]}
    return {level: looks[level] for level in levels}


def _shades(color: str, count: int) -> list[str]:
    """Return shades of an estimator's colour, from dark to light, for the levels that it owns."""
    if count < 2:
        return [color] * count
    import seaborn as sns  # It is slow to import, and a study may only name its figures.

    _, _, saturation = colorsys.rgb_to_hls(*to_rgb(color))
    saturation = min(saturation, _MOST_SATURATION)
    lightnesses = np.linspace(*_LIGHTNESS_RANGE, count)
    return [
        to_hex(sns.set_hls_values(color, l=lightness, s=saturation)) for lightness in lightnesses
    ]


def single_look(results: Results, frame: pd.DataFrame) -> Look:
    """Return the look of a frame's only estimator, or else one that no estimator has."""
    frame = with_plain_labels(frame)
    estimators = levels_of(frame, "estimator") if "estimator" in frame else []
    if len(estimators) == 1:
        return looks_by_level(results, frame, "estimator")[estimators[0]]
    (color,) = palette_for(["no estimator"], colors_taken(results)).values()
    return {"color": color, "marker": "o"}


def theory_look(index: int, color: str | None = None) -> Look:
    """Return how a theory is drawn: dark, so that it shows on top of a line of its own colour."""
    import seaborn as sns

    shade = INK if color is None else sns.set_hls_values(color, l=0.2)
    return {"color": shade, "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.1, "zorder": 3}
