"""The function that dask calls on a worker."""

from __future__ import annotations

import threading

from distributed import get_worker

from simkit._engine.plan.work import Outcome, Task
from simkit._engine.pools.supervisor import Supervisor
from simkit._engine.shipping.loading import Runner
from simkit._engine.shipping.packing import PickledProgram, check_libraries


class _Held(threading.local):
    """What one worker thread keeps between tasks."""

    def __init__(self) -> None:
        self.pickled: PickledProgram | None = None
        self.runner, self.guard = Runner(), Supervisor()


_held = _Held()


def simulate(
    pickled: PickledProgram, task: Task, timeout: float | None, guarded: bool
) -> Outcome | None:
    """Do a task, or return None if it came without a program that this thread lacks."""
    worker = get_worker()
    if _held.pickled is None or _held.pickled.id != pickled.id:
        if pickled.payload is None:
            return None
        check_libraries(pickled.libraries, worker.address)
        _held.pickled = pickled
    task = task._replace(memory_limit=worker.memory_manager.memory_limit or None)
    # Threads would share the global generators and warning filters, and a worker without a nanny
    # would not come back from a crash.
    if guarded or timeout is not None or worker.state.nthreads > 1 or not worker.nanny:
        _held.runner = Runner()
        return _held.guard.run(_held.pickled, task, timeout)
    return Outcome([piece for pieces in _held.runner.run(_held.pickled, task) for piece in pieces])
