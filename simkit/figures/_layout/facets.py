"""A titled panel for each combination of the factors that have the roles of row and column."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from simkit._present.frames import count_combinations, groups
from simkit._present.roles import Roles
from simkit.figures._layout.canvas import Canvas, Place, check_room
from simkit.figures._layout.labels import cell_text

_MOST_COLUMNS = 6


class Panel(NamedTuple):
    """One panel, the labels that all its rows have, and those rows."""

    axes: Axes
    cell: dict[str, Any]
    rows: pd.DataFrame


def facets(
    roles: Roles, ax: Axes | None, labels: Mapping[str, str] | None, **options: Any
) -> tuple[Canvas, list[Panel]]:
    """Return a canvas and its titled panels. `options` are those of `Canvas`."""
    names = [*roles.row, *roles.col]
    factors = " and ".join(name.lstrip("_") for name in names)
    advice = f"There is one for each {factors}: use select."
    check_room(count_combinations(roles.frame, names), ax, advice)
    rows_by_cell = list(groups(roles.frame, names))
    canvas = _canvas_for([cell for cell, _ in rows_by_cell], roles, ax, options)
    panels = []
    for axes, (cell, rows) in zip(canvas.axes, rows_by_cell, strict=True):
        if names:
            axes.set_title(cell_text(cell, labels, canvas.letters_across))
        panels.append(Panel(axes, cell, rows))
    return canvas, panels


def _canvas_for(
    cells: list[dict[str, Any]], roles: Roles, ax: Axes | None, options: dict[str, Any]
) -> Canvas:
    """Arrange panels by row and column. If that grid is too wide or mostly empty, wrap them."""
    row_labels = [labels for labels, _ in groups(roles.frame, roles.row)]
    column_labels = [labels for labels, _ in groups(roles.frame, roles.col)]
    half_full = len(row_labels) * len(column_labels) <= 2 * len(cells)
    if roles.row and len(column_labels) <= _MOST_COLUMNS and half_full:
        places = [
            Place(
                row_labels.index({name: cell[name] for name in roles.row}),
                column_labels.index({name: cell[name] for name in roles.col}),
            )
            for cell in cells
        ]
        return Canvas((len(row_labels), len(column_labels)), places, ax, **options)
    # Wrapped rows and columns stand for nothing, so a scale is not shared by "row" or "col".
    for name in ("sharex", "sharey"):
        if isinstance(options.get(name), str):
            options = options | {name: False}
    return Canvas.with_panels(len(cells), ax, **options)
