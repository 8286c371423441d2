"""Turns what components return into arrays of numbers."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.isolation.sharing import SCALARS
from simkit._engine.plan.work import Series
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.returned.columns import Column, Part, as_column, merged, term_labels
from simkit._engine.replicate.returned.positions import Axes, axes_of, same_axes
from simkit._engine.replicate.values import StageValues, as_frame
from simkit._spec.declaring.grid import Label
from simkit._spec.errors import StudyError
from simkit._spec.reading.frames import is_from
from simkit._spec.reading.returns import holds_labels, named_outputs
from simkit._spec.reading.text import is_text_type, text_of


class Numbers(NamedTuple):
    """The outputs of some completed replicates. Each array has a row for each replicate."""

    replicates: Sequence[int]
    arrays: dict[str, NDArray[np.float64]]
    labels: dict[str, tuple[Label, ...]]
    """The terms of each output that came as a pandas Series."""
    categories: dict[str, tuple[str, ...]]
    """The texts of each output that came as text. Its array holds positions among them."""
    axes: Mapping[str, Axes] = MappingProxyType({})
    """The labels of each output that came as a table, which are not stored."""


class Times(NamedTuple):
    """The seconds of an estimator and its steps on some replicates."""

    replicates: NDArray[np.int64]
    seconds: NDArray[np.float64]


class Computed(NamedTuple):
    """One chunk of one series."""

    series: Series
    numbers: Numbers | None
    """None if no replicate completed."""
    incidents: Incidents
    times: Times | None = None
    """None unless it is an estimator's, in a timed study."""


def _named(result: Any, title: str, leading_axes: int) -> Any:
    """Return `named_outputs` of what a component returned, and blame it for any mistake."""
    try:
        return named_outputs(result, leading_axes)
    except StudyError as error:
        raise StudyError(f"in what {title} returned, {error}") from None


def with_names_read(results: StageValues, title: str, swept_axes: int) -> StageValues:
    """Return results with their tables and lists of results as dicts, before any is stacked."""
    if not results.replicates:
        return results
    if results.is_stacked:
        stacked = _named(results.stacked(), title, 1 + swept_axes)
        return results.restacked(stacked)
    rows = results.rows()
    if _named(rows[0], title, swept_axes) is rows[0]:
        return results
    return StageValues(results.replicates, [_named(row, title, swept_axes) for row in rows])


def holds_labelled_values(results: StageValues, title: str) -> bool:
    """Whether results hold pandas labels that they would lose if all were made one array."""
    if not results.is_stacked:
        rows = results.rows()
        outputs = dict(as_outputs(rows[0], title))
        if set(map(type, rows)) == {dict}:  # The first may lack an output that another has.
            for name in set().union(*rows) - outputs.keys():
                outputs[name] = next(row[name] for row in rows if name in row)
        return any(map(holds_labels, outputs.values()))
    values = as_outputs(results.stacked(), title).values()
    return any(isinstance(value, list) and holds_labels(value) for value in values)


def as_outputs(result: Any, title: str) -> Mapping[str, Any]:
    """Return one call's result as a dict of outputs."""
    if type(result) is dict:
        return result
    if type(result) in SCALARS and result is not None:
        return {"estimate": result}
    result = _named(result, title, 0)
    if isinstance(result, Mapping):
        return result
    if result is None or isinstance(result, tuple):
        raise StudyError(
            f"{title} returned {'None' if result is None else 'a tuple'}. It must return a number, "
            'an array, or a dict of outputs such as {"estimate": ..., "se": ...}.'
        )
    return {"estimate": result}


