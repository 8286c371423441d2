"""Joins the chunks of one series into the arrays of a piece."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Output
from simkit._engine.replicate.returned.columns import Column, Part, Rows, merged
from simkit._engine.replicate.returned.outputs import Numbers
from simkit._spec.outputs.lacking import is_lacking, lengths_without_padding

_NO_ROWS = np.empty(0, np.intp)


def join_chunks(
    chunks: list[Numbers], span: range, title: str
) -> tuple[tuple[Output, ...], tuple[NDArray[np.float64], ...]]:
    """Return the outputs of some chunks, and their arrays, with NaN where a replicate failed."""
    parts: dict[str, list[Part]] = {}
    completed = 0
    # A sweep that met trouble hands over those replicates before the others.
    for chunk in sorted(chunks, key=lambda chunk: chunk.replicates[0]):
        rows = _rows_of(chunk.replicates, span)
        completed += len(chunk.replicates)
        for name, array in chunk.arrays.items():
            column = Column(array, chunk.labels.get(name), chunk.categories.get(name))
            parts.setdefault(name, []).append(Part(chunk.replicates[0], rows, column))
    failed_rows = _NO_ROWS if completed == len(span) else _rows_without(chunks, span)
    outputs, arrays = [], []
    for name, of_output in parts.items():
        column = merged(of_output, len(span), f"output {name!r} of {title}")
        if failed_rows.size:
            column.values[failed_rows] = np.nan
        outputs.append(_described(name, column, failed_rows))
        arrays.append(column.values)
    return tuple(outputs), tuple(arrays)


def _rows_without(chunks: list[Numbers], span: range) -> NDArray[np.intp]:
    """Return the rows of a span that none of some chunks has."""
    is_without = np.ones(len(span), bool)
    for chunk in chunks:
        is_without[_rows_of(chunk.replicates, span)] = False
    return np.flatnonzero(is_without)


def _rows_of(replicates: Sequence[int], span: range) -> Rows:
    """Return where some replicates lie in a span. Without gaps that is a slice, for speed."""
    first, last = replicates[0] - span.start, replicates[-1] - span.start
    if last - first + 1 == len(replicates):
        return slice(first, last + 1)
    return np.array([replicate - span.start for replicate in replicates])


def _described(name: str, column: Column, failed_rows: NDArray[np.intp]) -> Output:
    """Return what the journal lists of an output, so that it need not read the values to know."""
    values = column.values
    shape = values.shape[1:]
    if not np.count_nonzero(is_lacking(values)):
        return Output(name, shape, column.labels, column.categories)
    shortest = shape
    if column.labels is None and shape:
        lengths = lengths_without_padding(np.delete(values, failed_rows, axis=0))
        # A replicate with no values at all lacks the output, and has no length to compare.
        with_values = lengths[lengths.all(axis=1)]
        shortest = tuple(np.vstack([with_values, shape]).min(axis=0).tolist())
    return Output(name, shape, column.labels, column.categories, shortest)
