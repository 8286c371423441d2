"""Reads stored pieces into arrays that have a row for each cell and a column for each replicate."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Incident, Output, Piece
from simkit._engine.store.assembling.dimensions import Dimensions
from simkit._engine.store.assembling.uneven import returned_elements, settle_lacking, uneven_outputs
from simkit._engine.store.failures import FailureTally
from simkit._engine.store.rows import StoredPiece
from simkit._engine.store.times import with_times_as_an_output
from simkit._spec.outputs.lacking import LACKING
from simkit._spec.outputs.messages import MessageNumbers
from simkit._spec.reading.text import recoded
from simkit._spec.record import Status

Integers = NDArray[np.int64]


class RowLayout:
    """What goes in each row of some arrays: the study's outputs, or one exact value.

    Parameters
    ----------
    series, counts, cells
        For each row: the id of its series, which is negative if it has none; how many replicates
        are wanted; and the position of the cell that its incidents are reported in.
    by_series
        The journal's stored pieces.
    """

    def __init__(
        self,
        series: Integers,
        counts: Integers,
        cells: Integers,
        by_series: Mapping[int, list[StoredPiece]],
    ) -> None:
        self._by_series = by_series
        self.series: list[int] = series.tolist()
        self.counts: list[int] = counts.tolist()
        self.cells: list[int] = cells.tolist()
        self.first_row: dict[int, int] = {}
        """By a series' id. Its pieces are read into that row, and copied to its other rows."""
        for row, id_ in enumerate(self.series):
            if id_ >= 0:
                self.first_row.setdefault(id_, row)
        self.stored = [
            stored
            for id_, row in self.first_row.items()
            for stored in reversed(by_series.get(id_, ()))
            if stored.start < self.counts[row]
        ]
        """The pieces to read, with each series' newest first."""
        self.uneven = uneven_outputs(self.stored)
        """The outputs of which a replicate may lack some terms."""

    def part(self, rows: Iterable[int], span: range) -> RowLayout:
        """Return the layout of some rows, with only the pieces that reach into a span."""
        chosen = [(self.series[row], self.counts[row], self.cells[row]) for row in rows]
        series, counts, cells = np.array(chosen, np.int64).reshape(-1, 3).T
        by_series = {
            id_: [stored for stored in self._by_series.get(id_, ()) if stored.stop > span.start]
            for id_, count in zip(series.tolist(), counts.tolist(), strict=True)
            if count > span.start
        }
        part = RowLayout(series, np.minimum(counts, span.stop), cells, by_series)
        part.uneven = self.uneven
        return part

    def replicates_used(self, piece: Piece) -> int:
        """Return how many of a piece's replicates are wanted."""
        return min(piece.stop, self.counts[self.first_row[piece.series]]) - piece.start


class Arrays(NamedTuple):
    """What has been read for one `RowLayout`."""

    status: NDArray[np.int8]
    values: dict[str, NDArray[np.float64]]
    returned: dict[str, NDArray[np.bool_]]
    """For each output, by row and then along its own dimensions: whether the row has it at all."""
    messages: NDArray[np.int32]
    """By row and replicate, a position among the texts of the reader's `MessageNumbers`."""


def term_index(output: Output, dimensions: Dimensions) -> tuple[Any, ...]:
    """Return where an output's values lie along its dimensions, as an index."""
    if output.labels is None:
        return tuple(map(slice, output.shape))
    (dim,) = dimensions.axes[output.name].dims
    positions = {str(label): position for position, label in enumerate(dimensions.labels[dim])}
    return ([positions[str(label)] for label in output.labels],)


