"""The ends that a user gives an axis, and the marks and notes for what lies beyond them."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from simkit._spec.declaring.grid import is_number
from simkit._spec.errors import StudyError, counted
from simkit.figures._layout.marks import keep_marks_inside
from simkit.figures._layout.theme import INK

Ends = tuple[float | None, float | None] | None
"""The argument ``xlim`` or ``ylim``. An end that is None is chosen from the data."""
Direction = Literal["x", "y"]
Edge = Literal["left", "right", "bottom", "top"]

_ARROWHEADS: dict[Edge, str] = {"left": "<", "right": ">", "bottom": "v", "top": "^"}
_EDGES: dict[Direction, tuple[Edge, Edge]] = {"x": ("left", "right"), "y": ("bottom", "top")}
_MARGIN = 0.05
"""The share of an axis that is left empty at an end which the data choose."""


def checked_ends(argument: str, ends: Any) -> Ends:
    """Return ``xlim`` or ``ylim`` as a pair, and refuse anything that is not two rising numbers."""
    if ends is None:
        return None
    if isinstance(ends, Sequence | np.ndarray) and len(ends) == 2:
        low, high = ends
        numbers = [end for end in ends if end is not None]
        are_finite = all(is_number(end) and np.isfinite(end) for end in numbers)
        if are_finite and (len(numbers) < 2 or low < high):
            return (low, high) if numbers else None
    raise StudyError(
        f"{argument} must be two finite numbers (low, high), such as (0.9, 1), of which either may "
        f"be None, but is {ends!r:.80}."
    )


def mark_edge(axes: Axes, edge: Edge, x: ArrayLike, y: ArrayLike, color: Any = INK) -> None:
    """Put arrowheads, which point out of a panel, at some points on one of its edges."""
    marks = axes.scatter(
        np.asarray(x),
        np.asarray(y),
        s=30,
        marker=_ARROWHEADS[edge],
        facecolor="white",
        edgecolor=color,
        linewidths=1,
        clip_on=False,
        zorder=5,
        gid=f"beyond {edge}",
    )
    marks.set_in_layout(False)


class _Points(NamedTuple):
    """Some drawn points of one colour. Positions and half-widths are by direction."""

    axes: Axes
    positions: dict[Direction, Any]
    half_widths: dict[Direction, Any]
    color: Any


class _Line(NamedTuple):
    """A drawn line, and its positions in one direction."""

    axes: Axes
    direction: Direction
    positions: Any


def clipped_to(values: NDArray[Any], ends: Ends) -> NDArray[Any]:
    """Move values to within whichever ends are given. numpy 2.0 cannot clip to neither."""
    low, high = ends or (None, None)
    return values if low is None and high is None else np.clip(values, low, high)


class Limits:
    """A figure's ``xlim`` and ``ylim``. It is told what is drawn, so that nothing vanishes."""

    def __init__(self, xlim: Ends = None, ylim: Ends = None) -> None:
        self.ends: dict[Direction, Ends] = {
            "x": checked_ends("xlim", xlim),
            "y": checked_ends("ylim", ylim),
        }
        self._xlim_of_panel: dict[Axes, Ends] = {}
        self._points: list[_Points] = []
        self._lines: list[_Line] = []

    def give_own_xlim(self, axes: Axes, xlim: Ends) -> None:
        """Give one panel other ends than the rest."""
        self._xlim_of_panel[axes] = checked_ends("xlim", xlim)

    def watch(
        self, axes: Axes, x: Any, y: Any, color: Any, *, x_error: Any = 0, y_error: Any = 0
    ) -> None:
        """Note some points that are drawn, and how far their bars or bands reach each way."""
        numbers = (np.atleast_1d(np.asarray(each, float)) for each in (x, y, x_error, y_error))
        x, y, x_error, y_error = np.broadcast_arrays(*numbers)
        x_error, y_error = np.nan_to_num([x_error, y_error], posinf=0)
        errors: dict[Direction, Any] = {"x": x_error, "y": y_error}
        self._points.append(_Points(axes, {"x": x, "y": y}, errors, color))

    def watch_line(self, axes: Axes, direction: Direction, positions: Any) -> None:
        """Note a line, which may run off a panel but should not miss it altogether."""
        self._lines.append(_Line(axes, direction, np.asarray(positions, float).ravel()))

    def apply(self, panels: Sequence[Axes]) -> list[str]:
        """Set the ends, and mark each point beyond them. Return what the footnote must say."""
        limited = [axes for axes in panels if any(self._ends_of(axes, each) for each in _EDGES)]
        for axes in limited:
            for direction in _EDGES:
                self._set_ends(axes, direction)
            keep_marks_inside(axes)
        beyond = sum(_mark_beyond(points) for points in self._points if points.axes in limited)
        notes = []
        if beyond:
            notes.append(f"Arrowheads at the edge mark {counted(beyond, 'value')} beyond the axis.")
        if any(_misses_its_panel(line) for line in self._lines if line.axes in limited):
            notes.append("A line lies wholly beyond the axis.")
        return notes

    def _ends_of(self, axes: Axes, direction: Direction) -> Ends:
        if direction == "x" and axes in self._xlim_of_panel:
            return self._xlim_of_panel[axes]
        return self.ends[direction]

    def _set_ends(self, axes: Axes, direction: Direction) -> None:
        """Set one axis. An open end follows only the values that are within the given end."""
        ends = self._ends_of(axes, direction)
        if ends is None:
            return
        axis = getattr(axes, f"{direction}axis")
        numbers = [end for end in ends if end is not None]
        is_log = axis.get_scale() == "log"
        if is_log and min(numbers) <= 0:
            raise StudyError(f"{direction}lim must be positive on a log axis, but is {ends}.")
        shown = np.append(self._extent_within(axes, direction, ends), numbers)
        scale = axis.get_transform()
        scaled = scale.transform(shown[shown > 0] if is_log else shown)
        margin = _MARGIN * (np.ptp(scaled) or 1)
        least, most = scale.inverted().transform([scaled.min() - margin, scaled.max() + margin])
        low, high = ends
        chosen = (least if low is None else low, most if high is None else high)
        axes.set(**{f"{direction}lim": chosen})

    def _extent_within(self, axes: Axes, direction: Direction, ends: Ends) -> Any:
        """Return the positions to show of all that is within `ends`, on one shared scale."""
        sharing = getattr(axes, f"get_shared_{direction}_axes")().get_siblings(axes)
        extent = [np.empty(0)]
        for points in self._points:
            if points.axes in sharing:
                values, half_widths = points.positions[direction], points.half_widths[direction]
                inside = _within(values, ends)
                extent += [(values - half_widths)[inside], (values + half_widths)[inside]]
        for line in self._lines:
            if line.axes in sharing and line.direction == direction:
                extent.append(line.positions)
        positions = np.concatenate(extent)
        return positions[_within(positions, ends)]


