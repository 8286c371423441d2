"""The arrays of a large run, which read each chunk from the journal when it is asked for.

A journal's rows never change, so they give the same values however the study goes on. If a row
has gone, reading it is an error.
"""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simkit._engine.plan.work import Piece
from simkit._engine.store.assembling.arrays import ArrayReader, Arrays, Integers, RowLayout
from simkit._engine.store.assembling.contents import (
    Contents,
    Layouts,
    fill_fixed_slots,
    mark_absent,
    share_failures,
    timed_pieces,
)
from simkit._engine.store.failures import FailureTally
from simkit._engine.store.journal import Journal, open_journal
from simkit._engine.store.times import TimeTally
from simkit._spec.lazy import (
    Box,
    boxes_of,
    chunk_lengths,
    chunks_of,
    lazy_array,
    replicates_are_gone,
    shape_of,
)
from simkit._spec.outputs.messages import MessageNumbers, Messages


def read_lazily(
    journal: Journal, layouts: Layouts, tally: FailureTally, times: TimeTally
) -> Contents:
    """Check all the replicates and add up their incidents and their time, but keep none."""
    journal.commit()  # The chunks are read through connections of their own.
    for layout in (layouts.outputs, *(exact.layout for exact in layouts.exact.values())):
        for _ in timed_pieces(journal, layout, times):
            pass  # Only a whole piece can be compared with its checksum.
    lengths = chunk_lengths(layouts.sizes(), layouts.bytes_per_replicate)
    chunks = _Chunks(journal, layouts, tally)
    chunks.survey(boxes_of(chunks_of(layouts.sizes(), lengths)), tally)

    def lazy(read: Callable[[Box], NDArray[Any]], dtype: DTypeLike, name: str | None = None) -> Any:
        own = [(size,) for size in layouts.dimensions.axes[name].shape] if name else []
        return lazy_array(read, (*chunks_of(layouts.sizes(name), lengths), *own), dtype)

    return Contents(
        lazy(chunks.status, np.int8),
        {
            name: lazy(functools.partial(chunks.values, name), np.float64, name)
            for name in chunks.returned
        },
        {name: chunks.returned[name] for name in layouts.output_names},
        Messages(chunks.messages.texts, lazy(chunks.message_numbers, np.int32)),
    )


