"""The zip plot of Morris, White and Crowther (2019)."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.frames import Selection, Z, failure_note
from simkit._spec.errors import StudyError
from simkit.figures._layout.axes import few_ticks
from simkit.figures._layout.canvas import facets
from simkit.figures._layout.roles import assign, looks
from simkit.figures._layout.samples import Samples
from simkit.figures._layout.theme import INK, theme

_MOST_LINES = 400
_COVERS, _BAND = "#c3c9cf", "#f0e442"


@theme()
def zip_plot(
    results: Results,
    *,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    level: float | None = 0.95,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each replicate's interval, stacked by how badly it aims, in a panel for each cell.

    Intervals are ranked by ``|midpoint - truth| / width``, so those that miss are at the top, in
    colour. Their lower edge is the coverage, which has a band of ±1.96 Monte Carlo errors. Of
    more than 400 intervals, an even sample of the ranks is drawn.

    Parameters
    ----------
    results : Results
        With the outputs ``lower`` and ``upper``, and a truth.
    level : number or None
        The nominal coverage, which is drawn as a dashed line.
    row, col, select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [0, 1, 2], "lower": [-1, 0.5, -2], "upper": [1, 2, 0.5]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None, truth=0)
    >>> figure = sk.figures.zip_plot(results)
    """
    samples = Samples(results, ["lower", "upper"], select)
    if not samples.has_truth:
        raise StudyError("A zip plot needs the truth that the intervals aim at, and there is none.")
    if level is not None and not 0 < level < 1:
        raise StudyError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    roles = assign(samples.frame, [], row=row, col=col, colored=False)
    canvas, panels = facets(roles, ax, labels, sharex=False)
    undefined = 0
    for axes, _, rows in panels:
        lower, upper, truth = (samples.values(rows, name) for name in ("lower", "upper", "truth"))
        known = ~np.isnan(lower - truth) & ~np.isnan(upper - truth)
        undefined += int((samples.completed(rows) & ~known).sum())
        lower, upper = (lower - truth)[known], (upper - truth)[known]
        if not known.any():
            continue
        misses = (lower > 0) | (upper < 0)
        with np.errstate(all="ignore"):
            order = np.lexsort([np.nan_to_num(np.abs(lower + upper) / (upper - lower)), misses])
        count = min(len(order), _MOST_LINES)
        centiles = (np.arange(count) + 0.5) / count
        shown = order[(centiles * len(order)).astype(int)]
        ends = np.stack([lower[shown], upper[shown]])
        reach = 1.1 * np.quantile(np.abs(np.append(ends[np.isfinite(ends)], 0)), 0.99) or 1
        color = looks(results, rows, None)[None]["color"]
        colors = np.where(misses[shown], color, _COVERS).tolist()
        left, right = ends.clip(-2 * reach, 2 * reach)
        axes.hlines(
            100 * centiles, left, right, colors=colors, linewidth=min(3, max(0.6, 110 / count))
        )
        covered = np.full(len(known), np.nan)
        covered[known] = ~misses
        coverage, mcse, _ = samples.mean(rows, covered, "coverage")
        band = (100 * (coverage - Z * mcse), 100 * (coverage + Z * mcse))
        axes.axhspan(*band, color=_BAND, alpha=0.7, linewidth=0, zorder=3)
        axes.axvline(0, color=INK, linewidth=0.8, zorder=3)
        if level is not None:
            axes.axhline(100 * level, color=INK, linestyle="--", linewidth=0.9, zorder=3)
        axes.set(xlim=(-reach, reach), ylim=(0, 101))
        axes.grid(False)
        few_ticks(axes)
    canvas.add_key("Covers; the rest\nare in colour", color=_COVERS, linewidth=2)
    canvas.add_key("Coverage, with\nMonte Carlo error", color=_BAND, alpha=0.7, linewidth=6)
    if level is not None:
        canvas.add_key(f"Nominal {100 * level:g}%", color=INK, linestyle="--", linewidth=0.9)
    notes = [failure_note(results, select), f"Left out as NaN: {undefined:,}." * bool(undefined)]
    return canvas.finish("Interval minus the truth", "Centile of the intervals", title, notes)
