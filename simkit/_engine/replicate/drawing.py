"""Draws the data of one data cell."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from simkit._engine.plan.program import Program
from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.loops.compiled_stage import CompiledStage
from simkit._engine.replicate.values import StageValues, block_of, with_the_rest
from simkit._spec import roles


class _DrawnBlock(NamedTuple):
    replicates: range
    data: StageValues
    incidents: Incidents


def _data_are_only_outputs(program: Program, dgp: str) -> bool:
    """Whether no function is given the data, as in a study without estimators."""
    if any(program.estimators):
        return False
    stages = program.stages[dgp].all_stages()
    return not any("data" in stage.names or stage.role == roles.STEP for stage in stages)


class DataSource:
    """Calls a dgp. The latest whole block that it has drawn is kept for its other rows."""

    def __init__(self, binder: Binder, cell: DataCell) -> None:
        self.cell = cell
        self.stage = binder.program.stages[cell.dgp].draw
        self.used_stream = False
        """Whether the latest call drew from its ``rng``."""
        self._program = binder.program
        self._caller = binder.caller
        self._call = binder.call(self.stage, Coordinates(cell.dgp, cell.levels))
        self._call.returns_outputs = _data_are_only_outputs(binder.program, cell.dgp)
        can_loop = self._call.is_compiled and not self.stage.batched
        self._compiled = CompiledStage(self._caller, self._call) if can_loop else None
        self._block: _DrawnBlock | None = None

    @property
    def title(self) -> str:
        return self.stage.title + self._program.describe_levels(self.cell.levels)

    def call(self, replicates: range) -> tuple[StageValues, Incidents]:
        """Call the dgp, whatever is kept. For a batched one, the replicates are a whole block."""
        completed = self._compiled.compute(replicates) if self._compiled else None
        data, incidents = with_the_rest(
            completed, replicates, partial(self._caller.run, self._call)
        )
        self.used_stream = not self._caller.streams.untouched
        if self._compiled:
            self._compiled.check_outputs(data)
        return data, incidents

    def draw(self, replicates: range) -> tuple[StageValues, Incidents]:
        """Return the data of some replicates, which for a batched dgp lie within one block."""
        if not self.stage.batched:
            return self.call(replicates)
        data, incidents = self.draw_block(replicates.start)
        return data.within(replicates), [
            (r, incident) for r, incident in incidents if r in replicates
        ]

    def draw_block(self, replicate: int) -> tuple[StageValues, Incidents]:
        """Return the data of the whole block that holds a replicate."""
        block = block_of(replicate)
        if self._block is None or self._block.replicates != block:
            self._block = _DrawnBlock(block, *self.call(block))
        return self._block.data, self._block.incidents

    def forget(self) -> None:
        """Drop the block that is kept, since an estimator may have altered it."""
        self._block = None
