"""The pool of any cluster. It seals the tasks, and a carrier takes them to the workers."""

from __future__ import annotations

from typing import Protocol

from simkit._engine.fingerprints.inputs import Input
from simkit._engine.plan.work import Outcome, Task
from simkit._engine.pools.sealed import Sealed, SealedOutcome, seal


class Carrier(Protocol):
    """Has the methods of a `Pool`, but knows a task only by a key, and reads none."""

    def slots(self) -> int: ...
    def tasks_wanted(self) -> int: ...
    def submit(self, task: Sealed[Task]) -> str: ...
    def finished(self, wait: float) -> tuple[str, SealedOutcome] | None: ...
    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]: ...
    def close(self) -> None: ...


class ClusterPool:
    """A `Pool` whose tasks run in other processes."""

    runs_the_originals = False

    def __init__(self, carrier: Carrier) -> None:
        self._carrier = carrier
        self._running: dict[str, Task] = {}
        """By the carrier's keys."""

    def slots(self) -> int:
        return self._carrier.slots()

    def tasks_wanted(self) -> int:
        return self._carrier.tasks_wanted()

    def submit(self, task: Task) -> None:
        key = self._carrier.submit(seal(task))
        self._running[key] = task

    def finished(self, wait: float) -> tuple[Task, Outcome] | None:
        finished = self._carrier.finished(wait)
        if finished is None:
            return None
        key, outcome = finished
        return self._running.pop(key), outcome.opened()

    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]:
        return self._carrier.states_on_workers(inputs)

    def close(self) -> None:
        self._carrier.close()
