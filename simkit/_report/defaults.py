"""The figures of a study that names none."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simkit import figures
from simkit._analysis.io.display import claims_about_laws, text_outputs
from simkit._analysis.lazy import loaded
from simkit._analysis.results import Results
from simkit._analysis.summary.cells import describe
from simkit._present.copies import factors_in, is_lacked, with_own_labels
from simkit._present.frames import (
    MCSE,
    VALUE,
    count_combinations,
    given,
    is_numeric,
    label_columns,
    levels_of,
)
from simkit._present.labelling import cell_in_words
from simkit._present.quantities import plottable_frame, with_study_labels
from simkit._present.roles import default_axis, needed_columns, varying_columns
from simkit._present.selection import selected, selected_frame
from simkit._present.words import in_words, matplotlib_text
from simkit._report.tables.metrics import leading_metrics
from simkit._spec.declaring.claim import Claim
from simkit._spec.names import level_dimension

_MOST_FIGURES = 3
_MOST_PANELS = 6
_MOST_LINES = 8
_MOST_BANDS = 4
_MOST_ROWS = 24
_CLAIM_ALPHA = 0.01
_SCALES = ("mse", "width", "empirical_se", "model_se")
"""The metrics that may be drawn on a logarithmic scale."""
_WIDE_RATIO = 30
"""They are, if their largest value is over this many times their smallest."""
_LEAST_FILLED = 0.25
"""A heat map needs more than this share of its cells, which a design table may not supply."""
_ERRORS = "±1.96 Monte Carlo standard errors"

Labels = dict[str, str]
"""The study's words for its names."""
Levels = dict[str, list[Any]]
"""The levels that are kept of each factor that has too many."""


class DefaultFigure(NamedTuple):
    """A figure that is ready to be drawn."""

    name: str
    caption: str
    draw: Callable[[], Any]


class _Choice(NamedTuple):
    """The kind of figure that suits a metric, its caption, and the levels that fit in it."""

    function: Callable[..., Any]
    caption: str
    select: Levels


def default_figures(results: Results, claims: Sequence[Claim] = ()) -> Iterator[DefaultFigure]:
    """Yield a figure for the first claims about distributions, and for the most telling metrics.

    Stored results hold no laws. Those come from the study's `claims`, if it is at hand.
    """
    yield from _figures_of_laws(results, [*claims, *claims_about_laws(results)])
    labels = with_study_labels(results, None)
    for metric in _metrics_to_draw(results):
        frame = plottable_frame(results, {metric: metric}, None, "metric")
        choose = _choose_shares if metric in text_outputs(results) else _choose
        choice = choose(metric, frame, labels)
        caption = " ".join([choice.caption, *_selection_notes(choice.select, frame, labels)])
        draw = functools.partial(choice.function, results, metric, select=choice.select)
        yield DefaultFigure(metric, caption, draw)


def _figures_of_laws(results: Results, claims: Sequence[Claim]) -> Iterator[DefaultFigure]:
    """Yield each output against its law, or only the distances if the law is not at hand."""
    by_name = {claim.name: claim for claim in claims if claim.contrast == "distance"}
    verdicts = results.verdicts[results.verdicts["contrast"] == "distance"]
    for number, name in enumerate(verdicts.dropna(subset="value").index[:_MOST_FIGURES], start=1):
        if name in by_name:
            caption, draw = _ecdf_of(results, by_name[name])
        else:
            caption = "The Kolmogorov distance from the law in each cell, against the margin."
            draw = functools.partial(figures.claim, results, name)
        yield DefaultFigure(f"distribution_claim_{number}", caption, draw)


def _ecdf_of(results: Results, claim: Claim) -> tuple[str, Callable[[], Any]]:
    """Return the caption and the drawing of as many of a claim's cells as stay legible."""
    output, verdict = str(claim.left), results.verdicts.loc[claim.name].to_dict()
    present = loaded(results.replicates[output].notnull().any("replicate"))
    positions = present.copy(data=np.arange(present.size).reshape(present.shape))
    frame = selected_frame(results, present, {VALUE: positions, MCSE: positions}, claim.select)
    columns = needed_columns(frame, [])
    hue = "estimator" if "estimator" in columns else None
    select = _thinned(frame, given(hue), _MOST_BANDS)
    in_panels = [name for name in columns if name != hue]
    select |= _thinned(selected(frame, select), in_panels, _MOST_PANELS)
    draw = functools.partial(
        figures.ecdf,
        results,
        output,
        claim.right,
        level=1 - _CLAIM_ALPHA / verdict["cells"],
        hue=hue,
        col=in_panels[-1] if in_panels else None,
        select={**(claim.select or {}), **select},
        title=f"{matplotlib_text(claim.name, 70)}: {verdict['verdict']}",
    )
    labels = with_study_labels(results, None)
    caption = (
        f"{labels.get(output) or in_words(output)}: its distribution function against the claimed "
        "law, with bands that hold together with probability 0.99."
    )
    return " ".join([caption, *_selection_notes(select, frame, labels)]), draw


def _metrics_to_draw(results: Results) -> list[str]:
    summary = results.summary
    metrics = [name for name in leading_metrics(results) if np.isfinite(summary[name].values).any()]
    # The RMSE would repeat the figure of the MSE, and the mean estimate that of the bias.
    redundant = {"rmse", "estimate"} if "bias" in metrics else {"rmse"}
    # A text output has no other picture, so it does not compete with the measures for a place.
    texts = [name for name in metrics if name in text_outputs(results)]
    measures = [name for name in metrics if name not in {*redundant, *texts}]
    return texts[:_MOST_FIGURES] + measures[:_MOST_FIGURES]


