"""The user's end of a local cluster: it starts the manager, and calls its methods."""

from __future__ import annotations

import multiprocessing
import shutil
import subprocess
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from simkit._engine.pools.local.conditions import Conditions
from simkit._spec.errors import RunError

if TYPE_CHECKING:
    from simkit._engine.fingerprints.inputs import Input
    from simkit._engine.plan.work import Task
    from simkit._engine.pools.sealed import Sealed, SealedOutcome
    from simkit._engine.shipping.packing import PickledProgram

# The path is set first, since simkit itself may be found only through it.
_MANAGER_PROGRAM = f"""
import sys
sys.path[:] = sys.argv[2:]
from {__package__}.serving import main
main(int(sys.argv[1]))
"""

# dask gives these variables to a worker as it starts. Here workers are forks of the manager.
_WORKER_VARIABLES = {
    "PYTHONHASHSEED": "6640",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}

links: weakref.WeakSet[Link] = weakref.WeakSet()
"""All those of this process."""


class ManagerLostError(RunError):
    """The manager's process has ended."""


class Link:
    """A manager's process, which ends with its whole cluster when the connection to it closes."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.unfinished_tasks = 0
        self._unanswered = 0
        self._folder: str | None = None
        self._connection, far_end = multiprocessing.Pipe()
        links.add(self)
        with far_end:
            arguments = [str(far_end.fileno()), *conditions.import_path]
            self._process = subprocess.Popen(
                [*conditions.interpreter, "-c", _MANAGER_PROGRAM, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                env=conditions.variables | _WORKER_VARIABLES,
                process_group=0,  # Ctrl-C is for the user's process alone.
            )
        # A manager that ends for being idle would otherwise stay on as a zombie.
        threading.Thread(target=self._process.wait, name="simkit cluster", daemon=True).start()
        self.ask("start", conditions)

    @property
    def is_in_step(self) -> bool:
        """Whether every request has had its answer, which an interruption can prevent."""
        return self._unanswered == 0

    def begin_run(self) -> bool:
        """Wait until the cluster is ready. Return whether it is as good as a new one.

        Raise `RunError` if it does not start.
        """
        self.answer()  # To the request that started it, or that ended its last run.
        self._folder, is_current = self.call("begin_run")
        return bool(is_current)

    def end_run(self) -> None:
        """Have the cluster made ready for another run, without waiting for that."""
        self.ask("end_run")

    def ask(self, method: str, *arguments: Any) -> None:
        """Have the manager call one of its methods, without waiting for that."""
        self._unanswered += 1
        with _loss_explained():
            self._connection.send(methodcaller(method, *arguments))

    def answer(self) -> Any:
        """Return or raise what the earliest unanswered request did."""
        with _loss_explained():
            value, error = self._connection.recv()
        self._unanswered -= 1
        if error is not None:
            raise error
        return value

    def call(self, method: str, *arguments: Any) -> Any:
        """Return or raise what a method of the manager does."""
        self.ask(method, *arguments)
        return self.answer()

    def disconnect(self) -> None:
        """Close this process's hold on the connection."""
        self._connection.close()

    def close(self) -> None:
        """End the cluster, whatever it is doing."""
        self.disconnect()
        self._process.wait()
        if self._folder is not None:  # A manager that was killed could not remove it.
            shutil.rmtree(self._folder, ignore_errors=True)


@contextmanager
def _loss_explained() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise ManagerLostError(
            "The process of the local cluster has ended, as it does if it is killed. "
            "Finished work is kept: run again to continue."
        ) from error


class LocalCarrier:
    """A `Carrier` that passes each call on to a `DaskCarrier` in the manager."""

    def __init__(self, link: Link, pickled: PickledProgram, timeout: float | None) -> None:
        self._link = link
        link.call("open_carrier", pickled, timeout)

    def _call(self, method: str, *arguments: Any) -> Any:
        return self._link.call("on_carrier", methodcaller(method, *arguments))

    def slots(self) -> int:
        return int(self._call("slots"))

    def tasks_wanted(self) -> int:
        return int(self._call("tasks_wanted"))

    def submit(self, task: Sealed[Task]) -> str:
        self._link.unfinished_tasks += 1
        return str(self._call("submit", task))

    def finished(self, wait: float) -> tuple[str, SealedOutcome] | None:
        finished: tuple[str, SealedOutcome] | None = self._call("finished", wait)
        if finished is not None:
            self._link.unfinished_tasks -= 1
        return finished

    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]:
        return dict(self._call("states_on_workers", inputs))

    def close(self) -> None:
        if self._link.is_in_step:
            with suppress(ManagerLostError):
                self._call("close")
