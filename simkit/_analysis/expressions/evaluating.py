"""An expression's value on every variant of the summary."""

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import (
    UNNAMED,
    Expression,
    agree,
    call,
    call_or_explain,
    exact_and_quiet,
    same_labels,
    values_like,
)
from simkit._analysis.expressions.intervals import Intervals
from simkit._analysis.expressions.on_replicates import rows_on_replicates
from simkit._analysis.expressions.reading import Reading
from simkit._analysis.expressions.variants import ROW, Variants
from simkit._analysis.summary.cells import broadcast
from simkit._analysis.uncertainty.halves import Array
from simkit._spec.binding import parameters_of
from simkit._spec.errors import StudyError

_LARGE, _MANY_VALUES = 2000, 200_000
"""The rows of a variable with more elements than the first, or more replicates in all than the
second, are built only if they are used."""


def _takes_replicates(side: object) -> bool:
    return callable(side) and parameters_of(side).names[:1] == ("replicates",)


def variants_for(variants: Variants, *sides: object) -> Variants:
    """Return the variants that have all the rows that some expressions need."""
    return variants.for_replicates if any(map(_takes_replicates, sides)) else variants


def on_variants(expression: Expression, variants: Variants, subject: str) -> xr.DataArray:
    """Return an expression on every variant, with `ROW` as its first dimension."""
    if not callable(expression):
        raise StudyError(
            f"{subject} must be a function such as lambda s: s.mse, but is {expression!r:.60}."
        )
    with exact_and_quiet():
        if _takes_replicates(expression):
            first, rows = rows_on_replicates(expression, variants, subject)
        else:
            first, rows = _rows_on_summary(expression, variants, subject)
    return xr.DataArray(rows, first.coords, (ROW, *first.dims))


def _rows_on_summary(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Array]:
    names = _used(expression, variants, subject)
    first = call_or_explain(expression, variants.single(names, 0), subject)

    def alone(row: int) -> Array:
        return values_like(first, expression, variants.single(names, row))

    # One call usually serves all rows. But an expression that reduces over every dimension mixes
    # them, and then the wild rows pull its result far from what single rows give.
    rows = _all_at_once(first, expression, variants.stack(names))
    wild = variants.probe_rows("any").start
    if rows is None or not (
        agree(rows[0], first.values).all()
        and all(agree(rows[row], alone(row)).all() for row in (1, wild, wild + 1))
    ):
        rows = np.stack([alone(row) for row in range(variants.size)])
    return first, rows


def _used(expression: Expression, variants: Variants, subject: str) -> list[str]:
    """Return the random variables, less the large ones that the expression does without."""
    values = variants.summary.values
    most = min(_LARGE, _MANY_VALUES // variants.cells.status.shape[1])
    large = [name for name in variants.random if values.variables[name].size > most]
    if not large:
        return variants.random
    first = call_or_explain(expression, values, subject)
    if not np.isfinite(first.values).any():
        return variants.random

    def needs(name: str) -> bool:
        without = values.drop_vars(name)
        return not agree(first.values, values_like(first, expression, without)).all()

    return [name for name in variants.random if name not in large or needs(name)] or ["completed"]


def _all_at_once(first: xr.DataArray, expression: Expression, stack: xr.Dataset) -> Array | None:
    try:
        result = call(expression, stack, deep=False)
        sizes = {ROW: stack.sizes[ROW], **first.sizes}
        rows = broadcast(result.variable, sizes).astype(float)
    except Exception:
        return None
    return rows if rows.shape == tuple(sizes.values()) and same_labels(first, result) else None


def evaluate(expression: Expression, variants: Variants, level: float) -> xr.Dataset:
    """Return an expression's value, MCSE and interval, and ``heavy_tail`` if any has one."""
    return without_idle_mark(evaluate_marked(expression, variants, level))


def without_idle_mark(evaluated: xr.Dataset) -> xr.Dataset:
    """Drop ``heavy_tail`` if it marks nothing, as `Results.to_dataframe` does."""
    return evaluated if evaluated["heavy_tail"].any() else evaluated.drop_vars("heavy_tail")


def evaluate_with_tails(expression: Expression, variants: Variants, level: float) -> xr.Dataset:
    """Like `evaluate`, for figures: the mark is ``fragile``, and intervals are not cut short."""
    return evaluate_marked(expression, variants, level, cut=False).rename(heavy_tail="fragile")


def evaluate_marked(
    expression: Expression, variants: Variants, level: float, *, cut: bool = True
) -> xr.Dataset:
    """Like `evaluate`, but always with ``heavy_tail``."""
    if not 0 < level < 1:
        raise StudyError(f"level must be between 0 and 1, such as 0.95, but is {level!r}.")
    variants = variants_for(variants, expression)
    rows = on_variants(expression, variants, "The expression")
    flat = rows.values.reshape(variants.size, -1)
    found = Intervals(Reading(flat, variants), 1 - level)
    value = flat[0]
    below, above = found.below, found.above
    if cut:
        below, above = np.where(
            found.share_reach < [below, above], found.share_reach, [below, above]
        )
    columns = {
        "value": value,
        "mcse": found.mcse,
        "lower": value - below,
        "upper": value + above,
        "heavy_tail": found.heavy_tail,
    }
    dims = [str(dim).replace(UNNAMED, "dim_") for dim in rows.dims[1:]]
    shaped = {name: (dims, each.reshape(rows.shape[1:]).copy()) for name, each in columns.items()}
    return xr.Dataset(shaped, rows.coords)
