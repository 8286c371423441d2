"""The interface of a pool, and the pool that needs no dask."""

from __future__ import annotations

import functools
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Protocol

from simkit._engine.fingerprints.inputs import Input, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Outcome, Piece, Task
from simkit._engine.pools.sealed import seal
from simkit._engine.pools.supervision.supervisor import Supervisor, new_python
from simkit._engine.replicate.execute import Executor
from simkit._engine.shipping.hints import hints_of
from simkit._engine.shipping.loading import CopyRunner, LoadingError, Modules
from simkit._engine.shipping.packing import PickledProgram, pack
from simkit._spec.errors import StudyError


class Pool(Protocol):
    """Runs the tasks of one study."""

    runs_the_originals: bool
    """Whether it calls the user's own objects, and not copies of them."""

    def slots(self) -> int:
        """Return how many tasks can run at once. It changes as workers come and go, even to 0."""

    def tasks_wanted(self) -> int:
        """Return how many more tasks it needs to keep every slot busy."""

    def submit(self, task: Task) -> None:
        """Accept a task, without waiting for it."""

    def finished(self, wait: float) -> tuple[Task, Outcome] | None:
        """Return a finished task, or None if there is none in `wait` seconds."""

    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]:
        """Return the states of some files, folders and variables where the tasks run."""

    def close(self) -> None:
        """Abandon any tasks that are left."""


def outcome_of(deliveries: Iterable[list[Piece]]) -> Outcome:
    """Gather the pieces that a task yields as it runs."""
    return Outcome([piece for pieces in deliveries for piece in pieces])


class InProcessPool:
    """Runs each task when its result is asked for, on the user's own objects.

    Work that asks for a fresh copy of the program gets one, if the program can be copied. A child
    process is needed only for the study's timeout, or to give sets another order.

    Unless it is to `leave_traces`, the user's objects are put back as they were when it closes,
    and it makes no copies. Without `with_timeout`, it ignores the timeout.
    """

    def __init__(self, plan: Plan, *, leave_traces: bool = True, with_timeout: bool = True) -> None:
        self._timeout = plan.study.timeout if with_timeout else None
        self.runs_the_originals = self._timeout is None
        self._versions = plan.versions
        self._tasks: deque[Task] = deque()
        self._executor = Executor(plan.program, hints_of(plan.program, plan.versions))
        self._modules = Modules()
        self._copies = CopyRunner()
        # The program is packed at once, before running has changed any of its objects.
        self._pickled: PickledProgram | None = None
        if self._timeout is not None:
            self._pickled = pack(plan.program, plan.versions)
        elif leave_traces:
            self._pickled = _packed_if_whole(plan)
        environment = os.environ | {"PYTHONHASHSEED": "random"}
        self._supervisor = Supervisor(functools.partial(new_python, environment=environment))
        self._on_close = ExitStack()
        self._on_close.callback(self._supervisor.close)
        self._on_close.callback(self._copies.close)
        if leave_traces:
            plan.versions.state.clear_caches()
            self._on_close.callback(self._remember_running)
        else:
            self._on_close.enter_context(plan.versions.state.without_a_trace())

    def _remember_running(self) -> None:
        self._versions.state.remember_running(self._executor.tracker.titles_that_keep())

    def slots(self) -> int:
        return 1

    def tasks_wanted(self) -> int:
        return 1 - len(self._tasks)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def finished(self, wait: float) -> tuple[Task, Outcome]:
        task = self._tasks.popleft()
        return task, self._run(task)

    def _run(self, task: Task) -> Outcome:
        """Do a task in a supervised child, in a copy of the program, or on the user's objects.

        A timeout needs the child, since only a process can be stopped. A copy is used if the work
        asks for one and the program can be copied.
        """
        if self._pickled is not None and self._timeout is not None:
            return self._supervisor.run(self._pickled, seal(task), self._timeout).opened()
        if self._pickled is not None and task.works[0].copy_name:
            try:
                return self._run_in_a_copy(self._pickled, task)
            except LoadingError:  # Such a program still runs here, which is what workers=0 is for.
                self._pickled = None
        with _interrupts_kept(), self._modules.installed():
            return outcome_of(self._executor.run(task))

    def _run_in_a_copy(self, pickled: PickledProgram, task: Task) -> Outcome:
        if self._versions.uses_sets:  # Only another process orders a set of strings differently.
            return self._supervisor.run(pickled, seal(task), timeout=None).opened()
        with _interrupts_kept():
            return outcome_of(self._copies.run(pickled, task))

    def states_on_workers(self, inputs: list[Input]) -> dict[Input, str]:
        return states_of(inputs)

    def close(self) -> None:
        self._on_close.close()


def _packed_if_whole(plan: Plan) -> PickledProgram | None:
    """Pack a program, unless a copy of it would lack something that the original may use."""
    try:
        pickled = pack(plan.program, plan.versions)
    except StudyError:
        return None
    return pickled if pickled.is_whole else None


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """Raise KeyboardInterrupt at the end if a component swallowed one, and returned half a fit."""
    was_interrupted = False

    def interrupt(_signal: int, _frame: object) -> None:
        nonlocal was_interrupted
        was_interrupted = True
        raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    signal.signal(number, interrupt)
                    stack.callback(signal.signal, number, signal.default_int_handler)
        yield
    if was_interrupted:
        raise KeyboardInterrupt
