"""Calls a dgp and its exact values in this process, for a check, and leaves no trace of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.arguments import Binder
from simkit._engine.replicate.calls import Caller, RedoError
from simkit._engine.replicate.drawing import DataSource
from simkit._engine.replicate.values import StageValues
from simkit._engine.shipping.loading import Modules
from simkit._spec.errors import StudyError


@contextmanager
def program_here(plan: Plan) -> Iterator[Binder]:
    """Yield what it takes to call the program's stages. The context is left if a setup fails.

    This machine may lack what the setup needs, which says nothing about the study.
    """
    caller = Caller()
    with (
        plan.versions.state.without_a_trace(),
        Modules().installed(),
        caller.active(),
        suppress(StudyError),
    ):
        yield Binder(plan.program, caller)


def draw(binder: Binder, cell: DataCell, span: range) -> StageValues:
    """Return the data of the replicates in a span that could be drawn."""
    while True:
        with suppress(RedoError):
            data, _ = DataSource(binder, cell).draw(span)
            return data
