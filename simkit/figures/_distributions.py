"""The distributions of an output over the replicates."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.frames import FRAGILE_NOTE, Selection, Z, failure_note
from simkit._present.words import axis_label
from simkit.figures._layout.axes import few_ticks
from simkit.figures._layout.canvas import facets, groups
from simkit.figures._layout.marks import mark_fragile
from simkit.figures._layout.roles import assign, looks
from simkit.figures._layout.samples import Samples
from simkit.figures._layout.theme import INK, theme


@theme()
def distributions(
    results: Results,
    output: str = "estimate",
    *,
    hue: str | None = None,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    density: Callable[[Any], Any] | None = None,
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
        A theoretical density, such as ``scipy.stats.norm.pdf``, to draw in every panel.
    hue, row, col, select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator="by", truth=2)
    >>> figure = sk.figures.distributions(results)
    """
    samples = Samples(results, [output], select)
    roles = assign(samples.frame, [], hue=hue, row=row, col=col)
    canvas, panels = facets(roles, ax, labels, sharex=False, sharey=False)
    look = looks(results, roles.frame, roles.hue)
    marked = output == "estimate" and "truth" in results.summary and samples.has_truth
    beyond, any_fragile = 0.0, False
    for axes, _, rows in panels:
        parts = {key.get(roles.hue): part for key, part in groups(rows, [roles.hue])}
        draws = {k: samples.values(p, output)[samples.completed(p)] for k, p in parts.items()}
        edges, top = _edges(list(draws.values())), 0.0
        for level, values in draws.items():
            counts = np.histogram(values[np.isfinite(values)], edges)[0]
            heights, color = counts / len(values) / np.diff(edges), look[level]["color"]
            axes.stairs(heights, edges, fill=True, color=color, alpha=0.4 / len(draws), linewidth=0)
            axes.stairs(heights, edges, color=color, linewidth=1.2)
            top, beyond = max(top, heights.max()), max(beyond, 1 - counts.sum() / len(values))
        if density is not None:
            grid = np.linspace(edges[0], edges[-1], 300)
            axes.plot(grid, density(grid), color=INK, linestyle="--", linewidth=1.1)
        step = (top or 1) * min(0.06, 0.3 / len(draws))
        for index, (level, values) in enumerate(draws.items()):
            if np.isfinite(values).all():
                mean, error, fragile = samples.mean(
                    parts[level], samples.values(parts[level], output)
                )
                if edges[0] <= mean <= edges[-1]:
                    axes.errorbar(mean, -step * (index + 1), xerr=Z * error, **look[level])
                    mark_fragile(axes, [mean], [-step * (index + 1)], [fragile], offset=(7, 0))
                    any_fragile |= fragile
        truths = {
            np.nanmax(samples.values(p, "truth"), initial=-np.inf) for p in parts.values() if marked
        }
        shown = [edges[0], edges[-1], *filter(np.isfinite, truths)]
        for truth in shown[2:]:
            axes.axvline(truth, color=INK, linestyle=":", linewidth=1.1)
        margin = 0.04 * np.ptp(shown)
        axes.set_xlim(min(shown) - margin, max(shown) + margin)
        axes.set_ylim(bottom=-step * (len(draws) + 1))
        axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= axes.get_ylim()[1]])
        if len(panels) > 1:
            few_ticks(axes)
    canvas.add_hue(roles.hue, look, labels)
    if marked:
        canvas.add_key("Truth", color=INK, linestyle=":", linewidth=1.1)
    if density is not None:
        canvas.add_key("Theory", color=INK, linestyle="--", linewidth=1.1)
    notes = [
        "Below each histogram is its mean, with ±1.96 Monte Carlo errors.",
        f"Up to {100 * beyond:.2g}% of a sample is beyond the axis, or NaN." * bool(beyond),
        failure_note(results, select),
        FRAGILE_NOTE if any_fragile else "",
    ]
    return canvas.finish(axis_label(output, labels), "Density", title, notes)


def _edges(samples: list[Any]) -> Any:
    """Return bins for all but the far tails. Values on a lattice get whole steps of it."""
    kept = []
    for values in (each[np.isfinite(each)] for each in samples):
        first, third = np.quantile(values, [0.25, 0.75]) if len(values) else (0, 0)
        reach = 5 * (third - first) or np.inf
        kept.append(values[(first - reach <= values) & (values <= third + reach)])
    distinct = np.unique(np.concatenate(kept))
    if len(distinct) < 2 or np.ptp(distinct) < 1e-12 * np.abs(distinct).max():
        centre = distinct.mean() if len(distinct) else 0.0
        return centre + np.linspace(-0.5, 0.5, 22) * max(1, abs(centre))
    bins = int(np.clip(3 * max(map(len, kept)) ** (1 / 3), 8, 80))
    width, gaps = np.ptp(distinct) / bins, np.diff(distinct)
    unit = gaps[gaps > 1e-9 * np.ptp(distinct)].min()
    if unit > width / 20 and np.allclose(gaps / unit, np.round(gaps / unit), rtol=0, atol=1e-6):
        width = unit * max(1, round(width / unit))
        return distinct[0] - unit / 2 + width * np.arange(int(np.ptp(distinct) / width + 1e-6) + 2)
    return np.linspace(distinct[0], distinct[-1], bins + 1)
