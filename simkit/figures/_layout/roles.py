"""Which factor goes on which axis, colour or panel. No factor is ever averaged away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from simkit._analysis.results import Results
from simkit._present.frames import (
    MCSE,
    QUANTITY,
    VALUE,
    is_numeric,
    label_columns,
    levels_of,
    require,
)
from simkit._present.words import axis_label, label_text, plain, wrapped
from simkit._spec.errors import StudyError
from simkit.figures._layout.theme import MARKERS, colors, colors_taken, palette_for

_MOST_HUES = 12


def column_for(frame: pd.DataFrame, argument: str, name: str | None) -> str | None:
    """Return the column that an argument names. "quantity" stands for those drawn."""
    if name is None:
        return None
    if name == "quantity" and name not in frame and QUANTITY in frame:
        return QUANTITY
    require(argument, name, label_columns(frame))
    return name


def varying(frame: pd.DataFrame) -> list[str]:
    """Return the columns with several levels: the estimator first, and the scenario last."""
    names = [*label_columns(frame), *[QUANTITY] * (QUANTITY in frame)]
    rank = {"estimator": 0, QUANTITY: 1, "scenario": 3}
    return sorted((n for n in names if frame[n].nunique() > 1), key=lambda n: rank.get(n, 2))


def needed(frame: pd.DataFrame, placed: Sequence[str]) -> list[str]:
    """Return the further columns that it takes to tell rows with different values apart."""

    def suffice(columns: list[str]) -> bool:
        distinct = frame.drop_duplicates([*placed, *columns, VALUE, MCSE])
        keys = [*placed, *columns]
        return not distinct.duplicated(keys).any() if keys else len(distinct) == 1

    def count(columns: list[str]) -> int:
        return len(frame.drop_duplicates(columns)) if columns else 1

    kept = [name for name in varying(frame) if name not in placed]
    for name in kept[::-1]:
        others = [n for n in kept if n != name]
        # Estimators that agree exactly are a finding, unlike copies along an unused factor.
        if name in ("estimator", "dgp", QUANTITY) or not suffice(others):
            continue
        # A number may follow x, as in k = sqrt(n). But a line must not pass from one kind of
        # thing to another, so text goes only if it marks copies, or is another name for a column.
        copies = count([*placed, *kept]) > count([*placed, *others])
        alias = any(count([n]) == count([n, name]) == count([name]) for n in (*placed, *others))
        if copies or alias or name == "scenario" or is_numeric(frame, name):
            kept.remove(name)
    return kept


def default_axis(frame: pd.DataFrame, taken: Sequence[str | None], argument: str) -> str:
    """Return the factor that suits an axis best: numbers before text, then the most levels."""
    free = [name for name in varying(frame) if name not in (*taken, QUANTITY)]
    free = free or [name for name in label_columns(frame) if name not in taken]
    if not free:
        raise StudyError(f"There is no factor left for {argument}. Try sk.figures.lollipop.")
    last = ("scenario", "estimator")
    return max(free, key=lambda n: (n not in last, is_numeric(frame, n), frame[n].nunique()))


@dataclass(frozen=True)
class Roles:
    """A frame with one row for each point, and the columns that choose its colour and panel."""

    frame: pd.DataFrame
    hue: str | None
    row: list[str]
    col: list[str]


def assign(
    frame: pd.DataFrame,
    inside: Sequence[str | None],
    *,
    hue: str | None = None,
    row: str | None = None,
    col: str | None = None,
    colored: bool = True,
) -> Roles:
    """Give a role to every column that matters and is not already used `inside` a panel."""
    hue, row, col = (
        column_for(frame, *each) for each in (("hue", hue), ("row", row), ("col", col))
    )
    placed = [name for name in (*inside, hue, row, col) if name]
    if len(set(placed)) < len(placed):
        twice = max(placed, key=placed.count).lstrip("_")
        raise StudyError(f"{twice!r} is given two roles in one figure.")
    rest = needed(frame, placed)
    frame = frame.drop_duplicates([*placed, *rest]) if placed or rest else frame.head(1)
    if colored and hue is None and rest:
        few = [n for n in rest if frame[n].nunique() <= _MOST_HUES or is_numeric(frame, n)]
        hue = rest[0] if rest[0] in ("estimator", QUANTITY) else (few or rest)[-1]
        rest.remove(hue)
    rows, cols = [row] if row else [], [col] if col else []
    if len(rest) == 2 and not (rows or cols):
        rest.sort(key=lambda name: frame[name].nunique())
        rows.append(rest.pop(0))
    (rows if cols and not rows else cols).extend(rest)
    return Roles(frame, hue, rows, cols)


def riders(frame: pd.DataFrame, x: str, line: Sequence[str | None]) -> list[str]:
    """Return the factors that change along x within a line, as a design table may make them."""
    fixed = [name for name in line if name]

    def count(*columns: str) -> int:
        return len(frame.drop_duplicates([*fixed, *columns])) if fixed or columns else 1

    others = [name for name in varying(frame) if name not in (x, *fixed, "scenario")]
    return [name for name in others if count(x, name) == count(x) and count(name) > count()]


def level_text(column: str, level: Any, width: int = 28, lines: int = 3) -> str:
    """Return a level for matplotlib. Those of quantities are the author's, and may be formulas."""
    return wrapped(level, width) if column == QUANTITY else plain(level, width, lines)


def cell_text(cell: Mapping[str, Any], labels: Mapping[str, str] | None, width: int) -> str:
    """Return some labels as a title, such as "n = 10, normal"."""
    parts = []
    for name, level in cell.items():
        if name in (QUANTITY, "estimator", "dgp"):
            parts.append(level_text(name, level, width))
        elif name in (labels or {}):
            parts.append(f"{axis_label(name, labels)} = {plain(level, width)}")
        else:
            parts.append(plain(f"{name} = {label_text(level)}", width))
    return (", " if sum(map(len, parts)) + 2 * len(parts) <= width + 2 else "\n").join(parts)


def looks(results: Results, frame: pd.DataFrame, hue: str | None) -> dict[Any, dict[str, Any]]:
    """Return the colour and marker of each level, whichever others are selected.

    Without a hue there is one level, None.
    """
    if hue is None:
        lone = levels_of(frame, "estimator") if "estimator" in frame else []
        if len(lone) == 1:
            return {None: looks(results, frame, "estimator")[lone[0]]}
        return {None: {"color": palette_for([""], colors_taken(results))[""], "marker": "o"}}
    levels = levels_of(frame, hue)
    study = "estimator" if hue == QUANTITY else hue
    palette = colors(results, study) if study in results.summary.coords else {}
    if not set(levels) <= set(palette):
        palette = palette_for(levels, colors_taken(results))
    markers = {level: MARKERS[index % len(MARKERS)] for index, level in enumerate(palette)}
    return {level: {"color": palette[level], "marker": markers[level]} for level in levels}
