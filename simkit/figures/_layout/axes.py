"""Scales and ticks that read well."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from simkit.figures._layout.roles import level_text

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MINUS = "\N{MINUS SIGN}"


def number(value: float, _position: object = None) -> str:
    """Return a tick's text. Mathtext would do as well, at several times the cost of drawing."""
    if value == 0 or 1e-4 <= abs(value) < 1e6:
        return f"{value:{',' if abs(value) >= 1e4 else ''}.6g}".replace("-", MINUS)
    digits, power = f"{value:.3e}".split("e")
    lead = "" if float(digits) == 1 else f"{float(digits):g}\N{MULTIPLICATION SIGN}"
    return f"{lead}10{str(int(power)).translate(_SUPERSCRIPTS)}".replace("-", MINUS)


class _LogTicks(ticker.Locator):
    """Powers of ten, with as many round numbers between them as a short range needs."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        if high < 6 * low:
            return [
                t
                for t in ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
                if t > 0
            ]
        between = (1, 2, 5) if high < 100 * low else (1, 3) if high < 1000 * low else (1,)
        return ticker.LogLocator(subs=between, numticks=7).tick_values(low, high)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        fallback = ticker.LogLocator()
        fallback.set_axis(self.axis)
        return fallback.nonsingular(v0, v1)


def make_log(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic."""
    ax.set(**{f"{which}scale": "log"})
    tick_logs(getattr(ax, f"{which}axis"))


def tick_logs(axis: Axis) -> None:
    """Put round numbers along a logarithmic axis."""
    axis.set_major_locator(_LogTicks())
    axis.set_major_formatter(number)
    axis.set_minor_locator(ticker.NullLocator())


def looks_geometric(levels: Sequence[float]) -> bool:
    """Return whether levels span a wide range, and are spaced more evenly as logarithms."""
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < 8 * levels[0]:
        return False
    gaps, ratios = np.diff(levels), np.diff(np.log(levels))
    return bool(ratios.max() / ratios.sum() < gaps.max() / gaps.sum())


def tick_levels(ax: Axes, levels: Sequence[float], letters: int) -> None:
    """Put the ticks of the x axis at a factor's levels, if their texts fit."""
    log = ax.get_xscale() == "log"
    places = np.log(levels) if log else np.asarray(levels, float)
    texts = [number(level) for level in levels]
    room = np.diff(places) / (np.ptp(places) or 1) * letters * 0.85
    lengths = np.array([len(text) for text in texts])
    if len(levels) <= 10 and (room >= (lengths[1:] + lengths[:-1]) / 2 + 0.7).all():
        ax.set_xticks(levels, texts)
    elif not log:
        whole = all(float(level).is_integer() for level in levels)
        ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=whole))


def few_ticks(ax: Axes) -> None:
    """Thin the ticks across a narrow panel, whose numbers may be long."""
    ax.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))


def tick_across(ax: Axes, column: str, levels: Sequence[Any], letters: int) -> None:
    """Name the positions 0, 1, ... across a panel that is `letters` wide, slanted if need be."""
    places = range(0, len(levels), -(-len(levels) // max(4, letters // 3)))
    texts = [level_text(column, levels[place], 16) for place in places]
    if (longest_line(texts) + 1) * len(texts) <= letters:
        ax.set_xticks(places, texts)
    else:
        texts = [level_text(column, levels[place], 30, 1) for place in places]
        ax.set_xticks(places, texts, rotation=40, ha="right", rotation_mode="anchor")


def tick_up(ax: Axes, column: str, levels: Sequence[Any], lines: int) -> list[str]:
    """Name as many of the positions 0, 1, ... up a panel as fit in `lines`; return the names."""
    places = range(0, len(levels), -(-len(levels) // lines))
    texts = [level_text(column, levels[place], 36, 1) for place in places]
    ax.set_yticks(places, texts)
    return texts


def longest_line(texts: Sequence[str]) -> int:
    """Return the most letters on one line of any text."""
    return max((len(line) for text in texts for line in text.split("\n")), default=0)
