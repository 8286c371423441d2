"""Turns what components return into arrays of numbers, and gathers those into pieces."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.isolation.copying import SCALARS, is_pandas
from simkit._engine.plan.work import Incident, Output, Piece, Series
from simkit._engine.replicate.columns import StageValues, as_frame
from simkit._spec.errors import StudyError
from simkit._spec.grid import Label, key_of, labels_of, levels_in
from simkit._spec.reading.returns import holds_labels, named_outputs

Incidents = list[tuple[int, Incident]]


class Table(NamedTuple):
    """Numeric outputs of completed replicates, one to a row."""

    replicates: Sequence[int]
    arrays: dict[str, NDArray[np.float64]]
    labels: dict[str, tuple[Label, ...]]


Measured = tuple[Series, Table | None, Incidents]
"""A series' completed replicates within a chunk, if any, and its notes."""


def read_names(result: Any, title: str, axes: int) -> Any:
    """Return `named_outputs` of what a component returned, and blame it for any mistake."""
    try:
        return named_outputs(result, axes)
    except StudyError as error:
        raise StudyError(f"in what {title} returned, {error}") from None


def with_names_read(results: StageValues, title: str, swept: int) -> StageValues:
    """Return results with their tables and lists of results as dicts, before any is stacked."""
    if not results.replicates:
        return results
    if results.is_stacked:
        return StageValues(
            results.replicates, stacked=read_names(results.stacked(), title, 1 + swept)
        )
    rows = results.rows()
    if read_names(rows[0], title, swept) is rows[0]:
        return results
    return StageValues(results.replicates, [read_names(row, title, swept) for row in rows])


def needs_rows(results: StageValues, title: str) -> bool:
    """Whether results hold labels that they would lose if all were made one array."""
    if not results.is_stacked:
        return any(map(holds_labels, as_outputs(results.rows()[0], title).values()))
    values = as_outputs(results.stacked(), title).values()
    return any(isinstance(value, list) and holds_labels(value) for value in values)


def as_outputs(result: Any, title: str) -> Mapping[str, Any]:
    """Return one call's result as a dict of outputs."""
    if type(result) is dict:
        return result
    if type(result) in SCALARS and result is not None:
        return {"estimate": result}
    result = read_names(result, title, 0)
    if isinstance(result, Mapping):
        return result
    if result is None or isinstance(result, tuple):
        raise StudyError(
            f"{title} returned {'None' if result is None else 'a tuple'}. It must return a number, "
            'an array, or a dict of outputs such as {"estimate": ..., "se": ...}.'
        )
    return {"estimate": result}


def term_labels(index: Iterable[Any], what: str) -> tuple[Label, ...]:
    """Return a pandas index as coordinates."""
    labels = labels_of([key_of(x) if np.isscalar(x) else str(x) for x in levels_in(index)])
    if len(set(labels)) < len(labels):
        raise StudyError(f"{what} repeats a label: {list(labels)}.")
    return labels


