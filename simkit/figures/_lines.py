"""A metric against a factor."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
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
    levels_of,
    named,
    omissions,
    quantity_frame,
)
from simkit._present.words import axis_label, wrapped
from simkit._spec.errors import StudyError
from simkit.figures._layout.along import Along
from simkit.figures._layout.axes import looks_geometric, make_log
from simkit.figures._layout.canvas import facets, groups
from simkit.figures._layout.marks import mark_fragile
from simkit.figures._layout.roles import (
    Roles,
    assign,
    cell_text,
    column_for,
    default_axis,
    level_text,
    looks,
    riders,
)
from simkit.figures._layout.theme import DASHES, INK, theme
from simkit.figures._layout.theory import Theory, lines_in, theory_frames

_MOST_MARKERS = 30
_DASHES = ("-", (0, (1, 1)), (0, (6, 1.5)), (0, (4, 1, 1, 1)), (0, (1, 3)), (0, (2, 2)))
_FILLS = ("full", "none", "left", "right", "bottom", "top")


@theme()
def lines(
    results: Results,
    y: Quantities,
    x: str | None = None,
    *,
    hue: str | None = None,
    style: str | None = None,
    row: str | None = None,
    col: str | None = None,
    select: Selection = None,
    theory: Theory = None,
    logx: bool | None = None,
    logy: bool = False,
    sharey: bool | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a metric against a factor, with bands of ±1.96 Monte Carlo standard errors.

    Every other factor that matters gets a colour or a panel: nothing is averaged. Against text
    labels, points with bars take the place of lines with bands.

    Parameters
    ----------
    results : Results
    y : str, callable, list or dict
        A metric's name or an expression as in `Results.evaluate`. For several, a list of names or
        a dict of label to either; ``"quantity"`` then names them as `hue`, `style`, `row` or `col`.
    x : str, optional
        A factor, or a dimension of an array metric. By default the numeric one with most levels.
    hue, style, row, col : str, optional
        What colours, dashes, rows and columns of panels stand for. The hue is the estimator by
        default.
    select : dict, optional
        The label, or list of labels, to keep of some factors.
    theory : number, str, callable or dict, optional
        A dashed line, or a dict of label to line: a number, a name in the summary, an expression
        of the summary, or a function that names factors, such as ``lambda n: 1 / n``. The last is
        also evaluated between the levels of `x`, which makes a smooth curve.
    logx, logy : bool, optional
        Logarithmic axes. By default x is logarithmic if its levels are spaced that way.
    sharey : bool, optional
        Whether panels share a scale. By default they do, unless they show different quantities.
    xlabel, ylabel, title : str, optional
    labels : dict, optional
        Words for the names of factors and metrics, such as ``{"n": "Sample size"}``.
    ax : matplotlib.axes.Axes, optional
        Where to draw a figure of one panel.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [0, 1, 0, 1], "n": [1, 1, 4, 4], "estimate": [1, -1, 0, 0.7]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None, factors="n", truth=0)
    >>> figure = sk.figures.lines(results, "mse", "n", theory=lambda n: 1 / n, logy=True)
    >>> figure.axes[0].get_ylabel()
    'Mean squared error'
    """
    quantities = named(y, "y", labels)
    frame = quantity_frame(results, quantities, select, "y")
    style = column_for(frame, "style", style)
    x = column_for(frame, "x", x) or default_axis(frame, [hue, style, row, col], "x")
    roles = assign(frame, [x, style], hue=hue, row=row, col=col)
    changing = ", ".join(riders(frame, x, [roles.hue, style, *roles.row, *roles.col]))
    note = f"Changing along with {x}: {changing}." * bool(changing)
    if ylabel is None:
        ylabel = next(iter(quantities)) if len(quantities) == 1 else None
    return draw_lines(
        results, roles, x, style=style, select=select, logx=logx, logy=logy,
        references=theory_frames(results, theory, frame, x, select),
        sharey=sharey, xlabel=xlabel, ylabel=ylabel, labels=labels, title=title, ax=ax, note=note,
    )  # fmt: skip


