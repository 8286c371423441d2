"""Refuses a truth or known value that depends on what its dgp leaves behind when it runs."""

from __future__ import annotations

import pickle
import time
from contextlib import suppress

from simkit._engine.checks.here import draw, program_here
from simkit._engine.plan.cells import Cell
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.stages import Stage
from simkit._engine.replicate.arguments import Coordinates
from simkit._engine.shipping.hints import keepers_of
from simkit._engine.store.inventory import Inventory
from simkit._spec.errors import StudyError

_SECONDS = 2.0


def check_truths(plan: Plan, inventory: Inventory) -> None:
    """Compute such values before and after a draw, in as many cells as time allows.

    They are computed once, where no dgp has run, so a variable that the dgp sets would be unset.
    """
    keepers, exposed = keepers_of(plan.program, plan.versions), {}
    for label, stages in plan.program.stages.items():
        writers = {stage.title for stage in stages.draw.lineage}
        exposed[label] = [
            stage
            for stage in stages.exact.values()
            if stage.component and not stage.per_replicate and keepers[stage.title] & writers
        ]
    if not any(exposed.values()):
        return
    deadline = time.monotonic() + _SECONDS
    cells = {plan.data_cell_of_cell[cell.position]: cell for cell in plan.cells}
    for cell in reversed(cells.values()):
        blocks = inventory.blocks[plan.series_of_cell[cell.position]]
        # A replicate that has finished on a worker will not crash or hang this process.
        safe = [block.start for block in blocks if block.completed == block.stop - block.start]
        if exposed[cell.dgp] and safe and time.monotonic() < deadline:
            _check_cell(plan, cell, exposed[cell.dgp], safe[0])


def _check_cell(plan: Plan, cell: Cell, stages: list[Stage], replicate: int) -> None:
    data_cell = plan.data_cells[plan.data_cell_of_cell[cell.position]]
    at = Coordinates(cell.dgp, cell.levels, cell.estimator)
    changed = []
    with (
        program_here(plan) as binder,
        suppress(pickle.PicklingError, TypeError, AttributeError),  # A score's may be any object.
    ):

        def values() -> list[bytes]:
            return [pickle.dumps(binder.fixed(stage, at)) for stage in stages]

        before = values()
        draw(binder, data_cell, range(replicate, replicate + 1))
        changed = [s for s, old, new in zip(stages, before, values(), strict=True) if old != new]
    if changed:
        raise StudyError(
            f"{changed[0].title} has another value once the dgp has run, "
            "as when it reads a module's variable that the dgp sets. It is computed apart from the "
            "dgp, so compute it from the factors that it names, or set the variable in it too."
        )
