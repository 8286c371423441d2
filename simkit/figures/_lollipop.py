"""The lollipop plot of Morris, White and Crowther (2019)."""

from collections.abc import Mapping

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.frames import (
    FRAGILE,
    MCSE,
    QUANTITY,
    VALUE,
    Quantities,
    Selection,
    Z,
    named,
    omissions,
    quantity_frame,
    require,
)
from simkit._present.words import wrapped
from simkit._spec.errors import StudyError
from simkit.figures._layout.axes import few_ticks
from simkit.figures._layout.canvas import facets, groups
from simkit.figures._layout.marks import mark_fragile
from simkit.figures._layout.roles import assign, cell_text, column_for, looks, needed
from simkit.figures._layout.theme import INK, theme

MOST_ROWS = 120


@theme()
def lollipop(
    results: Results,
    metrics: Quantities,
    *,
    col: str | None = None,
    select: Selection = None,
    reference: float | Mapping[str, float] | None = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a row for each cell and a panel for each metric, with ±1.96 Monte Carlo errors.

    A thin stem joins each value to the reference, and a thick bar shows its error.

    Parameters
    ----------
    results : Results
    metrics : str, callable, list or dict
        As `y` in `lines`.
    col : str, optional
        A factor whose levels get panels in place of rows.
    reference : number or dict, optional
        Where the stems start, or that by metric, such as ``{"coverage": 0.95}``. By default, 0.
    select, labels, title, ax
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator="by", truth=2)
    >>> figure = sk.figures.lollipop(results, ["bias", "mse"])
    """
    quantities = named(metrics, "metrics", labels)
    frame = quantity_frame(results, quantities, select, "metrics")
    starts = _references(reference, quantities)
    col = column_for(frame, "col", col)
    inside = sorted(needed(frame, [QUANTITY, *filter(None, [col])]), key=lambda n: n == "estimator")
    several = len(quantities) > 1
    across = "quantity" if several else col
    roles = assign(frame, inside, row=col if several else None, col=across, colored=False)
    keys = [tuple(key.values()) for key, _ in groups(roles.frame, inside)]
    if len(keys) > MOST_ROWS:
        raise StudyError(
            f"The figure needs {len(keys):,} rows, but the limit is {MOST_ROWS}: use select."
        )
    texts = [cell_text(dict(zip(inside, key, strict=True)), labels, 60) for key in keys]
    pitch = 0.08 + 0.14 * max(text.count("\n") + 1 for text in texts)
    size = (2.4 if across else 3.8, 0.9 + pitch * len(keys))
    canvas, panels = facets(roles, ax, labels, size=size, sharex="col" if several else True)
    hue = "estimator" if "estimator" in inside else None
    look = looks(results, frame, hue)
    for axes, cell, rows in panels:
        quantity = rows[QUANTITY].iloc[0]
        start = starts[quantity]
        for key, part in groups(rows, [hue]):
            at = [keys.index(tuple(each)) for each in part[inside].to_numpy(object).tolist()]
            value, reach, style = part[VALUE], Z * part[MCSE], look[key.get(hue)]
            axes.hlines(at, start, value, color=style["color"], linewidth=0.7)
            axes.hlines(
                at, value - reach, value + reach, color=style["color"], linewidth=5, alpha=0.35
            )
            axes.plot(value, at, linestyle="", **style)
            mark_fragile(axes, value, at, part[FRAGILE], offset=(7, 0))
        axes.axvline(start, color=INK, linestyle="--", linewidth=0.9)
        axes.set_yticks(range(len(keys)), texts)
        axes.set_ylim(len(keys) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.grid(False, axis="y")
        few_ticks(axes)
        axes.set_xlabel(wrapped(quantity, canvas.letters))
        axes.set_title(
            cell_text({n: x for n, x in cell.items() if n != QUANTITY}, labels, canvas.letters)
        )
    canvas.widen(texts)
    return canvas.finish(None, None, title, omissions(results, select, frame))


def _references(
    reference: float | Mapping[str, float] | None, quantities: Mapping[str, object]
) -> dict[str, float]:
    """Return where each quantity's stems start, given by its label or its name."""
    if not isinstance(reference, Mapping):
        return dict.fromkeys(quantities, reference or 0.0)
    names = {name: label for label, name in quantities.items() if isinstance(name, str)}
    for key in reference:
        require("Each key of reference", key, {**names, **quantities})
    return dict.fromkeys(quantities, 0.0) | {names.get(k, k): x for k, x in reference.items()}
