"""One estimator against another, on the same data sets."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._analysis.uncertainty.halves import ROUNDING
from simkit._present.frames import (
    FRAGILE_NOTE,
    MCSE,
    VALUE,
    Selection,
    Z,
    failure_note,
    label_columns,
    levels_of,
    require,
    selected,
)
from simkit._present.rounding import with_error
from simkit._present.words import axis_label, plain
from simkit._spec.errors import StudyError
from simkit.figures._layout.axes import MINUS, few_ticks
from simkit.figures._layout.canvas import facets
from simkit.figures._layout.roles import assign
from simkit.figures._layout.samples import Samples, finite
from simkit.figures._layout.theme import INK, colors, theme

_MOST_POINTS = 2000


@theme()
def versus(
    results: Results,
    x: Any,
    y: Any,
    output: str = "estimate",
    *,
    difference: bool = False,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one estimator's output against another's, with a point for each replicate.

    Each panel states the mean of ``y - x`` with its Monte Carlo error, over all the replicates in
    which both are finite. The first 2000 of them are drawn.

    Parameters
    ----------
    results : Results
    x, y : str
        The two estimators.
    output : str
        A stored output.
    difference : bool
        Draw ``y - x`` against their average, as Bland and Altman (1986) do.
    row, col, select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator="by")
    >>> figure = sk.figures.versus(results, "a", "b")
    """
    samples = Samples(results, [output], select)
    frame = samples.frame
    for argument, label in (("x", x), ("y", y)):
        require(argument, label, levels_of(frame, "estimator") if "estimator" in frame else [])
    first, second = (selected(frame, {"estimator": e}).drop(columns="estimator") for e in (x, y))
    keys = label_columns(first)
    other = second[[*keys, VALUE]].rename(columns={VALUE: "_other"})
    pairs = first.merge(other, on=keys) if keys else first.merge(other, "cross")
    if pairs.empty:
        raise StudyError(f"There is nothing to draw: {x!r} and {y!r} have no cell in common.")
    roles = assign(pairs.assign(**{MCSE: pairs["_other"]}), [], row=row, col=col, colored=False)
    size = (4.0, 4.0) if len(roles.frame) == 1 else (2.7, 2.8)
    canvas, panels = facets(roles, ax, labels, size=size, sharex=False, sharey=False)
    color, most, undefined, any_fragile = colors(results)[y], 0, 0, False
    for axes, _, rows in panels:
        partner = selected(second, {name: rows[name].iloc[0] for name in keys})
        mine, theirs = samples.values(rows, output), samples.values(partner, output)
        theirs = np.where(np.isclose(mine, theirs, rtol=ROUNDING, atol=0), mine, theirs)
        a, b = finite(mine, theirs)
        undefined += int((samples.completed(rows) & samples.completed(partner)).sum()) - len(a)
        if not len(a):
            continue
        with np.errstate(invalid="ignore"):
            mean, error, fragile = samples.mean(rows, theirs - mine)
        most, any_fragile = max(most, len(a)), any_fragile or fragile
        across, up = np.array([(a + b) / 2, b - a] if difference else [a, b])[:, :_MOST_POINTS]
        alpha = min(0.8, 3 * len(across) ** -0.3)
        axes.plot(across, up, "o", color=color, markersize=2.6, markeredgewidth=0, alpha=alpha)
        dashed: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 0.9}
        if difference:
            axes.axhline(0, **dashed)
            axes.axhline(mean, color=INK, linewidth=0.8)
            axes.axhspan(mean - Z * error, mean + Z * error, color=INK, alpha=0.2, linewidth=0)
        else:
            ends = [min(across.min(), up.min()), max(across.max(), up.max())]
            axes.plot(ends, ends, **dashed)
        few_ticks(axes)
        text = f"Mean difference {with_error(mean, error, fragile=fragile).replace('-', MINUS)}"
        axes.text(0.5, 1.02, text, transform=axes.transAxes, ha="center", va="bottom", size=8)
        axes.set_title(axes.get_title(), pad=17)
    notes = [
        "The dashed line is equality. Monte Carlo standard errors are in parentheses.",
        f"The first {_MOST_POINTS:,} replicates are drawn." * (most > _MOST_POINTS),
        f"Left out as NaN or infinite: {undefined:,}." * bool(undefined),
        failure_note(results, {**(select or {}), "estimator": [x, y]}),
        FRAGILE_NOTE if any_fragile else "",
    ]
    name, one, two = axis_label(output, labels), plain(x, 60), plain(y, 60)
    if difference:
        return canvas.finish(f"{name}: average of both", f"{two} {MINUS} {one}", title, notes)
    return canvas.finish(f"{name}: {one}", f"{name}: {two}", title, notes)