def _within(values: Any, ends: Ends) -> Any:
    low, high = ends or (None, None)
    above_low = values >= (-np.inf if low is None else low)
    below_high = values <= (np.inf if high is None else high)
    return np.isfinite(values) & above_low & below_high


def _view(axes: Axes, direction: Direction) -> tuple[float, float]:
    """Return the ends that an axis has, the lower one first even if the axis points down."""
    low, high = sorted(axes.get_xlim() if direction == "x" else axes.get_ylim())
    return low, high


def _mark_beyond(points: _Points) -> int:
    """Mark each point that is outside its panel, on the nearest edge. Return how many there are."""
    axes, positions = points.axes, points.positions
    x, y = (positions[direction].clip(*_view(axes, direction)) for direction in _EDGES)
    unmarked = ~np.isnan(x) & ~np.isnan(y)
    count = 0
    for direction, edges in _EDGES.items():
        low, high = _view(axes, direction)
        sides = (positions[direction] < low, positions[direction] > high)
        for edge, outside in zip(edges, sides, strict=True):
            chosen = outside & unmarked
            if chosen.any():
                mark_edge(axes, edge, x[chosen], y[chosen], points.color)
                unmarked &= ~chosen
                count += int(chosen.sum())
    return count


def _misses_its_panel(line: _Line) -> bool:
    low, high = _view(line.axes, line.direction)
    return bool((line.positions < low).all() or (line.positions > high).all())
