"""The x axis of a figure of lines."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from simkit._present.frames import VALUE, is_numeric, levels_of
from simkit.figures._layout.axes import tick_across, tick_levels


class Along:
    """A factor as a scale of numbers, or as a row of names."""

    def __init__(self, frame: pd.DataFrame, x: str) -> None:
        self.x, self.levels, self.numeric = x, levels_of(frame, x), is_numeric(frame, x)

    def places(self, rows: pd.DataFrame) -> Any:
        """Return where each row is along the axis."""
        if self.numeric:
            return rows[self.x].to_numpy(float)
        return rows[self.x].cat.set_categories(self.levels).cat.codes.to_numpy(float)

    def tick(self, ax: Axes, letters: int) -> None:
        """Mark the levels, in a panel that is `letters` wide."""
        if self.numeric:
            tick_levels(ax, self.levels, letters)
            return
        tick_across(ax, self.x, self.levels, letters)
        ax.set_xlim(-0.5, len(self.levels) - 0.5)
        ax.grid(False, axis="x")

    def draw_theory(self, ax: Axes, rows: pd.DataFrame, look: dict[str, Any]) -> None:
        """Draw a level line, a curve, or a dash at each name."""
        if self.x not in rows or len(self.levels) == 1:
            ax.axhline(rows[VALUE].iloc[0], **look)
            ax.autoscale(axis="y")
            return
        rows = rows.sort_values(self.x)
        at, value = self.places(rows), rows[VALUE].to_numpy()
        if self.numeric:
            ax.plot(at, value, marker="_" * (len(rows) == 1), markersize=12, **look)
        else:
            ax.hlines(value, at - 0.4, at + 0.4, **look)
