"""The figures of a study that names none."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from simkit import figures
from simkit._analysis.results import Results
from simkit._analysis.summary.cells import describe
from simkit._present.frames import (
    VALUE,
    is_numeric,
    label_columns,
    levels_of,
    quantity_frame,
    selected,
)
from simkit._present.words import in_words
from simkit._report.tables import leading_metrics
from simkit.figures._layout.roles import default_axis, needed, varying

_MOST_FIGURES = 3
_MOST_PANELS = 6
_MOST_LINES = 8
_MOST_ROWS = 24
_SCALES = ("mse", "width", "empirical_se", "model_se")
"""The metrics that may be drawn on a logarithmic scale."""


def default_figures(results: Results) -> Iterator[tuple[str, str, Callable[[], Any]]]:
    """Yield the name, caption and drawing of the most telling metrics."""
    summary = results.summary
    metrics = [n for n in leading_metrics(results) if np.isfinite(summary[n].values).any()]
    redundant = {"rmse"} | ({"estimate"} if "bias" in metrics else set())
    for metric in [name for name in metrics if name not in redundant][:_MOST_FIGURES]:
        frame = quantity_frame(results, {metric: metric}, None, "metric")
        draw, caption, select = _choose(results, metric, frame)
        fixed = {name: levels[0] for name, levels in select.items() if len(levels) == 1}
        caption += f" At {describe(fixed)}." * bool(fixed)
        for name in (each for each in select if each not in fixed):
            caption += (
                f" {len(select[name])} of the {frame[name].nunique():,} levels of {name} are shown."
            )
        yield metric, caption, functools.partial(draw, results, metric, select=select)


def _choose(
    results: Results, metric: str, frame: pd.DataFrame
) -> tuple[Callable[..., Any], str, dict[str, list[Any]]]:
    """Return the kind of figure that suits a metric, its caption, and the levels that fit in it."""
    words, errors = in_words(metric), "±1.96 Monte Carlo standard errors"
    theory = 0 if metric == "bias" else None
    x = default_axis(frame, [], "x") if set(varying(frame)) & set(label_columns(frame)) else None
    if x is None or not is_numeric(frame, x):
        select = _thinned(frame, needed(frame, []), _MOST_ROWS)
        return figures.lollipop, f"{words}, with bars of {errors}.", select
    rest = needed(frame, [x])
    wide = bool(metric in _SCALES and 0 < 30 * frame[VALUE].min() < frame[VALUE].max())
    for y in rest:
        count = frame[y].nunique()
        crossed = 4 * len(frame.drop_duplicates([x, y])) > frame[x].nunique() * count
        if count > _MOST_LINES and crossed and is_numeric(frame, y):
            select = _thinned(frame, [name for name in rest if name != y], _MOST_PANELS)
            draw = functools.partial(figures.heat_map, x=x, y=y, center=theory, log=wide)
            return draw, f"{words} against {x} and {y}.", select
    hue = (
        rest[0]
        if "estimator" in rest
        else max(rest, key=lambda n: frame[n].nunique(), default=None)
    )
    select = _thinned(frame, [hue] if hue else [], _MOST_LINES)
    select |= _thinned(selected(frame, select), [n for n in rest if n != hue], _MOST_PANELS)
    lines = functools.partial(figures.lines, x=x, hue=hue, theory=theory, logy=wide)
    return lines, f"{words} against {x}, with bands of {errors}.", select


def _thinned(frame: pd.DataFrame, names: list[str], most: int) -> dict[str, list[Any]]:
    """Return evenly spaced levels of some columns, so that at most `most` combinations occur."""
    if not names or len(combinations := frame.drop_duplicates(names)) <= most:
        return {}
    counts = {name: frame[name].nunique() for name in names}
    while math.prod(counts.values()) > most:
        name = max(counts, key=lambda n: (counts[n] > (most if n == "estimator" else 1), counts[n]))
        counts[name] = min(counts[name] - 1, most)
    select = {}
    for name, count in counts.items():
        # One at a time, since a design table lacks most combinations.
        levels = levels_of(combinations, name)
        places = np.linspace(len(levels) - 1, 0, min(count, len(levels))).round().astype(int)
        if len(places) < frame[name].nunique():
            select[name] = [levels[place] for place in places[::-1]]
        combinations = selected(combinations, select)
    return select
