"""The distributions of an output over the replicates."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.io.display import SampleMean
from simkit._analysis.results import Results
from simkit._present.footnotes import HEAVY_TAIL_NOTE, left_out_notes
from simkit._present.frames import Z, groups
from simkit._present.selection import Selection
from simkit._present.words import axis_label
from simkit.figures._layout.axes import few_ticks
from simkit.figures._layout.facets import facets
from simkit.figures._layout.limits import Ends, Limits, checked_ends, clipped_to, mark_edge
from simkit.figures._layout.looks import Look, looks_by_level, theory_look
from simkit.figures._layout.marks import mark_heavy_tails
from simkit.figures._layout.theme import INK
from simkit.figures._layout.wrapping import public_figure
from simkit.figures._replicates.bins import bin_edges
from simkit.figures._replicates.densities import Density
from simkit.figures._replicates.samples import Samples
from simkit.figures._replicates.theories import roles_of_samples, theory_curves

_TRUTH_LINE: Look = {"color": INK, "linestyle": ":", "linewidth": 1.1}
_CURVE_POINTS = 300


class _Sample(NamedTuple):
    """One histogram: the output in the completed replicates, and what is drawn with it."""

    values: Any
    look: Look
    mean: SampleMean | None
    """None if some value is NaN or infinite."""


class _Histograms(NamedTuple):
    """What the rest of a panel needs to know of its histograms."""

    tallest: float
    largest_share_beyond: float


@public_figure
def distributions(
    results: Results,
    output: str = "estimate",
    *,
    hue: str | None = None,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    density: Callable[..., Any] | None = None,
    xlim: Ends = None,
    ylim: Ends = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw histograms of an output, and below them each mean with ±1.96 Monte Carlo errors.

    Values over five interquartile ranges outside the quartiles are beyond the axis, so that heavy
    tails leave the rest legible. They count in the means and densities, and a footnote says so.

    Parameters
    ----------
    results : Results
    output : str
        A stored output. For ``estimate``, a truth that is fixed is marked.
    density : callable, optional
        A theoretical density, such as ``scipy.stats.norm.pdf``. After the points it may name
        factors and known values, as in ``lambda x, n, truth: norm.pdf(x, truth, n**-0.5)``. One
        that differs by hue is drawn once in each colour.
    hue, row, col, select, xlim, ylim, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator="by", truth=2)
    >>> figure = sk.figures.distributions(results)
    """
    samples = Samples(results, [output], select, with_truth=output == "estimate")
    theory = None if density is None else Density(density, results, samples)
    arguments = None if theory is None else theory.arguments
    roles = roles_of_samples(results, samples, arguments, labels, hue=hue, row=row, col=col)
    limits = Limits(xlim, _with_room_for_means(ylim))
    canvas, panels = facets(roles, ax, labels, sharex=False, sharey=False, limits=limits)
    looks = looks_by_level(results, roles.frame, roles.hue)
    marks_truth = "truth" in results.summary and samples.has_truth
    share_beyond = 0.0
    any_heavy_tail = False
    for axes, _, panel_rows in panels:
        rows_by_level = {key.get(roles.hue): rows for key, rows in groups(panel_rows, [roles.hue])}
        drawn = [
            _sample(samples, rows, output, looks[level]) for level, rows in rows_by_level.items()
        ]
        edges = bin_edges([sample.values for sample in drawn], limits.ends["x"])
        histograms = _draw_histograms(axes, drawn, edges, limits)
        share_beyond = max(share_beyond, histograms.largest_share_beyond)
        if theory is not None:
            x = np.linspace(edges[0], edges[-1], _CURVE_POINTS)
            for rows, look in theory_curves(panel_rows, roles.hue, looks):
                axes.plot(x, theory.heights(x, samples.position(rows)), **look)
        # The means stand below the axis, each on a line of its own.
        spacing = _height(histograms, limits) * min(0.06, 0.3 / len(drawn))
        any_heavy_tail |= _draw_means(axes, drawn, edges, spacing, limits)
        truths = _truths(samples, rows_by_level.values()) if marks_truth else []
        for truth in truths:
            axes.axvline(truth, **_TRUTH_LINE)
            limits.watch_line(axes, "x", truth)
        bottom = -spacing * (len(drawn) + 1)
        _set_limits(axes, [edges[0], edges[-1], *truths], bottom, limits)
        if len(panels) > 1:
            few_ticks(axes)

    canvas.add_hue_to_legend(roles.hue, looks, labels)
    if marks_truth:
        canvas.add_line_to_legend("Truth", **_TRUTH_LINE)
    if density is not None:
        canvas.add_line_to_legend("Theory", **theory_look(0))
    notes = ["Below each histogram is its mean, with ±1.96 Monte Carlo errors."]
    if share_beyond:
        notes.append(f"Up to {100 * share_beyond:.2g}% of a sample is beyond the axis, or NaN.")
    notes += [samples.lacking_note(roles.frame), *left_out_notes(results, select)]
    if any_heavy_tail:
        notes.append(HEAVY_TAIL_NOTE)
    return canvas.finish(axis_label(output, labels), "Density", title, notes)


