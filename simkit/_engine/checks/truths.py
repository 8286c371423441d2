"""Refuses a truth or known value that depends on what its dgp leaves behind when it runs."""

from __future__ import annotations

import pickle
import time
from contextlib import suppress

from simkit._engine.checks.here import cell_here, draw
from simkit._engine.plan.plan import Cell, Plan
from simkit._engine.plan.program import Component
from simkit._engine.shipping.hints import keepers_of
from simkit._engine.store.inventory import Inventory
from simkit._spec.errors import StudyError

_SECONDS = 2.0


def check_truths(plan: Plan, inventory: Inventory) -> None:
    """Compute such values before and after a draw, in as many cells as time allows.

    They are computed once, where no dgp has run, so a variable that the dgp sets would be unset.
    """
    keepers, exposed = keepers_of(plan.program, plan.versions), {}
    for label, source in plan.program.sources.items():
        writers = {component.title for component in (source.draw, source.setup) if component}
        exposed[label] = [
            name
            for name, value in source.exact.items()
            if isinstance(value, Component)
            and not source.varies(name)
            and keepers[value.title] & writers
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


def _check_cell(plan: Plan, cell: Cell, names: list[str], replicate: int) -> None:
    changed = []
    with (
        cell_here(plan, plan.data_cells[plan.data_cell_of_cell[cell.position]]) as (
            cell_arguments,
            caller,
        ),
        suppress(pickle.PicklingError, TypeError, AttributeError),  # A score's may be any object.
    ):

        def values() -> list[bytes]:
            return [
                pickle.dumps(cell_arguments.fixed(name, cell.levels, cell.estimator))
                for name in names
            ]

        before = values()
        draw(cell_arguments, caller, range(replicate, replicate + 1))
        changed = [n for n, one, other in zip(names, before, values(), strict=True) if one != other]
    if changed:
        raise StudyError(
            f"{cell_arguments.source.title_of(changed[0])} has another value once the dgp has run, "
            "as when it reads a module's variable that the dgp sets. It is computed apart from the "
            "dgp, so compute it from the factors that it names, or set the variable in it too."
        )