def draw_lines(
    results: Results,
    roles: Roles,
    x: str,
    *,
    select: Selection,
    references: Mapping[str, pd.DataFrame],
    logx: bool | None,
    ylabel: str | None,
    labels: Mapping[str, str] | None,
    title: str | None,
    ax: Axes | None,
    style: str | None = None,
    logy: bool = False,
    sharey: bool | None = None,
    xlabel: str | None = None,
    markers: bool = True,
    note: str = "",
) -> Figure:
    """Draw the points of a frame whose roles are settled."""
    frame, hue, along = roles.frame, roles.hue, Along(roles.frame, x)
    if logx and not (along.numeric and along.levels[0] > 0):
        raise StudyError(f"logx needs positive levels of {x!r}, but they are {along.levels!s:.80}.")
    hidden = int((frame[VALUE] <= 0).sum()) if logy else 0
    if hidden == len(frame):
        raise StudyError("logy needs positive values, but y has none.")
    apart = QUANTITY in (*roles.row, *roles.col)
    shared = ("row" if roles.row == [QUANTITY] else not apart) if sharey is None else sharey
    canvas, panels = facets(roles, ax, labels, sharey=shared)
    colored = x if hue is None and x == "estimator" else hue
    look = looks(results, frame, colored)
    styles = _styles(frame, style, along.numeric)
    crowded = along.numeric and len(along.levels) > _MOST_MARKERS
    bare: dict[str, Any] = {"marker": ""} if crowded or not markers else {}
    # A dashed curve is lost on top of a line of full strength.
    if along.numeric and any(x in each for each in references.values()):
        look = {level: _paled(**each) for level, each in look.items()}
    slots = [key for key, _ in groups(frame, [hue, style])]

    for axes, cell, rows in panels:
        if along.numeric and (looks_geometric(along.levels) if logx is None else logx):
            make_log(axes, "x")
        if logy:
            make_log(axes, "y")
        for key, line in groups(rows, [colored, style]):
            line = line.sort_values(x)
            options: dict[str, Any] = look[key.get(colored)] | styles[key.get(style)]
            options["label"] = ", ".join(level_text(*each) for each in key.items())
            value = line[VALUE].where(line[VALUE] > 0) if logy else line[VALUE]
            at, reach = along.places(line), Z * line[MCSE]
            if along.numeric and len(line) > 1:
                band = {"color": options["color"], "alpha": 0.2, "linewidth": 0}
                axes.fill_between(at, value - reach, value + reach, **band)
                axes.plot(at, value.to_numpy(), **options | bare)
                mark_fragile(axes, at, value, line[FRAGILE])
                continue
            if not along.numeric and key in slots:
                at += (slots.index(key) - (len(slots) - 1) / 2) * min(0.16, 0.7 / len(slots))
            options["linestyle"] = ""
            axes.errorbar(at, value.to_numpy(), reach.to_numpy(), **options)
            mark_fragile(axes, at, value, line[FRAGILE])
        for index, (label, reference) in enumerate(references.items()):
            for level, line in lines_in(reference, cell, x, hue, label):
                color = None if level is None else look[level]["color"]
                along.draw_theory(axes, line, _theory_look(index, color) | {"label": label})
        along.tick(axes, canvas.letters)
        if apart and ylabel is None and (roles.row == [QUANTITY] or not shared):
            axes.set_title(
                cell_text({n: cell[n] for n in cell if n != QUANTITY}, labels, canvas.letters)
            )
            if not shared or axes.get_subplotspec().is_first_col():  # type: ignore[union-attr]
                axes.set_ylabel(wrapped(cell[QUANTITY], canvas.tall_letters))

    shape = {"linestyle": "-" if along.numeric else ""} | bare
    canvas.add_hue(hue, look, labels, **shape)
    if any(references) and colored is None and style is None:
        canvas.add_key("Simulation", **look[None] | shape)
    for level, options in styles.items() if style else ():
        canvas.add_key(cell_text({str(style): level}, labels, 28), color=INK, **options)
    for index, label in enumerate(references):
        if label:
            canvas.add_key(wrapped(label, 28), **_theory_look(index))
    clipped = f"Not shown on the logarithmic axis: {hidden} at or below zero." * bool(hidden)
    return canvas.finish(
        axis_label(x, labels) * (x != QUANTITY) if xlabel is None else xlabel,
        "Value" if ylabel is None and not canvas.axes[0].get_ylabel() else ylabel,
        title,
        [note, clipped, *omissions(results, select, frame)],
    )


def _paled(color: str, marker: str) -> dict[str, Any]:
    """Return the look of a broad, pale line through markers of the full colour."""
    markers = {"marker": marker, "markerfacecolor": color, "markeredgecolor": color}
    return {"color": to_rgba(color, 0.4), "linewidth": 2.2, **markers}


def _styles(frame: pd.DataFrame, style: str | None, joined: bool) -> dict[Any, dict[str, Any]]:
    """Return what tells the levels of `style` apart: dashes for lines, and fills for points."""
    if style is None:
        return {None: {}}
    levels = levels_of(frame, style)
    if len(levels) > len(_DASHES):
        raise StudyError(f"style can show {len(_DASHES)} levels, but {style!r} has {len(levels)}.")
    options: list[dict[str, Any]] = [{"linestyle": dash} for dash in _DASHES]
    if not joined:
        options = [
            {"fillstyle": fill, "linestyle": "", "marker": "o", "markersize": 6} for fill in _FILLS
        ]
    return dict(zip(levels, options, strict=False))


def _theory_look(index: int, color: str | None = None) -> dict[str, Any]:
    """Return how a theory is drawn: dark, so that it shows on top of a line of its own colour."""
    shade = INK if color is None else sns.set_hls_values(color, l=0.2)
    return {"color": shade, "linestyle": DASHES[index % len(DASHES)], "linewidth": 1.1, "zorder": 3}
