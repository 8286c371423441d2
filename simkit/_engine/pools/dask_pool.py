"""Runs tasks on a dask cluster, whose workers may join, leave or die."""

from __future__ import annotations

import math
import queue
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import KilledWorker
from distributed.client import ClosedClientError

from simkit._engine.fingerprints.inputs import Input, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Death, Incident, Outcome, Task
from simkit._engine.pools.worker import simulate
from simkit._engine.shipping.packing import pack
from simkit._spec.errors import RunError, describe
from simkit._spec.record import Status

_CONNECTION_ERRORS = (OSError, RuntimeError, AttributeError, ClosedClientError)
_ALWAYS_SENT = 100_000  # Bytes of program that are cheaper to send than to ask about.


class DaskPool:
    """A `Pool` on any dask client."""

    runs_the_originals = False

    def __init__(
        self, client: Any, plan: Plan, chores: list[Callable[[], object]], *, is_local: bool
    ) -> None:
        self._chores = chores
        self._client, self._timeout = client, plan.study.timeout
        self._parcel = pack(plan.program, plan.versions, with_surroundings=is_local)
        self._running: dict[Any, Task] = {}
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._slots, self._counted = 0, -math.inf
        self._guarded = False

    def _lost(self, error: BaseException) -> RunError:
        return RunError(
            f"The connection to the dask scheduler was lost ({describe(error)}). "
            "Finished work is kept: run again to continue."
        )

    def slots(self) -> int:
        if time.monotonic() > self._counted + (1 if self._slots else 0.1):
            try:  # Unlike Client.nthreads, this leaves out workers that are paused.
                self._slots = sum(self._client.sync(self._client.scheduler.ncores_running).values())
            except _CONNECTION_ERRORS as error:
                raise self._lost(error) from error
            self._counted = time.monotonic()
        return self._slots

    def room(self) -> int:
        return 2 * self.slots() - len(self._running)

    def submit(self, task: Task, *, with_program: bool = False) -> None:
        pickled = self._parcel
        if not with_program and len(pickled.payload or b"") > _ALWAYS_SENT:
            pickled = pickled._replace(payload=None)
        # A new key each time, since dask answers a live key with its old result.
        future = self._client.submit(
            _Call(simulate, pickled, task, self._timeout, self._guarded),
            key=f"simkit-{uuid.uuid4().hex}",
        )
        self._running[future] = task
        future.add_done_callback(self._done.put)

    def finished(self, wait: float) -> tuple[Task, Outcome] | None:
        while self._chores and self._running:
            self._chores.pop()()
        try:
            future = self._done.get(timeout=wait)
        except queue.Empty:
            return None
        try:
            outcome = future.result(timeout=wait + 5)
        except TimeoutError:  # Its worker left with the result, and dask is computing it again.
            future.add_done_callback(self._done.put)
            return None
        except KilledWorker:
            # Innocent tasks die with a worker too. From now on a guard finds the call to blame.
            self._guarded = True
            outcome = Outcome([], Death(None, Incident(Status.CRASH, "its dask worker died")))
        except CancelledError as error:
            raise self._lost(error) from error
        task = self._running.pop(future)
        future.release()
        if outcome is None:
            self.submit(task, with_program=True)
            return None
        return task, outcome

    def survey(self, inputs: list[Input]) -> dict[Input, str]:
        try:
            future = self._client.submit(_Call(states_of, inputs), key=f"simkit-{uuid.uuid4().hex}")
            states: dict[Input, str] = future.result()
        except (KilledWorker, CancelledError) as error:
            raise self._lost(error) from error
        return states

    def close(self) -> None:
        with suppress(*_CONNECTION_ERRORS):  # The scheduler may be gone.
            if self._running:
                self._client.cancel(list(self._running))


class _Call:
    """A task's arguments, hidden from dask, which would search every tuple in them for keys."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self) -> Any:
        return self._function(*self._arguments)