def _selection_notes(select: Levels, frame: pd.DataFrame, labels: Labels) -> list[str]:
    fixed = {name: levels[0] for name, levels in select.items() if len(levels) == 1}
    notes = [f"At {cell_in_words(describe(fixed), labels)}."] if fixed else []
    for name, levels in select.items():
        if name not in fixed:
            total = frame[name].nunique()
            factor = labels.get(name, name)
            notes.append(f"{len(levels)} of the {total:,} levels of {factor} are shown.")
    return notes


def _choose(metric: str, frame: pd.DataFrame, labels: Labels) -> _Choice:
    """Choose lines along a numeric factor, a heat map if they would be too many, or lollipops."""
    words = labels.get(metric) or in_words(metric)
    has_factors = set(varying_columns(frame)) & set(label_columns(frame))
    x = default_axis(frame, [], "x") if has_factors else None
    distinct = with_own_labels(frame, None)
    fits_in_rows = count_combinations(distinct, needed_columns(distinct, [])) <= _MOST_ROWS
    if x is None or not is_numeric(frame, x) or (fits_in_rows and _has_separate_grids(frame)):
        select = {} if fits_in_rows else _thinned(frame, needed_columns(frame, []), _MOST_ROWS)
        return _Choice(figures.lollipop, f"{words} in each cell, with bars of {_ERRORS}.", select)

    others = needed_columns(frame, [x])
    target = 0 if metric == "bias" else None
    log = bool(metric in _SCALES and 0 < _WIDE_RATIO * frame[VALUE].min() < frame[VALUE].max())
    for y in others:
        if _suits_heat_map(frame, x, y):
            select = _thinned(frame, [name for name in others if name != y], _MOST_PANELS)
            heat_map = functools.partial(figures.heat_map, x=x, y=y, center=target, log=log)
            caption = f"{words} against {labels.get(x, x)} and {labels.get(y, y)}."
            return _Choice(heat_map, caption, select)

    hue: str | None = "estimator"
    if hue not in others:
        hue = max(others, key=lambda name: frame[name].nunique(), default=None)
    in_panels = [name for name in others if name != hue]
    select = _thinned(frame, given(hue), _MOST_LINES)
    select |= _thinned(selected(frame, select), in_panels, _MOST_PANELS)
    lines = functools.partial(figures.lines, x=x, hue=hue, theory=target, logy=log)
    caption = f"{words} against {labels.get(x, x)}, with bands of {_ERRORS}."
    if hue:
        caption += f" Each {labels.get(hue, hue)} has its own colour."
    if log:
        caption += " The vertical scale is logarithmic."
    return _Choice(lines, caption, select)


def _choose_shares(output: str, frame: pd.DataFrame, labels: Labels) -> _Choice:
    """Choose the shares of a text output, along the factor with most levels, in a few panels."""
    factors = needed_columns(frame, [level_dimension(output)])
    along = [name for name in factors if name != "estimator" and not is_lacked(frame, name)]
    x = max(along, key=lambda name: frame[name].nunique(), default=None)
    select = _thinned(frame, [name for name in factors if name != x], _MOST_PANELS)
    words = labels.get(output) or in_words(output)
    caption = f"{words}: the share of replicates in each category, with {_ERRORS}."
    if x is None or is_numeric(frame, x):
        return _Choice(figures.shares, caption, select)
    return _Choice(figures.shares, caption, select | _thinned(frame, [x], _MOST_PANELS))


def _has_separate_grids(frame: pd.DataFrame) -> bool:
    """Whether there are several factors and none that all cells have, so no axis suits them all."""
    factors = [
        name for name in factors_in(frame) if name != "scenario" and frame[name].nunique() > 1
    ]
    return len(factors) > 1 and all(is_lacked(frame, name) for name in factors)


def _suits_heat_map(frame: pd.DataFrame, x: str, y: str) -> bool:
    if frame[y].nunique() <= _MOST_LINES or not is_numeric(frame, y):
        return False
    cells = frame[x].nunique() * frame[y].nunique()
    return count_combinations(frame, [x, y]) > _LEAST_FILLED * cells


def _thinned(frame: pd.DataFrame, names: list[str], most: int) -> Levels:
    """Return evenly spaced levels of some columns, so that at most `most` combinations occur."""
    if count_combinations(frame, names) <= most:
        return {}
    combinations = frame.drop_duplicates(names)
    select = {}
    for name, count in _level_counts(frame, names, most).items():
        # A design table lacks most combinations, so each column's levels are chosen among those
        # that the earlier choices have left. Counting from the end always keeps the last level.
        levels = levels_of(combinations, name)
        places = np.linspace(len(levels) - 1, 0, min(count, len(levels))).round().astype(int)
        if len(places) < frame[name].nunique():
            select[name] = [levels[place] for place in places[::-1]]
        combinations = selected(combinations, select)
    return select


def _level_counts(frame: pd.DataFrame, names: list[str], most: int) -> dict[str, int]:
    """Return how many levels each column keeps, taking them from the column that has most."""
    counts = {name: frame[name].nunique() for name in names}

    def priority(name: str) -> tuple[bool, int]:
        # Estimators are what a study compares, so they are dropped only if they alone are too many.
        protected = most if name == "estimator" else 1
        return counts[name] > protected, counts[name]

    while math.prod(counts.values()) > most:
        name = max(counts, key=priority)
        counts[name] = min(counts[name] - 1, most)
    return counts
