"""The function that dask calls on a worker."""

from __future__ import annotations

import functools
import threading
from typing import Any

from distributed import get_worker

from simkit._engine.fingerprints.libraries import CORE
from simkit._engine.patches.tls_errors import keep_tls_errors_apart
from simkit._engine.plan.work import Death, Incident, Task
from simkit._engine.pools import forking
from simkit._engine.pools.program_store import FetchingError, with_payload
from simkit._engine.pools.sealed import Sealed, SealedOutcome, seal
from simkit._engine.pools.supervision.supervisor import Supervisor, new_python
from simkit._engine.shipping.loading import CopyRunner
from simkit._engine.shipping.packing import PickledProgram, check_libraries
from simkit._spec.record import Status


class _ThreadState(threading.local):
    """What one thread of a worker keeps between tasks."""

    def __init__(self) -> None:
        self.pickled: PickledProgram | None = None

    @functools.cached_property
    def runner(self) -> CopyRunner:
        return CopyRunner(scratch=get_worker().local_directory)

    @functools.cached_property
    def supervisor(self) -> Supervisor:
        return Supervisor(new_python, scratch=get_worker().local_directory)


_thread = _ThreadState()


def do_task(
    pickled: PickledProgram, task: Sealed[Task], timeout: float | None, supervised: bool
) -> SealedOutcome:
    """Do a task, having fetched its program if it came without one that this thread lacks."""
    keep_tls_errors_apart()
    worker = get_worker()
    do = _do_in_a_fork if worker in forking.supervisors else _do_in_this_thread
    try:
        return do(worker, pickled, task, timeout, supervised)
    except FetchingError as error:  # The task is queued again, as if this worker had died.
        incident = Incident(Status.CRASH, f"a worker could not fetch the study ({error})")
        return SealedOutcome(deliveries=[], death=Death(call_id=None, incident=incident))


def _do_in_this_thread(
    worker: Any,
    pickled: PickledProgram,
    task: Sealed[Task],
    timeout: float | None,
    supervised: bool,
) -> SealedOutcome:
    """Do a task with the program that this thread keeps, in its own process or in its child."""
    if _thread.pickled is None or _thread.pickled.id != pickled.id:
        check_libraries(pickled.libraries, worker.address)
        _thread.pickled = with_payload(worker, pickled)
    if supervised or timeout is not None or not _can_call_components(worker):
        _thread.runner.close()  # This frees the copy that earlier tasks ran in.
        return _thread.supervisor.run(_thread.pickled, task, timeout, _memory_limit(worker))
    opened = task.opened()._replace(memory_limit=_memory_limit(worker))
    return SealedOutcome([seal(pieces) for pieces in _thread.runner.run(_thread.pickled, opened)])


def _do_in_a_fork(
    worker: Any,
    pickled: PickledProgram,
    task: Sealed[Task],
    timeout: float | None,
    supervised: bool,
) -> SealedOutcome:
    """Do a task on a worker of the kept cluster, which itself keeps nothing of the program."""
    supervisor = forking.supervisors[worker]
    if not supervisor.holds(pickled):
        pickled = with_payload(worker, pickled)
    core = {name: version for name, version in pickled.libraries.items() if name in CORE}
    _check_core_once(tuple(core.items()), worker.address)
    # Checking a library imports it, which only the fork may do.
    others = {name: version for name, version in pickled.libraries.items() if name not in CORE}
    return supervisor.run(
        pickled._replace(libraries=others),
        task,
        timeout,
        _memory_limit(worker),
        is_watched=supervised or timeout is not None,
        check_as=worker.address,
    )


def _memory_limit(worker: Any) -> int | None:
    return worker.memory_manager.memory_limit or None


@functools.cache
def _check_core_once(versions: tuple[tuple[str, str], ...], worker: str) -> None:
    """Once is enough, since a kept cluster is replaced when any library is installed."""
    check_libraries(dict(versions), worker)


def _can_call_components(worker: Any) -> bool:
    """Whether components may run in a worker's own process.

    Several threads would share the global generators and warning filters. And without a nanny,
    which is dask's process for restarting a worker, it would not come back from a crash.
    """
    return worker.state.nthreads == 1 and bool(worker.nanny)