class ArrayReader:
    """Reads a span of replicates into arrays, and counts the incidents of all that it reads.

    `pieces_of` yields a layout's stored pieces in their order, with nothing before the span.
    """

    def __init__(
        self,
        pieces_of: Callable[[RowLayout], Iterable[Piece]],
        dimensions: Dimensions,
        span: range,
        tally: FailureTally,
        messages: MessageNumbers,
        *,
        is_timed: bool,
    ) -> None:
        self._pieces_of = pieces_of
        self._dimensions = dimensions
        self._span = span
        self._tally = tally
        self._messages = messages
        self._is_timed = is_timed

    def read(
        self,
        layout: RowLayout,
        names: Collection[str],
        *,
        count_dgp_incidents: bool = True,
        values_of: Collection[str] | None = None,
        returned: Mapping[str, NDArray[np.bool_]] | None = None,
    ) -> Arrays:
        """Return the arrays of some variables. What is not stored is pending, and NaN.

        `values_of` limits `Arrays.values` to some of them. `returned` is that of all the
        replicates, which the values of an uneven output depend on if the span has only some.
        """
        rows, length, first = len(layout.series), len(self._span), self._span.start
        shapes = {name: self._dimensions.axes[name].shape for name in names}
        values_of = names if values_of is None else values_of
        arrays = Arrays(
            status=np.full((rows, length), Status.PENDING, dtype=np.int8),
            values={n: np.full((rows, length, *shapes[n]), np.nan) for n in values_of},
            returned={n: np.zeros((rows, *shapes[n]), dtype=bool) for n in names},
            messages=np.zeros((rows, length), np.int32),
        )
        uneven = layout.uneven.intersection(values_of)
        for name in uneven:
            arrays.values[name].fill(LACKING)
        free_before = list(layout.counts)  # By row, the first replicate that has been read.
        for piece in self._pieces_of(layout):
            row = layout.first_row[piece.series]
            used = range(piece.start, min(piece.stop, layout.counts[row]))
            is_free = None
            if used.stop > free_before[row] or piece.incidents:
                # Newer pieces have been read already, and they override this one.
                status = arrays.status[row, used.start - first : used.stop - first]
                is_free = status == Status.PENDING
            free_before[row] = min(free_before[row], used.start)
            self._copy_in(piece, arrays, row, len(used), is_free)
            if is_free is not None:
                for incident, replicates in self._note_messages(piece, arrays, row, is_free):
                    if count_dgp_incidents or not incident.in_dgp:
                        self._tally.add(incident, layout.cells[row], replicates)
        for name in uneven:
            values = arrays.values[name]
            arrays.returned[name] = (
                returned_elements(values, arrays.status) if returned is None else returned[name]
            )
            settle_lacking(values, arrays.status, arrays.returned[name])
        _copy_to_other_rows(arrays, layout)
        return arrays

    def _note_messages(
        self, piece: Piece, arrays: Arrays, row: int, is_free: NDArray[np.bool_]
    ) -> list[tuple[Incident, list[int]]]:
        """Note the messages of the replicates that were copied in, and return their incidents."""
        incidents = []
        stop = piece.start + len(is_free)
        # In the order of their messages, so that it does not matter how work was split.
        for incident in sorted(piece.incidents, key=lambda incident: incident.message):
            replicates = piece.incidents[incident]
            used = [r for r in replicates if r < stop and is_free[r - piece.start]]
            if used:
                incidents.append((incident, used))
            at = np.array(used, np.intp) - self._span.start
            is_cause = arrays.status[row, at] == incident.status
            message = self._tally.shareable(incident).message
            self._messages.add(message, arrays.messages[row], at[is_cause])
        return incidents

    def _copy_in(
        self, piece: Piece, arrays: Arrays, row: int, count: int, is_free: NDArray[np.bool_] | None
    ) -> None:
        """Copy a piece's first `count` replicates, or only those for which `is_free` is true."""
        first = piece.start - self._span.start
        columns = slice(first, first + count)
        status = piece.status[:count]
        if is_free is None:
            arrays.status[row, columns] = status
        else:
            np.copyto(arrays.status[row, columns], status, where=is_free)
            if piece.incidents and not (is_free & (status <= Status.WARNED)).any():
                return  # Every replicate that is used has failed, so the row returns nothing here.
        if self._is_timed:
            piece = with_times_as_an_output(piece)
        for output, values in zip(piece.outputs, piece.values, strict=True):
            if not values.size or output.name not in arrays.returned:
                continue
            terms = term_index(output, self._dimensions)
            arrays.returned[output.name][(row, *terms)] = True
            if output.name not in arrays.values:
                continue
            if output.categories is not None:
                values = recoded(
                    values, output.categories, self._dimensions.categories[output.name]
                )
            target = arrays.values[output.name][row, columns]
            if is_free is None or is_free.all():  # A slice is much faster than a mask.
                target[:, *terms] = values[:count]
            else:
                free = target[is_free]
                free[:, *terms] = values[:count][is_free]
                target[is_free] = free


def _copy_to_other_rows(arrays: Arrays, layout: RowLayout) -> None:
    """Copy the first row of each series to its other rows."""
    every_array: list[NDArray[Any]] = [
        arrays.status,
        *arrays.values.values(),
        *arrays.returned.values(),
    ]
    if arrays.messages.any():
        every_array.append(arrays.messages)
    for row, id_ in enumerate(layout.series):
        source = layout.first_row.get(id_, row)
        if source != row:
            for array in every_array:
                array[row] = array[source]