def as_numbers(values: Any, what: str) -> NDArray[np.float64]:
    """Return a float array. numpy alone would read None as NaN, and "1" as 1."""
    try:
        masked = isinstance(values, np.ma.MaskedArray)
        array = np.asarray(values.astype(float).filled(np.nan) if masked else values)
    except ValueError:
        raise StudyError(f"{what} must be an array, but its rows differ in length.") from None
    if array.dtype.kind not in "fiub":
        numeric = (float, int, np.floating, np.integer, np.bool_)
        wrong = [value for value in array.ravel().tolist() if not isinstance(value, numeric)]
        if wrong:
            odd = next((value for value in wrong if not isinstance(value, str)), wrong[0])
            raise StudyError(
                f"{what} must hold real numbers, not {type(odd).__name__} ({odd!r:.60}). "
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


def _differs(what: str, one: tuple[int, object], other: tuple[int, object]) -> StudyError:
    return StudyError(
        f"{what} {one[1]} on replicate {one[0]}, but {other[1]} on replicate {other[0]}. "
        "Stored outputs must have the same names and shapes on every replicate."
    )


def _stack(
    values: list[Any], replicates: Sequence[int], what: str
) -> tuple[NDArray[np.float64], tuple[Label, ...] | None]:
    kinds = set(map(type, values))
    if kinds <= {float, np.float64}:
        return np.fromiter(values, np.float64, len(values)), None
    labels = None
    if not kinds <= SCALARS | {np.ndarray}:
        values = [as_frame(value) for value in values]
        if is_pandas(values[0], "Series"):
            terms = values[0].index
            labels = term_labels(terms, what)
            for row, value in enumerate(values):
                found = value.index if is_pandas(value, "Series") else terms[:0]
                if not found.equals(terms):
                    if len(found) != len(terms) or set(found) != set(terms):
                        first = replicates[0], list(terms)
                        raise _differs(f"{what} has labels", first, (replicates[row], list(found)))
                    values[row] = value.loc[terms]
        elif is_pandas(values[0], "DataFrame"):
            order = [[list(axis) for axis in getattr(value, "axes", ())] for value in values]
            for replicate, found in zip(replicates, order, strict=True):
                if found != order[0]:
                    raise _differs(
                        f"{what} has labels", (replicates[0], order[0]), (replicate, found)
                    )
        values = [as_numbers(value, what) for value in values]
    try:
        array = np.array(values)
    except ValueError:
        shapes = {np.shape(value): r for r, value in zip(replicates, values, strict=True)}
        (shape, replicate), (other_shape, other) = list(shapes.items())[:2]
        raise _differs(f"{what} has shape", (replicate, shape), (other, other_shape)) from None
    return as_numbers(array, what), labels


def tabulate(column: StageValues, title: str, swept: int = 0) -> Table:
    """Return a non-empty column of results as numbers. They have `swept` leading axes."""
    table = Table(column.replicates, {}, {})
    if column.is_stacked:
        column = with_names_read(column, title, swept)
    if column.is_stacked and not needs_rows(column, title):
        for name, value in as_outputs(column.stacked(), title).items():
            what = f"output {name!r} of {title}"
            table.arrays[name] = as_numbers(value, what)
            if is_pandas(value, "DataFrame") and not swept:
                table.labels[name] = term_labels(value.columns, what)
        return table
    rows = column.rows()
    kinds = set(map(type, rows))
    if kinds <= SCALARS - {type(None)}:
        by_name = {"estimate": rows}
    else:
        if kinds != {dict}:
            rows = [as_outputs(row, title) for row in rows]
        names = rows[0].keys()
        try:
            by_name = {name: [row[name] for row in rows] for name in names}
        except KeyError:
            by_name = {}
        if sum(map(len, rows)) != len(by_name) * len(rows):
            odd = next(i for i, row in enumerate(rows) if row.keys() != names)
            first = column.replicates[0], list(names)
            raise _differs(f"{title} returned", first, (column.replicates[odd], list(rows[odd])))
    for name, values in by_name.items():
        what = f"output {name!r} of {title}"
        table.arrays[name], labels = _stack(values, column.replicates, what)
        if labels is not None:
            table.labels[name] = labels
    return table


def check_alike(
    title: str, one: tuple[int, Sequence[Output]], other: tuple[int, Sequence[Output]]
) -> None:
    """Refuse two replicates of a series unless they return the same outputs, in any order."""
    if one[1] == other[1]:
        return
    first, second = (
        {o.name: o.shape if o.labels is None else sorted(o.labels) for o in outputs}
        for outputs in (one[1], other[1])
    )
    if first.keys() != second.keys():
        raise _differs(f"{title} returned", (one[0], list(first)), (other[0], list(second)))
    for name in first:
        if first[name] != second[name]:
            what = f"output {name!r} of {title} has shape or labels"
            raise _differs(what, (one[0], first[name]), (other[0], second[name]))


def _outputs(table: Table) -> tuple[Output, ...]:
    return tuple(Output(n, a.shape[1:], table.labels.get(n)) for n, a in table.arrays.items())


def gather(
    series: int,
    title: str,
    span: range,
    tables: list[Table],
    incidents: Incidents,
    seconds: float,
    tag: str,
) -> Piece:
    """Lay a series' tables and notes out over a range of replicates."""
    status = np.zeros(len(span), dtype=np.int8)
    noted: dict[Incident, list[int]] = {}
    for replicate, incident in dict.fromkeys(incidents):
        if replicate in span:
            status[replicate - span.start] = max(status[replicate - span.start], incident.status)
            noted.setdefault(incident, []).append(replicate)
    outputs = _outputs(tables[0]) if tables else ()
    values = tuple(np.full((len(span), *output.shape), np.nan) for output in outputs)
    for table in tables:
        check_alike(
            title, (tables[0].replicates[0], outputs), (table.replicates[0], _outputs(table))
        )
        first, last = table.replicates[0] - span.start, table.replicates[-1] - span.start
        rows: Any = slice(first, last + 1)
        if last + 1 - first != len(table.replicates):
            rows = np.subtract(table.replicates, span.start)
        for (name, _, labels), target in zip(outputs, values, strict=True):
            array = table.arrays[name]
            if labels is not None and labels != table.labels[name]:
                array = array[..., [table.labels[name].index(label) for label in labels]]
            target[rows] = array
    return Piece(series, span.start, status, outputs, values, noted, seconds, tag)
