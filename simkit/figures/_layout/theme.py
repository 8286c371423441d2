"""One look for every figure, which never touches the user's global style."""

import functools
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from simkit._analysis.results import Results
from simkit._spec.errors import require_one_of
from simkit.figures._layout.windows import close_if_inline, load_backend, make_current

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#555555")
"""Okabe and Ito's colours for colour-blind readers, with indigo and grey for yellow and black."""
MARKERS = "os^DvPX<>p*h"
DASHES: tuple[Any, ...] = ("--", ":", "-.", (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)))
INK, FAINT = "#222222", "#777777"
PANEL = (5.0, 3.5)
"""The size of a figure of one panel, in inches."""


@functools.cache
def _parameters() -> dict[Any, Any]:
    import seaborn as sns  # It is slow to import, and a study may only name its figures.

    return {
        **sns.axes_style("ticks"),
        **sns.plotting_context("paper"),
        **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 10),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 9),
        **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), 9),
        **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
        **dict.fromkeys(("pdf.fonttype", "ps.fonttype"), 42),  # Journals refuse Type 3 fonts.
        "axes.formatter.useoffset": False,
        "axes.grid": True,
        "axes.linewidth": 0.8,
        "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
        "axes.titley": 1.0,  # An automatic height would measure every axis at every draw.
        "figure.constrained_layout.h_pad": 0.06,
        "figure.constrained_layout.w_pad": 0.06,
        "figure.figsize": PANEL,
        "figure.titlesize": 11,
        "font.family": "DejaVu Sans",  # It comes with matplotlib, so it is the same everywhere.
        "grid.color": "#ececec",
        "image.cmap": "viridis",
        "lines.linewidth": 1.4,
        "lines.markersize": 4.5,
        "savefig.dpi": 200,
        "savefig.facecolor": "auto",
        "text.parse_math": True,
        "text.usetex": False,
    }


@contextmanager
def theme() -> Iterator[None]:
    """Apply simkit's style inside a ``with`` block, and restore the user's own afterwards.

    A study's figure functions are already inside one when the report calls them.

    Examples
    --------
    >>> import seaborn as sns, simkit as sk
    >>> with sk.figures.theme():
    ...     figure, ax = sk.figures.subplots()
    ...     ax = sns.histplot([1, 2, 2, 3], ax=ax)
    """
    load_backend()
    with mpl.rc_context(_parameters()):
        yield


class ThemedFigure(Figure):
    """A figure that needs no display, and keeps the theme when it is drawn later."""

    def draw(self, renderer: Any) -> None:
        with theme():
            super().draw(renderer)

    def savefig(self, *args: Any, **kwargs: Any) -> None:
        with theme():
            super().savefig(*args, **kwargs)

    def show(self, warn: bool = True) -> None:
        """Show this figure as ``plt.show`` does, which in a script waits until it is closed."""
        make_current(self)
        plt.show()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """Note that IPython is about to display the figure, in its usual formats."""
        close_if_inline(self)
        return {}

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def subplots(
    nrows: int = 1, ncols: int = 1, *, figsize: tuple[float, float] | None = None, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes in simkit's style, as `matplotlib.pyplot.subplots` does.

    The figure is laid out automatically, and becomes pyplot's current one. It needs neither a
    display nor closing.

    Parameters
    ----------
    nrows, ncols : int
    figsize : (float, float), optional
        In inches. By default it grows with the number of panels.
    **options
        For `matplotlib.figure.Figure.subplots`, such as ``sharey``.

    Examples
    --------
    >>> import simkit as sk
    >>> figure, (left, right) = sk.figures.subplots(1, 2)
    """
    figure, axes = new_figure(nrows, ncols, figsize=figsize, **options)
    make_current(figure)
    return figure, axes


def new_figure(
    nrows: int, ncols: int, *, figsize: tuple[float, float] | None, **options: Any
) -> tuple[Figure, Any]:
    """Return what `subplots` does, unknown to pyplot, so that an error leaves nothing open."""
    width, height = PANEL if nrows * ncols == 1 else (4.0, 3.2)
    with theme():
        figure = ThemedFigure(figsize or (width * ncols, height * nrows), layout="constrained")
        return figure, figure.subplots(nrows, ncols, **options)


def palette_for(levels: Sequence[Any], skip: int = 0) -> dict[Any, str]:
    """Return a colour for each level: distinct ones, or dark to light for three numbers or more.

    The first `skip` colours of the palette are avoided, if the rest are enough.
    """
    count = len(levels)
    is_text = count > 0 and isinstance(levels[0], str)
    if (is_text or count < 3) and skip + count <= len(PALETTE):
        return dict(zip(levels, PALETTE[skip:], strict=False))
    if is_text and count <= len(PALETTE):
        return dict(zip(levels, PALETTE, strict=False))
    import seaborn as sns

    # The ends of viridis are left out, as they are too near black and white.
    shades = sns.color_palette("viridis", as_cmap=True)(np.linspace(0.08, 0.78, count))
    return dict(zip(levels, map(to_hex, shades), strict=True))


def colors(results: Results, factor: str = "estimator") -> dict[Any, str]:
    """Return the colour that each estimator, or each level of a factor, has in every figure.

    Pass it to seaborn as ``palette``.

    Examples
    --------
    >>> import pandas as pd, simkit as sk
    >>> table = pd.DataFrame({"run": [0, 0, 1, 1], "by": [*"abab"], "estimate": [1, 2, 3, 6]})
    >>> sk.figures.colors(sk.from_dataframe(table, replicate="run", estimator="by"))
    {'a': '#0072b2', 'b': '#d55e00'}
    """
    require_one_of("factor", factor, results.summary.coords)
    labels = results.summary[factor].values
    if labels.dtype.kind in "iuf":
        labels = np.sort(labels)
    levels = list(dict.fromkeys(labels.tolist()))
    return palette_for(levels, skip=0 if factor == "estimator" else colors_taken(results))


def colors_taken(results: Results) -> int:
    """Return how many of the first colours stand for estimators, and so for nothing else."""
    count = results.summary.sizes.get("estimator", 0)
    return count if count > 1 else 0
