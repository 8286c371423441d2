"""A metric over two factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, Normalize
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.frames import (
    BOUND,
    FRAGILE,
    MCSE,
    VALUE,
    Quantities,
    Selection,
    levels_of,
    named,
    omissions,
    quantity_frame,
)
from simkit._present.rounding import with_error
from simkit._present.words import axis_label, wrapped
from simkit._spec.errors import StudyError
from simkit.figures._layout.axes import MINUS, tick_across, tick_logs, tick_up
from simkit.figures._layout.canvas import facets
from simkit.figures._layout.marks import mark_fragile
from simkit.figures._layout.roles import assign, column_for, default_axis
from simkit.figures._layout.theme import INK, theme

_MOST_WRITTEN = 10
"""With more levels than this along an axis, the cells have no room for their numbers."""
_MOST_CELLS = 10**7


@theme()
def heat_map(
    results: Results,
    metric: Quantities,
    x: str | None = None,
    y: str | None = None,
    *,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    center: float | None = None,
    log: bool = False,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a metric over two factors as colours.

    Each cell shows "value (MCSE)" if there is room, and else a footnote gives the MCSEs' size.

    Parameters
    ----------
    results : Results
    metric : str, callable or dict
        A name, an expression, or a dict of one label to either.
    x, y : str, optional
        By default, the factors with the most levels.
    center : number, optional
        The target, such as 0.95. It is white, with blue below it and red above.
    log : bool
        Make the scale of colours logarithmic.
    row, col, select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "n": [5, 9, 5, 9], "k": 1, "loss": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None, factors=["n", "k"])
    >>> figure = sk.figures.heat_map(results, "loss", "n", "k")
    """
    quantities = named(metric, "metric", labels)
    frame = quantity_frame(results, quantities, select, "metric")
    x = column_for(frame, "x", x) or default_axis(frame, [y, row, col], "x")
    y = column_for(frame, "y", y) or default_axis(frame, [x, row, col], "y")
    roles = assign(frame, [x, y], row=row, col=col, colored=False)
    across, up = levels_of(frame, x), levels_of(frame, y)
    if len(across) * len(up) > _MOST_CELLS:
        raise StudyError(f"{x} and {y} make {len(across):,} by {len(up):,} cells: use select.")
    if log and (center is not None or frame[VALUE].min() <= 0):
        raise StudyError(
            f"log needs no center, and positive values; the least is {frame[VALUE].min():g}."
        )
    written = max(len(across), len(up)) <= _MOST_WRITTEN
    size = (max(2.4, 0.6 * len(across) + 0.3), max(2.0, 0.42 * len(up) + 0.7)) if written else None
    canvas, panels = facets(roles, ax, labels, size=size)
    values = frame[VALUE].to_numpy(float)
    norm = LogNorm() if log else Normalize() if center is None else CenteredNorm(center)
    norm.autoscale(values)
    colormap = sns.color_palette("viridis" if center is None else "vlag", as_cmap=True)
    for axes, _, rows in panels:
        place = tuple(
            rows[n].cat.set_categories(each).cat.codes for n, each in ((y, up), (x, across))
        )
        grid = np.full((len(up), len(across)), np.nan)
        grid[place] = rows[VALUE]
        image = axes.imshow(
            grid, colormap, norm, aspect="auto", interpolation="none", origin="lower"
        )
        if not written:
            mark_fragile(axes, place[1], place[0], rows[FRAGILE], offset=(0, -4))
        entries: Any = zip(*place, *(rows[n] for n in (VALUE, MCSE, FRAGILE, BOUND)), strict=True)
        for j, i, value, mcse, fragile, bound in entries if written else ():
            dark = sns.utils.relative_luminance(colormap(norm(value))) < 0.25
            text = with_error(value, mcse, fragile=fragile, bound=bound)
            text = text.replace(" ", "\n").replace("-", MINUS)
            points = min(7.5, 62 / max(map(len, text.split())))
            color = "white" if dark else INK
            axes.text(
                i, j, text, ha="center", va="center", size=points, color=color, in_layout=False
            )
        tick_across(axes, x, across, canvas.letters)
        names = tick_up(axes, y, up, int((canvas.size[1] - 0.6) * 5.5))
        axes.grid(False)
        axes.spines[:].set_visible(False)
    name = next(iter(quantities)) if len(quantities) == 1 else "Value"
    bar = canvas.figure.colorbar(image, ax=canvas.axes, label=wrapped(name, canvas.tall_letters))
    if log:
        tick_logs(bar.ax.yaxis)
    bar.outline.set_visible(False)
    if center is not None and np.ptp(reached := np.append(values, center)):
        bar.ax.set_ylim(reached.min(), reached.max())
    canvas.widen(names, 1.0)
    errors = frame[MCSE].dropna()
    note = "Monte Carlo standard errors are in parentheses."
    if not written:
        sizes = f"median {errors.median():.2g}, largest {errors.max():.2g}"
        note = f"Monte Carlo standard errors: {sizes}."
    notes = [note, *omissions(results, select, frame)]
    return canvas.finish(axis_label(x, labels), axis_label(y, labels), title, notes)
