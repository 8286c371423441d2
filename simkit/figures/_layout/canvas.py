"""The panels, legend, title and footnote of a figure."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from simkit._present.frames import QUANTITY
from simkit._present.words import axis_label, wrapped
from simkit._spec.errors import StudyError
from simkit.figures._layout.axes import longest_line
from simkit.figures._layout.roles import Roles, cell_text, level_text
from simkit.figures._layout.theme import FAINT, PANEL, subplots

MOST_PANELS = 48
_MOST_KEYS = 14
_LETTERS_AN_INCH = 12


def groups(
    frame: pd.DataFrame, columns: Sequence[str | None]
) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yield each combination of labels that occurs, as a dict, with its rows."""
    names = [name for name in columns if name]
    if not names:
        yield {}, frame
        return
    for key, rows in frame.groupby(names, observed=True):
        yield dict(zip(names, key, strict=True)), rows


def wrap_shape(count: int) -> tuple[int, int]:
    """Return the rows and columns for that many panels."""
    columns = count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4
    return math.ceil(count / columns), columns


class Canvas:
    """A grid of panels, or the user's own axes, and what goes around them."""

    def __init__(
        self,
        shape: tuple[int, int],
        places: Sequence[tuple[int, int]],
        ax: Axes | None,
        *,
        size: tuple[float, float] | None = None,
        sharex: bool | str = True,
        sharey: bool | str = True,
    ) -> None:
        self.own = ax is None
        self.keys: dict[str, Artist] = {}
        self.key_title = ""
        self.shared = (sharex in (True, "col"), sharey in (True, "row"))
        self.places = list(places)
        rows, columns = shape
        if ax is not None:
            figure = ax.get_figure()
            assert figure is not None
            self.figure: Figure = figure.figure
            self.axes = [ax]
            self.size = tuple(ax.get_position().size * self.figure.get_size_inches())
            return
        small = (3.3, 2.8) if columns <= 2 else (2.6, 2.4)
        self.size = size or (PANEL if rows * columns == 1 else small)
        margin = 0.4 * (rows * columns > 1)
        inches = (self.size[0] * columns + margin, self.size[1] * rows + margin)
        self.figure, grid = subplots(
            rows, columns, figsize=inches, squeeze=False, sharex=sharex, sharey=sharey
        )
        self.axes = [grid[place] for place in places]
        for unused in set(grid.flat) - set(self.axes):
            unused.remove()

    @classmethod
    def of(cls, count: int, ax: Axes | None, why: str, **options: Any) -> "Canvas":
        """Return that many panels, wrapped into rows."""
        _check_room(count, ax, why)
        shape = wrap_shape(count)
        return cls(shape, [divmod(index, shape[1]) for index in range(count)], ax, **options)

    @property
    def letters(self) -> int:
        """About how many letters fit across a panel."""
        return max(16, int((self.size[0] - 0.4) * _LETTERS_AN_INCH))

    @property
    def tall_letters(self) -> int:
        """About how many letters fit up a panel."""
        return max(16, int((self.size[1] - 0.3) * _LETTERS_AN_INCH))

    def widen(self, texts: Sequence[str], inches: float = 0.0) -> None:
        """Make room beside the panels for a column of texts, and some inches more."""
        if self.own:
            self.figure.set_figwidth(
                self.figure.get_figwidth() + inches + 0.07 * longest_line(texts)
            )

    def add_hue(
        self,
        hue: str | None,
        looks: Mapping[Any, Any],
        labels: Mapping[str, str] | None,
        **line: Any,
    ) -> None:
        """Put the levels of the hue in the legend; of many numbers, an even sample."""
        if hue is None:
            return
        levels = list(looks)
        if len(levels) > _MOST_KEYS and not isinstance(levels[0], str):
            levels = [levels[round(i)] for i in np.linspace(0, len(levels) - 1, 7)]
        for level in levels:
            self.add_key(level_text(hue, level), **looks[level] | line)
        if hue not in (QUANTITY, "estimator", "dgp"):
            self.key_title = wrapped(axis_label(hue, labels), 24)

    def add_key(self, label: str, **line: Any) -> None:
        """Put a line or marker in the legend."""
        while label in self.keys:
            label += " "
        self.keys[label] = Line2D([], [], **line)

    def finish(
        self, xlabel: str | None, ylabel: str | None, title: str | None, notes: Sequence[str] = ()
    ) -> Figure:
        """Label the outer axes, and add the legend, title and footnote."""
        for ax, (row, column) in zip(self.axes, self.places, strict=True):
            lowest = not any(r > row and c == column for r, c in self.places)
            first = not any(r == row and c < column for r, c in self.places)
            if lowest and xlabel is not None:
                ax.set_xlabel(wrapped(xlabel, self.letters))
            if first and ylabel is not None:
                ax.set_ylabel(wrapped(ylabel, self.tall_letters))
            if lowest and self.shared[0]:
                ax.tick_params(labelbottom=True)
            if first and self.shared[1]:
                ax.tick_params(labelleft=True)
        legend: dict[str, Any] = {"title": self.key_title or None, "alignment": "left"}
        entries = (list(self.keys.values()), list(self.keys))
        note = " ".join(filter(None, notes))
        if not self.own:
            if self.keys:
                self.axes[0].legend(*entries, **legend, frameon=True, edgecolor="none")
            if title:
                self.axes[0].set_title(wrapped(title, self.letters))
            if note:
                below = self.axes[0].xaxis.label
                self.axes[0].annotate(
                    textwrap.fill(note, int(1.3 * self.letters)), (0.5, 0), (0, -4), below,
                    "offset points", ha="center", va="top", size=7.5, color=FAINT,
                )  # fmt: skip
            return self.figure
        width, height = self.figure.get_size_inches()
        slanted = [t.get_text() for t in self.axes[-1].get_xticklabels() if t.get_rotation()]
        extra, height = 0.0, height + 0.04 * longest_line(slanted)
        if self.keys:
            lines = sum(label.count("\n") + 1.4 for label in self.keys)
            columns = math.ceil(lines * 0.145 / (height - 0.4))
            box = self.figure.legend(*entries, **legend, loc="outside right center", ncols=columns)
            extra = box.get_window_extent().width / self.figure.dpi
        letters = int((width + extra) * _LETTERS_AN_INCH)
        if title:
            text = self.figure.suptitle(wrapped(title, int(0.9 * letters))).get_text()
            height += 0.22 * (text.count("\n") + 1)
        if note:
            text = textwrap.fill(note, int(1.3 * letters))
            self.figure.supxlabel(text, size=7.5, color=FAINT, x=0.01, ha="left")
            height += 0.15 * (text.count("\n") + 1)
        self.figure.set_size_inches(width + extra, height)
        return self.figure