def to_numbers(results: StageValues, title: str, swept_axes: int = 0) -> Numbers:
    """Return the results of one or more replicates as an array for each output."""
    if results.is_stacked:
        results = with_names_read(results, title, swept_axes)
    is_one_block = results.is_stacked and not holds_labelled_values(results, title)
    by_output = as_outputs(results.stacked(), title) if is_one_block else _by_output(results, title)
    axes: dict[str, Axes] = {}
    numbers = Numbers(results.replicates, arrays={}, labels={}, categories={}, axes=axes)
    for key, values in by_output.items():
        # The client may be unable to unpickle a string of the user's class. It refuses other keys.
        name = text_of(key) if isinstance(key, str) else key
        what = f"output {name!r} of {title}"
        if isinstance(values, list):
            column = _stacked(values, results.replicates, what, swept_axes)
        else:
            column = as_column(values, what)
            if is_from(values, "pandas", "DataFrame") and not swept_axes:
                column = column._replace(labels=term_labels(values.columns, what))
            elif type(values) is not np.ndarray:
                column = column._replace(axes=_axes_in_a_block(values))
        numbers.arrays[name] = column.values
        if column.labels is not None:
            numbers.labels[name] = column.labels
        if column.categories is not None:
            numbers.categories[name] = column.categories
        if column.axes:
            axes[name] = column.axes
    return numbers


def _axes_in_a_block(values: Any) -> Axes:
    """Return the labels of a batched output, but for those of its replicates."""
    return tuple(labelled for labelled in axes_of(values) if labelled[0] != -np.ndim(values))


class _LeftOut:
    """Stands for an output that one replicate's dict does not have."""


def _by_output(results: StageValues, title: str) -> dict[str, list[Any]]:
    """Return each output's value on each replicate."""
    rows = results.rows()
    kinds = set(map(type, rows))
    if kinds <= SCALARS - {type(None)}:
        return {"estimate": rows}
    if kinds != {dict}:
        rows = [as_outputs(row, title) for row in rows]
    names = rows[0].keys()
    # Comparing each row's names with the first's would be slow. If no row lacks a name and the
    # lengths add up, then none has a spare one either.
    if sum(map(len, rows)) == len(names) * len(rows):
        with contextlib.suppress(KeyError):
            return {name: [row[name] for row in rows] for name in names}
    left_out = _LeftOut()
    all_names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, left_out) for row in rows] for name in all_names}


def _stacked(values: list[Any], replicates: Sequence[int], what: str, swept_axes: int) -> Column:
    """Return one output's values as a column, with a row for each replicate."""
    kinds = set(map(type, values))
    if kinds <= {float, np.float64}:
        return Column(np.fromiter(values, np.float64, len(values)))
    if all(kind in SCALARS or is_text_type(kind) for kind in kinds):
        return as_column(values, what)
    if kinds <= {np.ndarray, list} and not holds_labels(values[0]) and not axes_of(values[0]):
        with contextlib.suppress(ValueError):  # Their shapes may differ.
            array = np.array(values)
            if array.dtype.kind in "fiub":
                return as_column(array, what)
    given = {
        row: as_frame(value) for row, value in enumerate(values) if type(value) is not _LeftOut
    }
    columns = _one_by_one(list(given.values()), what)
    with_values = {
        replicates[row]: axes_of(value)
        for (row, value), column in zip(given.items(), columns, strict=True)
        if column.values.size
    }
    axes = same_axes(with_values, what) if with_values else ()
    if len(given) == len(values) and _are_alike(columns):
        return columns[0]._replace(values=np.array([one.values for one in columns]), axes=axes)
    parts = [
        Part(
            replicates[row], slice(row, row + 1), column._replace(values=column.values[np.newaxis])
        )
        for row, column in zip(given, columns, strict=True)
    ]
    return merged(parts, len(values), what, swept_axes=swept_axes)._replace(axes=axes)


def _are_alike(columns: list[Column]) -> bool:
    return len({(one.values.shape, one.labels, one.categories) for one in columns}) == 1


def _one_by_one(values: list[Any], what: str) -> list[Column]:
    """Return each replicate's value as a column. Labels are slow to read, and seldom change."""
    columns = []
    index = labels = None
    for value in values:
        column = as_column(value, what)
        if is_from(value, "pandas", "Series"):
            if index is None or not value.index.equals(index):
                index, labels = value.index, term_labels(value.index, what)
            column = column._replace(labels=labels)
        columns.append(column)
    return columns
