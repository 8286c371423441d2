"""Calls a dgp and its exact values in this process, for a check, and leaves no trace of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.arguments import CellArguments, FixedValues
from simkit._engine.replicate.calls import Caller, RedoError
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.execute import DataStage
from simkit._engine.replicate.tracking import Tracker, TrackingHints
from simkit._engine.shipping.loading import Modules
from simkit._spec.errors import StudyError


@contextmanager
def cell_here(plan: Plan, cell: DataCell) -> Iterator[tuple[CellArguments, Caller]]:
    """Yield what it takes to call a cell's functions. The block is left if its setup fails.

    This machine may lack what the setup needs, which says nothing about the study.
    """
    caller = Caller(Tracker(TrackingHints({}, {})))
    cell_arguments = CellArguments(
        FixedValues(plan.program, caller.tracker, caller.streams.rng), cell
    )
    with (
        plan.versions.without_a_trace(),
        Modules().installed(),
        caller.active(),
        suppress(StudyError),
    ):
        yield cell_arguments, caller


def draw(cell_arguments: CellArguments, caller: Caller, span: range) -> StageValues:
    """Return the data of the replicates in a span that could be drawn."""
    while True:
        with suppress(RedoError):
            return DataStage(cell_arguments, caller).draw(span)[0]
