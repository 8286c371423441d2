"""The nested loop plot of Rücker and Schwarzer (2014)."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._present.frames import (
    FRAGILE,
    MCSE,
    VALUE,
    Quantities,
    Selection,
    Z,
    levels_of,
    named,
    omissions,
    quantity_frame,
)
from simkit._present.words import axis_label
from simkit._spec.errors import StudyError
from simkit.figures._layout.canvas import Canvas, groups
from simkit.figures._layout.marks import mark_fragile
from simkit.figures._layout.roles import column_for, level_text, looks, needed, varying
from simkit.figures._layout.theme import FAINT, INK, theme


@theme()
def nested_loop(
    results: Results,
    metric: Quantities,
    *,
    order: Sequence[str] = (),
    hue: str | None = None,
    select: Selection = None,
    reference: float | None = None,
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
) -> Figure:
    """Draw a metric over every scenario in turn, with steps below that give each one's factors.

    Bands reach ±1.96 Monte Carlo standard errors.

    Parameters
    ----------
    results : Results
    metric : str, callable, list or dict
        As `y` in `lines`.
    order : sequence of str
        Factors from the outermost loop inwards. The others follow as declared.
    reference : number, optional
        The height of a dashed line.
    hue, select, labels, title
        As in `lines`.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [1, 1, 2, 2], "n": [5, 9, 5, 9], "loss": [1, 2, 3, 6]})
    >>> results = sk.from_dataframe(table, replicate="run", estimator=None, factors="n")
    >>> figure = sk.figures.nested_loop(results, "loss")
    """
    quantities = named(metric, "metric", labels)
    frame = quantity_frame(results, quantities, select, "metric")
    hue = column_for(frame, "hue", hue)
    hue = hue or next((n for n in varying(frame)[:1] if n in ("estimator", "_quantity")), None)
    given = [
        column_for(frame, "Each of order", n)
        for n in ([order] if isinstance(order, str) else order)
    ]
    loops = [name for name in dict.fromkeys(given) if name and name != hue]
    loops += needed(frame, [*loops, *filter(None, [hue])])
    if not loops:
        raise StudyError("A nested loop plot needs a factor that matters. Try sk.figures.lollipop.")
    frame = frame.drop_duplicates([*loops, *filter(None, [hue])])
    frame = frame.assign(_scenario=frame.groupby(loops, observed=True).ngroup())
    scenarios = frame.drop_duplicates("_scenario").sort_values("_scenario")
    edges = np.arange(len(scenarios) + 1) + 0.5

    below = 0.42 * len(loops)
    canvas = Canvas((2, 1), [(0, 0), (1, 0)], None, size=(6.4, 1.7 + below / 2), sharey=False)
    top, bottom = canvas.axes
    top.get_gridspec().set_height_ratios([3.0, below])  # type: ignore[union-attr]
    look = looks(results, frame, hue)
    for key, rows in groups(frame, [hue]):
        value, reach = np.full((2, len(scenarios)), np.nan)
        value[rows["_scenario"]], reach[rows["_scenario"]] = rows[VALUE], Z * rows[MCSE]
        color, x = look[key.get(hue)]["color"], np.repeat(edges, 2)[1:-1]
        value, reach = np.repeat(value, 2), np.repeat(reach, 2)
        dense = len(scenarios) > 1000
        top.fill_between(
            x, value - reach, value + reach, color=color, alpha=0.22, linewidth=0, rasterized=dense
        )
        top.plot(x, value, color=color, linewidth=1.2 if len(scenarios) < 200 else 0.6)
        mark_fragile(top, rows["_scenario"] + 1, rows[VALUE], rows[FRAGILE], offset=(0, 2))
    if reference is not None:
        top.axhline(reference, color=INK, linestyle="--", linewidth=0.9)
    for index, name in enumerate(loops):
        levels = levels_of(frame, name)
        codes = scenarios[name].cat.set_categories(levels).cat.codes.to_numpy()
        steps = 0.42 * codes / max(1, len(levels) - 1) - index
        bottom.stairs(steps, edges, baseline=None, color=FAINT, linewidth=0.9)
        texts = [level_text(name, level, 60) for level in levels]
        if sum(map(len, texts)) + 2 * len(texts) > 70:
            texts = [texts[0][:30], "…", texts[-1][:30]]
        text = f"{axis_label(name.lstrip('_'), labels)}: {', '.join(texts)}".replace("\n", " ")
        bottom.text(
            edges[0], 0.5 - index, f" {text}", size=8, va="bottom", color=INK, in_layout=False
        )
    bottom.set(xlim=(edges[0], edges[-1]), ylim=(0.8 - len(loops), 0.95), xticks=[], yticks=[])
    bottom.spines[:].set_visible(False)
    top.set_ylabel(next(iter(quantities)) if len(quantities) == 1 else "Value")
    canvas.add_hue(hue, look, labels, marker="")
    xlabel = f"The {len(scenarios):,} scenarios, in nested order"
    return canvas.finish(xlabel, None, title, omissions(results, select, frame))
