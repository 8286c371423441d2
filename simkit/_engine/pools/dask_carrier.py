"""Takes tasks to a dask cluster, whose workers may join, leave or die."""

from __future__ import annotations

import asyncio
import math
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from distributed import KilledWorker
from distributed.client import ClosedClientError

from simkit._engine.fingerprints.inputs import Input, states_of
from simkit._engine.patches.dask_scheduler import running_threads
from simkit._engine.patches.tls_errors import keep_tls_errors_apart
from simkit._engine.plan.work import Death, Incident, Task
from simkit._engine.pools import program_store
from simkit._engine.pools.arrivals import Arrivals
from simkit._engine.pools.cluster import WatchedClient
from simkit._engine.pools.sealed import Sealed, SealedOutcome
from simkit._engine.pools.worker import do_task
from simkit._engine.shipping.packing import PickledProgram
from simkit._spec.errors import RunError, describe
from simkit._spec.record import Status

# A client that has lost its scheduler may raise any of these.
_CONNECTION_ERRORS = (OSError, RuntimeError, AttributeError, ClosedClientError)
_SMALL_PROGRAM_BYTES = 100_000  # These are cheaper to send with every task than to fetch.
_TASKS_PER_SLOT = 2  # One runs while the next is on its way.
_RECOUNT_SECONDS, _RECOUNT_SECONDS_WITHOUT_WORKERS = 1.0, 0.1


class DaskCarrier:
    """A `Carrier` on any dask client."""

    def __init__(self, client: Any, pickled: PickledProgram, timeout: float | None) -> None:
        keep_tls_errors_apart()  # The client may be the user's own.
        self._client = client
        self._timeout = timeout
        self._pickled = pickled
        if len(pickled.payload or b"") > _SMALL_PROGRAM_BYTES:
            try:
                self._pickled = program_store.upload(client, pickled)
            except _CONNECTION_ERRORS as error:
                raise _connection_lost(error) from error
        self._running: set[Any] = set()
        """The futures of the tasks."""
        self._arrivals = Arrivals(client)
        self._slots = 0
        self._counted_at = -math.inf
        self._supervised = False

    def _require_a_cluster(self) -> None:
        if isinstance(self._client, WatchedClient) and self._client.failure is not None:
            raise RunError(self._client.failure)

    def slots(self) -> int:
        self._require_a_cluster()
        interval = _RECOUNT_SECONDS if self._slots else _RECOUNT_SECONDS_WITHOUT_WORKERS
        if time.monotonic() > self._counted_at + interval:
            try:
                self._slots = running_threads(self._client)
            except _CONNECTION_ERRORS as error:
                raise _connection_lost(error) from error
            self._counted_at = time.monotonic()
        return self._slots

    def tasks_wanted(self) -> int:
        return _TASKS_PER_SLOT * self.slots() - len(self._running)

    def submit(self, task: Sealed[Task]) -> str:
        arguments = self._pickled, task, self._timeout, self._supervised
        future = self._call_on_a_worker(do_task, *arguments)
        self._running.add(future)
        self._arrivals.watch(future)
        return str(future.key)

    def _call_on_a_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # The key is new each time, since dask answers a key that it knows with its old result.
        key = f"simkit-{uuid.uuid4().hex}"
        return self._client.submit(_OpaqueCall(function, *arguments), key=key)

    def finished(self, wait: float) -> tuple[str, SealedOutcome] | None:
        """Return the key and the outcome of a task that has ended, or None if there is none yet.

        A task whose worker died ends with a `Death`.
        """
        arrival = self._arrivals.next(wait)
        if arrival is None:
            return None
        future, outcome = arrival
        if isinstance(outcome, KilledWorker):
            incident = Incident(Status.CRASH, "its dask worker died")
            outcome = SealedOutcome(deliveries=[], death=Death(call_id=None, incident=incident))
        elif isinstance(outcome, CancelledError | asyncio.CancelledError):
            raise _connection_lost(outcome) from outcome
        elif isinstance(outcome, BaseException):
            raise outcome
        if outcome.death is not None:
            # The call to blame is found only under a supervisor. All of a worker's tasks die with
            # it, so this one may even be innocent.
            self._supervised = True
        self._running.remove(future)
        future.release()
        return str(future.key), outcome

    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]:
        future = self._call_on_a_worker(states_of, inputs)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        while not done.wait(_RECOUNT_SECONDS_WITHOUT_WORKERS):
            self._require_a_cluster()
        try:
            states: dict[Input, str] = future.result()
        except (KilledWorker, CancelledError) as error:
            raise _connection_lost(error) from error
        return states

    def close(self) -> None:
        with suppress(*_CONNECTION_ERRORS):  # The scheduler may be gone.
            if self._running:
                self._client.cancel(list(self._running))
            if self._pickled.payload is None:
                program_store.discard(self._client, self._pickled)


def _connection_lost(error: BaseException) -> RunError:
    return RunError(
        f"The connection to the dask scheduler was lost ({describe(error)}). "
        "Finished work is kept: run again to continue."
    )


class _OpaqueCall:
    """Hides a function's arguments from dask, which would search every tuple in them for keys."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._function = function
        self._arguments = arguments

    def __call__(self) -> Any:
        return self._function(*self._arguments)