class _Chunks:
    """Reads any part of a run's arrays, once `survey` has seen all of them."""

    def __init__(self, journal: Journal, layouts: Layouts, tally: FailureTally) -> None:
        self._path = journal.path.absolute()
        self._layouts = layouts
        self._empty_tally = copy.deepcopy(tally)
        self.messages = MessageNumbers()
        self.returned = {
            name: np.zeros((len(self._layout_of(name).series), *axes.shape), bool)
            for name in (*layouts.output_names, *layouts.exact)
            for axes in [layouts.dimensions.axes[name]]
        }

    def _layout_of(self, name: str) -> RowLayout:
        exact = self._layouts.exact.get(name)
        return exact.layout if exact else self._layouts.outputs

    @contextmanager
    def _reader(
        self, span: range, names: Collection[str], tally: FailureTally | None = None
    ) -> Iterator[ArrayReader]:
        """Yield a reader that has the values of `names`, and incidents if it has a `tally`."""
        if not self._path.exists():
            raise replicates_are_gone(self._path)
        with open_journal(self._path.parent) as journal:

            def pieces_of(layout: RowLayout) -> Iterator[Piece]:
                return journal.read_parts(
                    layout.stored, span, names, with_incidents=tally is not None
                )

            yield ArrayReader(
                pieces_of,
                self._layouts.dimensions,
                span,
                tally or self._empty_tally,
                self.messages,
                is_timed=self._layouts.is_timed,
            )

    def _locate(self, box: Box, name: str | None = None) -> tuple[Integers, range]:
        """Return the rows and the replicates that lie in a box of a variable, or of ``status``."""
        *cell_shape, _ = self._layouts.sizes(name).values()
        rows = np.zeros(1, np.int64)
        for size, along in zip(cell_shape, box, strict=False):
            rows = np.add.outer(rows * size, np.arange(along.start, along.stop)).ravel()
        replicates = box[len(cell_shape)]
        return rows, range(replicates.start, replicates.stop)

    def survey(self, boxes: Iterable[Box], tally: FailureTally) -> None:
        """Count the incidents, and note the messages and the elements that each row returns."""
        for box in boxes:
            self._survey_first_rows(box, tally)
            tally.settle()
        for name, returned in self.returned.items():
            layout = self._layout_of(name)
            sources = [layout.first_row.get(id_, row) for row, id_ in enumerate(layout.series)]
            returned[:] = returned[sources]

    def _survey_first_rows(self, box: Box, tally: FailureTally) -> None:
        """Survey the series whose incidents are reported in the cells of a box."""
        layouts = self._layouts
        cells, span = self._locate(box)
        tables = [(layouts.outputs, cells, layouts.output_names)]
        for name, exact in layouts.exact.items():
            slots = np.unique(exact.slot_of_cell[cells])
            is_reported_here = np.isin([exact.layout.cells[slot] for slot in slots], cells)
            tables.append((exact.layout, slots[is_reported_here], [name]))
        for layout, rows, names in tables:
            firsts = [r for r in rows.tolist() if layout.first_row.get(layout.series[r]) == r]
            if not firsts:
                continue
            uneven = layout.uneven.intersection(names)
            with self._reader(span, uneven, tally) as reader:
                arrays = reader.read(
                    layout.part(firsts, span),
                    names,
                    count_dgp_incidents=layout is layouts.outputs,
                    values_of=uneven,
                )
            for name in names:
                self.returned[name][firsts] |= arrays.returned[name]

    def status(self, box: Box) -> NDArray[np.int8]:
        """Return a part of ``status``."""
        return self._outputs(*self._locate(box), []).status.reshape(shape_of(box))

    def message_numbers(self, box: Box) -> NDArray[np.int32]:
        """Return a part of `Messages.numbers`."""
        arrays = self._outputs(*self._locate(box), [], copy.deepcopy(self._empty_tally))
        return arrays.messages.reshape(shape_of(box))

    def values(self, name: str, box: Box) -> NDArray[np.float64]:
        """Return a part of an output or of an exact value."""
        rows, span = self._locate(box, name)
        if name in self._layouts.exact:
            with self._reader(span, [name]) as reader:
                arrays = self._exact(reader, name, rows, span, [name])
        else:
            arrays = self._outputs(rows, span, [name])
        own = box[len(self._layouts.sizes(name)) :]
        return arrays.values[name][:, :, *own].reshape(shape_of(box))

    def _outputs(
        self, cells: Integers, span: range, names: list[str], tally: FailureTally | None = None
    ) -> Arrays:
        layout = self._layouts.outputs.part(cells.tolist(), span)
        with self._reader(span, names, tally) as reader:
            returned = {name: self.returned[name][cells] for name in names}
            outputs = reader.read(layout, names, returned=returned)
            for name, exact in self._layouts.exact.items():
                slots, row_of_cell = np.unique(exact.slot_of_cell[cells], return_inverse=True)
                share_failures(self._exact(reader, name, slots, span, []), row_of_cell, outputs)
        mark_absent(outputs, layout, span)
        return outputs

    def _exact(
        self, reader: ArrayReader, name: str, slots: Integers, span: range, names: list[str]
    ) -> Arrays:
        """Return some slots of an exact value. If `names` is empty, it has only their status."""
        exact = self._layouts.exact[name]
        layout = exact.layout.part(slots.tolist(), span)
        arrays = reader.read(layout, names, returned={name: self.returned[name][slots]})
        fill_fixed_slots(arrays, layout, exact.fixed[slots])
        return arrays
