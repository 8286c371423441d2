"""All the arrays of a run: its outputs, joined with the exact values that vary by replicate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Piece
from simkit._engine.store.assembling.arrays import ArrayReader, Arrays, Integers, RowLayout
from simkit._engine.store.assembling.dimensions import Dimensions
from simkit._engine.store.failures import FailureTally
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import NO_ENTRY, Manifest
from simkit._engine.store.times import TimeTally
from simkit._spec.outputs.messages import MessageNumbers, Messages
from simkit._spec.record import Status, bytes_per_replicate


class ExactRows(NamedTuple):
    """An exact value that varies by replicate, in some of its slots at least."""

    layout: RowLayout
    """It has a row for each slot."""
    slot_of_cell: Integers
    fixed: NDArray[np.float64]
    """By slot, its value where it does not vary."""


class Layouts(NamedTuple):
    """What goes where in the arrays of a run."""

    manifest: Manifest
    outputs: RowLayout
    exact: dict[str, ExactRows]
    dimensions: Dimensions
    length: int
    """The most replicates that any cell has."""
    is_timed: bool

    @property
    def output_names(self) -> list[str]:
        """The outputs, in the order of the Dataset."""
        return [name for name in self.dimensions.axes if name not in self.manifest["exact"]]

    def sizes(self, name: str | None = None) -> dict[str, int]:
        """Return the size of each dimension of a variable, or by default of ``status``."""
        coords = self.manifest["cell_coords"]
        cell_dims = self.manifest["exact"][name]["dims"] if name in self.exact else coords
        return {dim: len(coords[dim]) for dim in cell_dims} | {"replicate": self.length}

    @property
    def bytes_per_replicate(self) -> int:
        """What all the variables take on one replicate of one cell."""
        shapes = [self.dimensions.axes[name].shape for name in (*self.output_names, *self.exact)]
        return bytes_per_replicate(sum(map(math.prod, shapes)))

    @property
    def size_in_bytes(self) -> int:
        """About what all the arrays would take in memory."""
        return len(self.outputs.series) * self.length * self.bytes_per_replicate


class Contents(NamedTuple):
    """What has been read of a run. The arrays along replicates may be lazy."""

    status: Any
    values: dict[str, Any]
    """The outputs, and the exact values that vary by replicate, in their shapes in the Dataset."""
    returned: dict[str, NDArray[np.bool_]]
    """That of `Arrays`, for the outputs."""
    messages: Messages


def read_into_memory(
    journal: Journal, layouts: Layouts, tally: FailureTally, times: TimeTally
) -> Contents:
    """Read all the replicates, and add up their incidents and their time."""
    messages = MessageNumbers()
    span = range(layouts.length)
    reader = ArrayReader(
        lambda layout: timed_pieces(journal, layout, times),
        layouts.dimensions,
        span,
        tally,
        messages,
        is_timed=layouts.is_timed,
    )
    outputs = reader.read(layouts.outputs, layouts.output_names)
    values = dict(outputs.values)
    for name, exact in layouts.exact.items():
        # Its series repeats the incidents of its dgp, which the estimators' series have too.
        varying = reader.read(exact.layout, [name], count_dgp_incidents=False)
        fill_fixed_slots(varying, exact.layout, exact.fixed)
        share_failures(varying, exact.slot_of_cell, outputs)
        values[name] = varying.values[name]
    mark_absent(outputs, layouts.outputs, span)
    shape = tuple(layouts.sizes().values())
    return Contents(
        outputs.status.reshape(shape),
        {n: a.reshape(*layouts.sizes(n).values(), *a.shape[2:]) for n, a in values.items()},
        outputs.returned,
        Messages(messages.texts, outputs.messages.reshape(shape)),
    )


def timed_pieces(journal: Journal, layout: RowLayout, times: TimeTally) -> Iterator[Piece]:
    """Yield the whole pieces of a layout, and add up their time on the way."""
    for piece in journal.read(layout.stored):
        times.add(piece, layout.replicates_used(piece))
        yield piece


def fill_fixed_slots(exact: Arrays, layout: RowLayout, fixed: NDArray[np.float64]) -> None:
    """Complete the rows of an exact value in which it is the same on every replicate."""
    is_fixed = np.array(layout.series) == NO_ENTRY
    exact.status[is_fixed] = Status.OK
    for values in exact.values.values():
        values[is_fixed] = fixed[is_fixed, np.newaxis]


def share_failures(exact: Arrays, slots: Integers, outputs: Arrays) -> None:
    """Give outputs the worse of two statuses, since they are no use without their exact value.

    `slots` has the row of `exact` that goes with each row of `outputs`.
    """
    status = exact.status[slots]
    if exact.messages.any():
        np.copyto(outputs.messages, exact.messages[slots], where=status > outputs.status)
    is_pending = (status == Status.PENDING) | (outputs.status == Status.PENDING)
    np.maximum(outputs.status, status, out=outputs.status)
    outputs.status[is_pending] = Status.PENDING
    is_lacking = (status == Status.PENDING) | (status > Status.WARNED)
    for values in outputs.values.values():
        values[is_lacking] = np.nan


def mark_absent(outputs: Arrays, layout: RowLayout, span: range) -> None:
    """Mark the replicates of a span that are beyond their cell's count."""
    for row, count in enumerate(layout.counts):
        if count < span.stop:
            outputs.status[row, max(0, count - span.start) :] = Status.ABSENT
