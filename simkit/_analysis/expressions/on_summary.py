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
from simkit._analysis.expressions.variants import VARIANT, Variants
from simkit._analysis.lazy import broadcast
from simkit._analysis.uncertainty.arrays import Array

_MANY_ELEMENTS, _MANY_VALUES = 2000, 200_000
"""The variants of a variable with more elements than the first, or more replicates in all than
the second, are costly, and are built only if the expression uses it."""


def evaluate_on_summary(
    expression: Expression, variants: Variants, subject: str
) -> tuple[xr.DataArray, Array]:
    """Return an expression of the summary, and its values by variant."""
    names = _variables_needed(expression, variants, subject)
    positions = variants.layout.positions()
    unaltered = int(positions.value)
    result = call_or_explain(expression, variants.summary_in_variant(names, unaltered), subject)

    def on_variant(variant: int) -> Array:
        return values_like(result, expression, variants.summary_in_variant(names, variant))

    # One call usually serves all variants. But an expression that reduces over every dimension
    # mixes them, and then the wild ones pull its result far from what a call on each gives.
    stacked = _all_at_once(result, expression, variants.summary_in_all_variants(names))
    if stacked is not None and agree(stacked[unaltered], result.values).all():
        huge, hugely_negative, _ = positions.probed[InCells.ANY].tolist()
        checked = (int(positions.halves[0]), huge, hugely_negative)
        if all(agree(stacked[variant], on_variant(variant)).all() for variant in checked):
            return result, stacked
    return result, np.stack([on_variant(variant) for variant in range(variants.layout.size)])


def _variables_needed(expression: Expression, variants: Variants, subject: str) -> list[str]:
    """Return the random variables, less the large ones that the expression does without."""
    values = variants.summary.values
    most_elements = min(_MANY_ELEMENTS, _MANY_VALUES // variants.cells.length)
    large = [
        name for name in variants.random_variables if values.variables[name].size > most_elements
    ]
    if not large:
        return variants.random_variables
    result = call_or_explain(expression, values, subject)
    if not np.isfinite(result.values).any():  # That cannot be told from a call that failed.
        return variants.random_variables

    def is_needed(name: str) -> bool:
        without = values_like(result, expression, values.drop_vars(name))
        return not agree(result.values, without).all()

    needed = [name for name in variants.random_variables if name not in large or is_needed(name)]
    return needed if needed else ["completed"]  # Some variable has to carry the variants.


def _all_at_once(result: xr.DataArray, expression: Expression, stack: xr.Dataset) -> Array | None:
    """Return the expression on every variant from one call, which is the fast path.

    Returns None if the expression cannot take the extra dimension.
    """
    sizes = {VARIANT: stack.sizes[VARIANT], **result.sizes}
    try:
        by_variant = call(expression, stack, deep=False)
        stacked = broadcast(by_variant.variable, sizes).astype(float)
    except Exception:
        return None
    if stacked.shape != tuple(sizes.values()) or not same_labels(result, by_variant):
        return None
    return stacked
