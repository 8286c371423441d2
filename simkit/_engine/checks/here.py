"""Calls a dgp and its exact values in this process, for a check, and leaves no trace of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.arguments import Scene, Scenes
from simkit._engine.replicate.calls import Caller, RedoError
from simkit._engine.replicate.columns import Column
from simkit._engine.replicate.execute import Drawer
from simkit._engine.replicate.tracking import Habits, Tracker
from simkit._engine.shipping.loading import Modules
from simkit._spec.errors import StudyError


@contextmanager
def cell_here(plan: Plan, cell: DataCell) -> Iterator[tuple[Scene, Caller]]:
    """Yield what it takes to call a cell's functions. The block is left if its setup fails.

    This machine may lack what the setup needs, which says nothing about the study.
    """
    caller = Caller(Tracker(Habits({}, {})))
    scene = Scene(Scenes(plan.program, caller.tracker, caller.streams.rng), cell)
    with (
        plan.versions.without_a_trace(),
        Modules().installed(),
        caller.active(),
        suppress(StudyError),
    ):
        yield scene, caller


def draw(scene: Scene, caller: Caller, span: range) -> Column:
    """Return the data of the replicates in a span that could be drawn."""
    while True:
        with suppress(RedoError):
            return Drawer(scene, caller).draw(span)[0]
