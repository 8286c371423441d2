"""Computes each step once for a chunk, and keeps its values until its last user has had them."""

from __future__ import annotations

from collections.abc import Iterable
from time import perf_counter
from typing import NamedTuple

from simkit._engine.plan.cells import Levels, restricted
from simkit._engine.plan.stages import Stage
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.bound_stage import BoundStage, Supplied
from simkit._engine.replicate.values import StageValues
from simkit._engine.tracking.reads import Read


class StepAt(NamedTuple):
    """A step at one level of each factor that it depends on."""

    stage: Stage
    levels: Levels


def _at(step: Stage, levels: Levels) -> StepAt:
    return StepAt(step, restricted(levels, step.factors))


class _Held(NamedTuple):
    supplied: Supplied
    reads: set[Read]
    bytes_per_replicate: int


class SharedSteps:
    """The steps that some series of one data cell need. `begin` gives it each chunk's data."""

    def __init__(self, binder: Binder, dgp: str) -> None:
        self._binder = binder
        self._dgp = dgp
        self._bound: dict[StepAt, BoundStage] = {}
        self._on_whole_blocks: set[StepAt] = set()
        self._held: dict[StepAt, _Held] = {}
        self._untaken_seconds: dict[StepAt, float] = {}
        self._data = StageValues(replicates=[], rows=[])
        self._wanted = range(0)
        self._kept: set[StepAt] = set()
        """The steps that the next chunk will need as they are."""
        self.most_bytes_per_replicate = 0
        """The size of the values that were held at once, at its largest in this chunk."""

    def register(self, last: Stage, levels: Levels) -> list[StepAt]:
        """Prepare the steps that the last stage of a series needs, directly or not."""
        needed = [_at(step, levels) for step in last.steps]
        for step in needed:
            if step not in self._bound:
                at = Coordinates(self._dgp, step.levels)
                self._bound[step] = BoundStage(self._binder, step.stage, at)
            # A block must have the same rows however few of them are wanted.
            if last.runs_on_blocks or step.stage.batched:
                self._on_whole_blocks.update(_at(each, levels) for each in step.stage.steps)
        return needed

    @property
    def are_all_on_whole_blocks(self) -> bool:
        """Whether every step runs on whole blocks, so that a smaller chunk would hold no less."""
        return len(self._on_whole_blocks) == len(self._bound)

    def begin(self, data: StageValues, wanted: range, *, block_goes_on: bool = False) -> None:
        """Turn to a chunk. Its `data` are those of the whole block if any user needs that.

        If the `block_goes_on` in the next chunk, the steps that run on all of it are kept for that.
        """
        self._held = {step: held for step, held in self._held.items() if step in self._kept}
        self._data = data
        self._wanted = wanted
        self._kept = self._on_whole_blocks if block_goes_on else set()
        self.most_bytes_per_replicate = 0

    def forget(self) -> None:
        """Drop every value, since the chunk is to be computed again."""
        self._held.clear()

    def inputs_of(self, stage: Stage, levels: Levels) -> dict[str, Supplied]:
        """Return the steps that a stage names, and compute those that this chunk still lacks."""
        return {name: self.get(step, levels) for name, step in stage.named_steps.items()}

    def get(self, stage: Stage, levels: Levels) -> Supplied:
        """Return a step's values on this chunk. They are shared, so they must not be altered."""
        step = _at(stage, levels)
        if step not in self._held:
            self._held[step] = self._compute(step)
            held_bytes = sum(held.bytes_per_replicate for held in self._held.values())
            self.most_bytes_per_replicate = max(self.most_bytes_per_replicate, held_bytes)
        # Every user of a step depends on the files that it read, and not only the first.
        self._binder.caller.tracker.read_again(self._held[step].reads)
        return self._held[step].supplied

    def _compute(self, step: StepAt) -> _Held:
        """Run a step after those that it takes, and keep what they read apart from other reads."""
        tracker = self._binder.caller.tracker
        read_before = tracker.take_reads()
        data = self._data if step in self._on_whole_blocks else self._data.within(self._wanted)
        inputs = self.inputs_of(*step)
        began = perf_counter()
        try:
            values, incidents = self._bound[step].run(data, steps=inputs)
        finally:
            self._untaken_seconds[step] = perf_counter() - began
        reads = tracker.take_reads()
        tracker.read_again(read_before)
        return _Held(Supplied(values, incidents), reads, values.bytes_per_replicate())

    def call_seconds(self, stage: Stage, levels: Levels) -> list[dict[int, float]]:
        """Return `Call.seconds` of each step that a stage needs, directly or not."""
        return [self._bound[_at(step, levels)].call.seconds for step in stage.steps]

    def take_seconds(self) -> dict[StepAt, float]:
        """Return the time of each step that has been computed since this was last called."""
        taken, self._untaken_seconds = self._untaken_seconds, {}
        return taken

    def release(self, steps: Iterable[StepAt]) -> None:
        """Drop the values of some steps, which nothing else in this chunk will ask for."""
        for step in steps:
            if step not in self._kept:
                self._held.pop(step, None)

    @property
    def holds_any(self) -> bool:
        """Whether a step has been computed for a user that is still to come."""
        return bool(self._held)
