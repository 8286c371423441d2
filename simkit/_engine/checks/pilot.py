"""Tries a study on a few replicates, and stores nothing."""

from __future__ import annotations

import statistics
import time
from typing import NamedTuple

import numpy as np

from simkit._engine.checks.probes import choose, run_probes
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Piece, Work
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import Pool
from simkit._engine.progress import Progress
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import describe_run
from simkit._engine.store.shapes import Shapes

_CELLS_TIMED, _SECONDS_A_CELL, _SECONDS = 40, 0.05, 20.0


class Pilot(NamedTuple):
    """What a trial found."""

    seconds: list[float]
    """For one replicate of each series."""
    numbers: int
    """Stored for one replicate of a cell."""
    failures: list[str]


def pilot(plan: Plan, pool: Pool) -> Pilot:
    """Run the probes, which raise for a broken promise, then time a spread of data cells."""
    dispatcher = Dispatcher(plan, pool, Progress(plan.study.name, enabled=False))
    numbers = range(len(plan.wanted))
    probed = run_probes(plan, dispatcher, choose(plan, ((number, 0) for number in numbers)))
    shapes = Shapes(describe_run(plan, list(numbers), None))
    pieces: dict[int, Piece] = {piece.series: piece for some in probed for piece in some}
    deadline = time.monotonic() + _SECONDS
    for data in np.unique(np.linspace(0, len(plan.data_cells) - 1, _CELLS_TIMED).astype(int)):
        series = tuple(wanted.series for wanted in plan.wanted if wanted.data_cell == data)
        count = 1
        while time.monotonic() < deadline:
            work = Work(plan.data_cells[data], series, 0, count)
            timed = [piece for some in dispatcher.run([work]) for piece in some]
            pieces |= {piece.series: piece for piece in timed}
            if count >= 1000 or sum(piece.seconds for piece in timed) > _SECONDS_A_CELL:
                break
            count *= 6
    failures: dict[str, str] = {}
    by_component: dict[object, list[float]] = {}
    for number, piece in pieces.items():
        known = plan.wanted[number].series.known is not None
        if piece.outputs:
            shapes.add(
                number, piece.outputs, piece.start, plan.title_with_levels(number), exact=known
            )
        for incident, replicates in piece.incidents.items():
            where = f"{plan.title_with_levels(number)}, replicate {replicates[0]}"
            failures.setdefault(
                incident.message, f"{incident.status.name.lower()} in {where}: {incident.message}"
            )
        by_component.setdefault(plan.producer(number), []).append(piece.seconds / len(piece.status))
    shapes.resolve()
    typical = {component: statistics.fmean(times) for component, times in by_component.items()}
    seconds = [
        pieces[n].seconds / len(pieces[n].status) if n in pieces else typical[plan.producer(n)]
        for n in numbers
    ]
    return Pilot(seconds, shapes.numbers(), list(failures.values())[:10])


def stored_counts(plan: Plan, journal: Journal) -> list[int]:
    """Return about how many replicates the journal has of each series, at today's version."""
    blocks = Inventory(plan, journal, journal.ids_of(plan.keys_and_versions())).blocks
    return [sum(block.stop - block.start for block in own) for own in blocks]
