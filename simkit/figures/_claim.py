"""A claim's intervals against its margin."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from simkit._analysis.results import Results
from simkit._present.frames import require, require_results
from simkit._present.margins import allowed_range
from simkit._present.words import plain
from simkit.figures._layout.axes import few_ticks
from simkit.figures._layout.canvas import Canvas
from simkit.figures._layout.theme import INK, PALETTE, theme

_MOST_NAMED = 30
_LOOKS = {
    "holds": (PALETTE[2], "o"),
    "inconclusive": (PALETTE[7], "s"),
    "refuted": (PALETTE[1], "X"),
}
_ALLOWED = "#e3ebf1"


@theme()
def claim(
    results: Results,
    name: str,
    *,
    xlabel: str = "Difference from the claim, with 99% intervals",
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw a claim's interval in each of its cells, against zero and the range that it allows.

    The intervals are those that the verdict rests on, and hold together with probability 0.99.
    More than 30 cells are sorted by value, and not named.

    Parameters
    ----------
    results : Results
    name : str
        The claim's name.
    xlabel, title, ax
        As in `lines`. The default title is the claim and its verdict.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": range(400), "estimate": [0.0, 0.0, 3.0] * 133 + [1.0]})
    >>> unbiased = sk.claims.equal("unbiased", lambda s: s.bias, 0, margin=0.5)
    >>> results = sk.from_dataframe(
    ...     table, replicate="run", estimator=None, truth=1, claims=[unbiased]
    ... )
    >>> figure = sk.figures.claim(results, "unbiased")
    """
    require_results(results)
    require("name", name, results.verdicts.index)
    cells = results.contrasts[results.contrasts["claim"] == name]
    verdict, named = results.verdicts.loc[name].to_dict(), len(cells) <= _MOST_NAMED
    texts = [plain(cell, 50) for cell in cells["cell"]] if named else [""]
    pitch = 0.08 + 0.14 * max(text.count("\n") + 1 for text in texts)
    canvas = Canvas.of(1, ax, "", size=(4.4, 1.0 + pitch * len(cells) if named else 3.8))
    (axes,) = canvas.axes
    cells = (cells if named else cells.sort_values("value")).assign(at=np.arange(len(cells)) + 1)
    dense = len(cells) > 1000
    start, stop = allowed_range(verdict["relation"], verdict["margin"])
    ends = np.append(cells[["value", "lower", "upper"]].to_numpy(), [0, start, stop])
    ends = ends[np.isfinite(ends)]
    slack = 0.08 * (np.ptp(ends) or 1)
    low, high = ends.min() - slack, ends.max() + slack
    for decision, (color, marker) in _LOOKS.items():
        rows = cells[cells["verdict"] == decision]
        if len(rows):
            axes.hlines(
                rows["at"],
                rows["lower"].clip(lower=low),
                rows["upper"].clip(upper=high),
                color,
                linewidth=1.4 if named else 0.6,
                rasterized=dense,
            )
            size = 5 if named else 1.5
            axes.plot(
                rows["value"], rows["at"], marker, color=color, markersize=size, rasterized=dense
            )
            canvas.add_key(decision.capitalize(), color=color, marker=marker)
    axes.axvline(0, color=INK, linewidth=0.9)
    axes.axvspan(max(start, low), min(stop, high), color=_ALLOWED, linewidth=0, zorder=0)
    canvas.keys[f"Within margin {verdict['margin']:g}" if verdict["margin"] else "As claimed"] = (
        Patch(color=_ALLOWED)
    )
    axes.set(xlim=(low, high), ylim=(len(cells) + 0.6, 0.4))
    axes.grid(False)
    few_ticks(axes)
    if named:
        axes.set_yticks(cells["at"], texts)
        axes.tick_params(axis="y", length=0)
    canvas.widen(texts)
    unbounded = "A line that reaches the edge has no end there, because of a heavy tail."
    heavy = np.isinf(cells["upper"] - cells["lower"]).any()
    undefined = int((~np.isfinite(cells["value"])).sum())
    return canvas.finish(
        xlabel,
        None if named else "Cells, sorted by value",
        f"{plain(name, 70)}: {verdict['verdict']}" if title is None else title,
        [
            f"Not shown, being NaN or infinite: {undefined:,}." * bool(undefined),
            unbounded if heavy else "",
        ],
    )