def _check_room(count: int, ax: Axes | None, why: str) -> None:
    if not isinstance(ax, Axes | None):
        raise StudyError(f"ax must be one matplotlib Axes, but is a {type(ax).__name__}.")
    most, room = (MOST_PANELS, f"the limit is {MOST_PANELS}") if ax is None else (1, "ax is one")
    if count > most:
        raise StudyError(f"The figure needs {count:,} panels, but {room}. {why}")


def facets(
    roles: Roles, ax: Axes | None, labels: Mapping[str, str] | None, **options: Any
) -> tuple[Canvas, list[tuple[Axes, dict[str, Any], pd.DataFrame]]]:
    """Return a canvas, and each titled panel with its labels and rows."""
    names, frame = [*roles.row, *roles.col], roles.frame
    why = f"There is one for each {' and '.join(name.lstrip('_') for name in names)}: use select."
    _check_room(len(frame.drop_duplicates(names)) if names else 1, ax, why)
    cells = list(groups(frame, names))
    rows, columns = ([key for key, _ in groups(frame, each)] for each in (roles.row, roles.col))
    if roles.row and len(columns) <= 6 and len(rows) * len(columns) <= 2 * len(cells):
        places = [
            (
                rows.index({n: key[n] for n in roles.row}),
                columns.index({n: key[n] for n in roles.col}),
            )
            for key, _ in cells
        ]
        canvas = Canvas((len(rows), len(columns)), places, ax, **options)
    else:
        options |= {
            name: False for name in ("sharex", "sharey") if isinstance(options.get(name), str)
        }
        canvas = Canvas.of(len(cells), ax, why, **options)
    panels = [(axes, *cell) for axes, cell in zip(canvas.axes, cells, strict=True)]
    for axes, key, _ in panels if names else ():
        axes.set_title(cell_text(key, labels, canvas.letters))
    return canvas, panels
