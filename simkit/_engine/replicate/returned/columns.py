"""One output's values on some replicates as one array, though their terms or texts may differ."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.replicate.returned.positions import Axes
from simkit._spec.declaring.grid import Label, key_of, labels_of, levels_in
from simkit._spec.errors import StudyError, first_few
from simkit._spec.outputs.lacking import LACKING
from simkit._spec.reading.text import (
    as_array,
    as_categories,
    check_categories,
    recoded,
    text_is_mixed,
)

_MOST_UNEVEN_TERMS = 10_000
"""Labels that are new on every replicate would take memory in the square of their count."""
_LABELS_SHOWN = 4

Rows = slice | NDArray[np.int64]


class Column(NamedTuple):
    """An output as numbers, with what is needed to read them."""

    values: NDArray[np.float64]
    labels: tuple[Label, ...] | None = None
    """The terms along the last axis, if it came as a pandas Series."""
    categories: tuple[str, ...] | None = None
    """If it is text, the sorted texts among which the values are positions."""
    axes: Axes = ()
    """If it came as a table, the labels that its values are stored without."""


class Part(NamedTuple):
    """Some rows of a column that is being put together."""

    replicate: int
    """The first that it holds."""
    rows: Rows
    column: Column


def term_labels(index: Iterable[Any], what: str) -> tuple[Label, ...]:
    """Return a pandas index as coordinates."""
    labels = labels_of([key_of(x) if np.isscalar(x) else str(x) for x in levels_in(index)])
    if len(set(labels)) < len(labels):
        raise StudyError(f"{what} repeats a label: {list(labels)}.")
    return labels


def _one_array(values: Any, what: str) -> NDArray[Any]:
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(float), np.nan)
        return as_array(values)
    except ValueError:
        raise StudyError(
            f"{what} must be an array, but its rows differ in length. Return each row as a pandas "
            "Series, since those align by label."
        ) from None


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """Return a float array. numpy alone would read None as NaN, and "1" as 1."""
    array = _one_array(values, what)
    if array.dtype.kind not in "fiub":
        numeric = (float, int, np.floating, np.integer, np.bool_)
        for value in array.ravel().tolist():
            if not isinstance(value, numeric):
                raise StudyError(
                    f"{what} must hold real numbers, not {type(value).__name__} ({value!r:.60}). "
                    "A score can turn other results into numbers."
                )
    return array.astype(np.float64, copy=False)


def is_numeric(value: Any) -> bool:
    """Whether a value is a number, or an array of them."""
    try:
        as_numbers(value, "")
    except ValueError:
        return False
    return True


def as_column(values: Any, what: str) -> Column:
    """Return numbers or text, in any shape, as a column without labels."""
    if type(values) is np.ndarray and values.dtype == np.float64:
        return Column(values)
    array = _one_array(values, what)
    if text := as_categories(array, what):
        codes, categories = text
        return Column(codes, categories=categories)
    if array.dtype.kind == "O" and any(value is None for value in array.flat):
        raise StudyError(
            f"{what} must hold real numbers or text, not NoneType (None). Leave the output out of "
            'the dict where it has no value, or return NaN, or a text such as "none".'
        )
    return Column(as_numbers(array, what))


def merged(parts: Sequence[Part], length: int, what: str, *, swept_axes: int = 0) -> Column:
    """Return a column of `length` rows, which is `LACKING` wherever no part has a value.

    Terms take the order in which they first appear, and categories are sorted, so the result does
    not depend on how the replicates were divided into parts. Plain arrays are padded at their ends.
    Whether the study allows that is checked when they are stored.
    """
    # An empty list does not say whether it would have held text, or along how many axes.
    parts = [part for part in parts if part.column.values.size] or parts[:1]
    # Nearly always all the parts have one form, so only the first of each form is looked at.
    by_form: dict[object, Part] = {}
    for part in parts:
        values, labels, categories, _ = part.column
        by_form.setdefault((values.shape[1:], labels, categories), part)
    first, *others = by_form.values()
    if not others:
        result = np.empty((length, *first.column.values.shape[1:]))
        result.fill(LACKING)  # np.full takes several times as long on a small array.
        for _, rows, column in parts:
            result[rows] = column.values
        return Column(result, first.column.labels, first.column.categories)
    for other in others:
        _check_alike(first, other, what, swept_axes)
    return _united(parts, length, what)


def _united(parts: Sequence[Part], length: int, what: str) -> Column:
    """Return `merged` for parts whose labels, categories or lengths differ."""
    labels = _all_labels([part.column for part in parts], what)
    categories = _all_categories([part.column for part in parts], what)
    if labels is None:
        shapes = {part.column.values.shape[1:] for part in parts}
        shape = tuple(map(max, zip(*shapes, strict=True)))
    else:
        shape = (len(labels),)

    result = np.full((length, *shape), LACKING)
    position_of = {str(label): position for position, label in enumerate(labels or ())}
    for _, rows, column in parts:
        values = column.values
        if column.categories != categories:
            values = recoded(values, column.categories or (), categories or ())
        if column.labels is None or column.labels == labels:
            result[rows, *map(slice, values.shape[1:])] = values
        else:
            terms = [position_of[str(label)] for label in column.labels]
            result[rows if isinstance(rows, slice) else rows[:, np.newaxis], terms] = values
    return Column(result, labels, categories)


def _check_alike(one: Part, other: Part, what: str, swept_axes: int) -> None:
    """Refuse two parts that differ in more than their terms, texts and lengths."""

    def form(column: Column) -> tuple[object, ...]:
        return column.labels is None, column.values.ndim, column.values.shape[1 : 1 + swept_axes]

    def described(column: Column) -> str:
        if column.labels is None:
            return f"has shape {column.values.shape[1:]}"
        return f"has labels {list(column.labels)}"

    def held(part: Part) -> str:
        categories = part.column.categories
        kind = f"text ({categories[0]!r:.60})" if categories else "numbers"
        return f"{kind} on replicate {part.replicate}"

    if (one.column.categories is None) != (other.column.categories is None):
        raise text_is_mixed(what, held(one), held(other))
    if form(one.column) != form(other.column):
        raise StudyError(
            f"{what} {described(one.column)} on replicate {one.replicate}, but "
            f"{described(other.column)} on replicate {other.replicate}. Return the same kind of "
            "value each time, or leave the output out of the dict where it has none."
        )


def _all_labels(columns: Sequence[Column], what: str) -> tuple[Label, ...] | None:
    distinct = dict.fromkeys(column.labels for column in columns)
    if len(distinct) == 1:
        return columns[0].labels
    # If one index is all numbers and another is not, all become text, and 0 and "0" are one term.
    seen = dict.fromkeys(label for labels in distinct for label in labels or ())
    union = tuple(dict.fromkeys(labels_of(list(seen))))
    if len(union) > min(len(labels or ()) for labels in distinct):
        check_term_count(union, what)
    return union


def check_term_count(labels: Collection[Label], what: str) -> None:
    """Refuse labels that differ between replicates, if there seems to be no end to them."""
    if len(labels) > _MOST_UNEVEN_TERMS:
        raise StudyError(
            f"{what} has labels that differ between replicates, and more than "
            f"{_MOST_UNEVEN_TERMS:,} in all: {first_few(list(map(repr, labels)), _LABELS_SHOWN)}. "
            "Each label is stored as a term. If they name nothing, return .to_numpy()."
        )


def _all_categories(columns: Sequence[Column], what: str) -> tuple[str, ...] | None:
    if columns[0].categories is None:
        return None
    categories = sorted({text for column in columns for text in column.categories or ()})
    check_categories(categories, what)
    return tuple(categories)
