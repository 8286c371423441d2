"""Joins the chunks of one series into the arrays of a piece."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Output
from simkit._engine.replicate.returned.columns import Column, Part, Rows, merged
from simkit._engine.replicate.returned.outputs import Numbers
from simkit._engine.replicate.returned.positions import same_axes
from simkit._spec.outputs.lacking import is_lacking, lengths_without_padding

_NO_ROWS = np.empty(0, np.intp)


def join_chunks(
    chunks: list[Numbers], span: range, title: str
) -> tuple[tuple[Output, ...], tuple[NDArray[np.float64], ...]]:
    """Return the outputs of some chunks, and their arrays, with NaN where a replicate failed."""
    for name in dict.fromkeys(name for chunk in chunks for name in chunk.axes):
        tables = {chunk.replicates[0]: chunk.axes[name] for chunk in chunks if name in chunk.axes}
        same_axes(tables, f"output {name!r} of {title}")
    if whole := _end_to_end(chunks, span):
        described = [_described(name, Column(array), _NO_ROWS) for name, array in whole.items()]
        return tuple(described), tuple(whole.values())
    has_failed = np.ones(len(span), bool)
    parts: dict[str, list[Part]] = {}
    # A sweep that met trouble hands over those replicates before the others.
    for chunk in sorted(chunks, key=lambda chunk: chunk.replicates[0]):
        rows = _rows_of(chunk.replicates, span)
        has_failed[rows] = False
        for name, array in chunk.arrays.items():
            column = Column(array, chunk.labels.get(name), chunk.categories.get(name))
            parts.setdefault(name, []).append(Part(chunk.replicates[0], rows, column))
    failed_rows = np.flatnonzero(has_failed)
    outputs, arrays = [], []
    for name, of_output in parts.items():
        column = merged(of_output, len(span), f"output {name!r} of {title}")
        if failed_rows.size:
            column.values[failed_rows] = np.nan
        outputs.append(_described(name, column, failed_rows))
        arrays.append(column.values)
    return tuple(outputs), tuple(arrays)


def _end_to_end(chunks: list[Numbers], span: range) -> dict[str, NDArray[np.float64]] | None:
    """Return the joined arrays if there is nothing to align, pad or fill in, as is usual."""
    reached = span.start
    for chunk in chunks:
        is_plain = not (chunk.labels or chunk.categories)
        is_next = chunk.replicates[0] == reached
        reached += len(chunk.replicates)
        has_no_gap = chunk.replicates[-1] == reached - 1
        if not (
            is_plain and is_next and has_no_gap and chunk.arrays.keys() == chunks[0].arrays.keys()
        ):
            return None
    if not chunks or reached != span.stop:
        return None
    try:
        return {
            name: np.concatenate([chunk.arrays[name] for chunk in chunks])
            for name in chunks[0].arrays
        }
    except ValueError:  # Their shapes differ.
        return None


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
