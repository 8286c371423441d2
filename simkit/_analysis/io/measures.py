"""Which measure of `sk.metrics` a quantity is, and computing one that results were made without."""

from collections.abc import Callable
from typing import Any

from simkit import metrics as builtin
from simkit._analysis.results import Results
from simkit._analysis.summary.standard import SHARE, is_indicator, measure_name
from simkit._spec.stating.missing import DEFAULT_MEASURES

_PERCENTAGES = ("model_se_error", "relative_precision")
_OTHER_PROPORTIONS = ("bias_eliminated_coverage", "error_rate", "relative_bias")
"""The built-in measures and scores that are read as proportions, but are not binomial."""


def further_measure(results: Results, quantity: object) -> Callable[..., Any] | None:
    """Return the built-in measure that a quantity stands for, unless the summary has it."""
    if callable(quantity):
        return quantity if measure_name(quantity) else None
    # A default measure is missing only if its inputs are, which has a message of its own.
    if quantity not in builtin.__all__ or quantity in DEFAULT_MEASURES:
        return None
    return None if quantity in results.summary else getattr(builtin, str(quantity))


def with_measure(results: Results, quantity: Any) -> tuple[Results, Any]:
    """Return results that have a quantity, and what to ask them for.

    Those are the two arguments, unless the quantity is a `further_measure`.
    """
    measure = further_measure(results, quantity)
    if measure is None:
        return results, quantity
    name = str(measure_name(measure))
    return results.reanalyse(metrics={name: measure}), name


def _measure_behind(results: Results, quantity: Any) -> str | None:
    """Return the measure that a quantity is, as far as the results or its name tell."""
    if not isinstance(quantity, str):
        return measure_name(quantity)
    summary = results.internals.variants.summary
    if quantity in summary.standard and summary.standard[quantity].measure != "mean":
        return summary.standard[quantity].measure
    return summary.measures.get(quantity, quantity)


def is_percentage(results: Results, quantity: Any) -> bool:
    """Return whether a quantity is a measure that is defined in percent."""
    return _measure_behind(results, quantity) in _PERCENTAGES


def is_proportion(results: Results, quantity: Any) -> bool:
    """Return whether a quantity is a built-in proportion, or the mean of an output of 0 or 1."""
    measure = _measure_behind(results, quantity)
    if measure in (SHARE, *_OTHER_PROPORTIONS):
        return True
    if measure in builtin.RECIPES:
        return builtin.RECIPES[str(measure)].error == "binomial"
    standard = results.internals.variants.summary.standard.get(quantity)
    if standard is None:
        return False
    return is_indicator(results.internals.variants.cells, standard.inputs["output"])
