"""An expression of the summary, on every variant of it."""

import numpy as np
import xarray as xr

from simkit._analysis.expressions.calling import (
    Expression,
    agree,
    call,
    call_or_explain,
    same_labels,
    values_like,
)
from simkit._analysis.expressions.probes import InCells
from simkit._analysis.expressions.variants import ROW, Variants
from simkit._analysis.summary.cells import broadcast
from simkit._analysis.uncertainty.arrays import Array

_MANY_ELEMENTS, _MANY_VALUES = 2000, 200_000
"""The rows of a variable with more elements than the first, or more replicates in all than the
second, are costly, and are built only if the expression uses it."""


def rows_on_summary(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Array]:
    """Return an expression of the summary, and its values by row."""
    names = _variables_needed(expression, variants, subject)
    row_numbers = variants.layout.numbers()
    value_row = int(row_numbers.value)
    result = call_or_explain(expression, variants.single(names, value_row), subject)

    def on_row(row: int) -> Array:
        return values_like(result, expression, variants.single(names, row))

    # One call usually serves all rows. But an expression that reduces over every dimension mixes
    # them, and then the wild rows pull its result far from what single rows give.
    stacked = _all_at_once(result, expression, variants.stack(names))
    if stacked is not None and agree(stacked[value_row], result.values).all():
        huge, hugely_negative, _ = row_numbers.probed[InCells.ANY].tolist()
        checked = (int(row_numbers.halves[0]), huge, hugely_negative)
        if all(agree(stacked[row], on_row(row)).all() for row in checked):
            return result, stacked
    return result, np.stack([on_row(row) for row in range(variants.layout.size)])


def _variables_needed(expression: Expression, variants: Variants, subject: str) -> list[str]:
    """Return the random variables, less the large ones that the expression does without."""
    values = variants.summary.values
    replicates = variants.cells.status.shape[1]
    most_elements = min(_MANY_ELEMENTS, _MANY_VALUES // replicates)
    large = [name for name in variants.random if values.variables[name].size > most_elements]
    if not large:
        return variants.random
    result = call_or_explain(expression, values, subject)
    if not np.isfinite(result.values).any():  # That cannot be told from a call that failed.
        return variants.random

    def is_needed(name: str) -> bool:
        without = values_like(result, expression, values.drop_vars(name))
        return not agree(result.values, without).all()

    needed = [name for name in variants.random if name not in large or is_needed(name)]
    return needed if needed else ["completed"]  # Some variable has to carry the rows.


def _all_at_once(result: xr.DataArray, expression: Expression, stack: xr.Dataset) -> Array | None:
    """Return the expression by row from one call, or None if it cannot take the extra dimension."""
    sizes = {ROW: stack.sizes[ROW], **result.sizes}
    try:
        by_row = call(expression, stack, deep=False)
        stacked = broadcast(by_row.variable, sizes).astype(float)
    except Exception:
        return None
    if stacked.shape != tuple(sizes.values()) or not same_labels(result, by_row):
        return None
    return stacked