def _with_room_for_means(ylim: Ends) -> Ends:
    """Leave an axis open below if it is to start at zero, since the means stand under that."""
    bottom, top = checked_ends("ylim", ylim) or (None, None)
    return (None if bottom == 0 else bottom, top)


def _sample(samples: Samples, rows: pd.DataFrame, output: str, look: Look) -> _Sample:
    by_replicate = samples.values(rows, output)
    values = by_replicate[samples.completed(rows)]
    mean = samples.mean(rows, by_replicate) if np.isfinite(values).all() else None
    return _Sample(values, look, mean)


def _truths(samples: Samples, cells: Iterable[pd.DataFrame]) -> list[float]:
    """Return the distinct finite truths of some cells, in each of which the truth is fixed."""
    truths = {np.nanmax(samples.values(rows, "truth"), initial=-np.inf) for rows in cells}
    return [truth for truth in truths if np.isfinite(truth)]


def _draw_histograms(axes: Axes, drawn: list[_Sample], edges: Any, limits: Limits) -> _Histograms:
    """Draw each sample on the scale of a density, of which the values beyond the bins are part."""
    centres = (edges[:-1] + edges[1:]) / 2
    tallest = share_beyond = 0.0
    for values, look, _ in drawn:
        counts, _ = np.histogram(values[np.isfinite(values)], edges)
        heights = counts / len(values) / np.diff(edges)
        color = look["color"]
        axes.stairs(heights, edges, fill=True, color=color, alpha=0.4 / len(drawn), linewidth=0)
        axes.stairs(heights, edges, color=color, linewidth=1.2)
        limits.watch(axes, clipped_to(centres, limits.ends["x"]), heights, color)
        tallest = max(tallest, heights.max())
        share_beyond = max(share_beyond, 1 - counts.sum() / len(values))
    return _Histograms(tallest, share_beyond)


def _height(histograms: _Histograms, limits: Limits) -> float:
    """Return about how far up a panel reaches."""
    _, top = limits.ends["y"] or (None, None)
    return top or histograms.tallest or 1


def _draw_means(
    axes: Axes, drawn: list[_Sample], edges: Any, spacing: float, limits: Limits
) -> bool:
    """Draw the means, or an arrowhead for one beyond the bins. Return whether any is in doubt."""
    any_heavy_tail = False
    for line, (_, look, mean) in enumerate(drawn, start=1):
        if mean is None:
            continue
        x, y = np.clip(mean.value, edges[0], edges[-1]), -spacing * line
        if x == mean.value:
            axes.errorbar(x, y, xerr=Z * mean.mcse, **look)
            limits.watch(axes, x, y, look["color"], y_error=spacing)
        else:
            mark_edge(axes, "left" if mean.value < x else "right", [x], [y], look["color"])
        mark_heavy_tails(axes, [x], [y], [mean.heavy_tail], offset=(7, 0))
        any_heavy_tail |= mean.heavy_tail
    return any_heavy_tail


def _set_limits(axes: Axes, shown_x: list[float], bottom: float, limits: Limits) -> None:
    """Make room for `shown_x` and for the means, and keep the ticks off negative densities."""
    padding = 0.04 * np.ptp(shown_x)
    axes.set_xlim(min(shown_x) - padding, max(shown_x) + padding)
    _, top = limits.ends["y"] or (None, None)
    _, top = axes.set_ylim(bottom, top)
    axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= top])
