"""Where tasks run: the interface, and the pool that needs no dask."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Protocol

from simkit._engine.fingerprints.inputs import Input, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Outcome, Task
from simkit._engine.pools.supervisor import Supervisor
from simkit._engine.replicate.execute import Executor
from simkit._engine.shipping.hints import hints_of
from simkit._engine.shipping.loading import LoadingError, Modules, Runner
from simkit._engine.shipping.packing import PickledProgram, pack
from simkit._spec.errors import StudyError


class Pool(Protocol):
    """Runs the tasks of one study."""

    runs_the_originals: bool
    """Whether it calls the user's own objects, and not copies of them."""

    def slots(self) -> int:
        """Return how many tasks can run at once now. It may be 0."""

    def room(self) -> int:
        """Return how many more tasks it wants, to keep every slot busy."""

    def submit(self, task: Task) -> None: ...

    def finished(self, wait: float) -> tuple[Task, Outcome] | None:
        """Return a finished task, or None if there is none in `wait` seconds."""

    def survey(self, inputs: list[Input]) -> dict[Input, str]:
        """Return the states of some files, folders and variables where the tasks run."""

    def close(self) -> None:
        """Abandon any tasks that are left."""


@contextmanager
def _interrupts_kept() -> Iterator[None]:
    """Raise KeyboardInterrupt at the end if a component swallowed one, and returned half a fit."""
    seen = []

    def interrupt(number: int, frame: object) -> None:
        seen.append(number)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    stack.callback(signal.signal, number, signal.signal(number, interrupt))
        yield
    if seen:
        raise KeyboardInterrupt


class InProcessPool:
    """Runs each task when its result is asked for, on the user's own objects.

    Work for a fresh copy of the program gets one, if the program can be copied. A second process is
    needed only for a timeout, or to give sets another order. Unless it is to `leave_traces`, the
    user's objects are put back as they were when it closes.
    """

    def __init__(self, plan: Plan, *, leave_traces: bool = True, guarded: bool = True) -> None:
        versions = plan.versions
        self._timeout = plan.study.timeout if guarded else None
        self._uses_sets, self.runs_the_originals = versions.uses_sets, self._timeout is None
        self._tasks: deque[Task] = deque()
        self._executor = Executor(plan.program, hints_of(plan.program, versions))
        self._modules, self._copies = Modules(), Runner()
        self._parcel: PickledProgram | None = None
        self._closing = ExitStack()
        if self._timeout is not None:
            self._parcel = pack(plan.program, versions)
        elif leave_traces:
            with suppress(StudyError):  # Packed now, before anything has run.
                pickled = pack(plan.program, versions)
                self._parcel = pickled if pickled.is_whole else None
        self._guard = Supervisor(os.environ | {"PYTHONHASHSEED": "random"})
        self._closing.callback(self._guard.close)
        if leave_traces:
            versions.state.clear_caches()
            tracker = self._executor.tracker
            self._closing.callback(
                lambda: versions.state.remember_running(tracker.titles_that_keep())
            )
        else:
            self._closing.enter_context(versions.state.without_a_trace())

    def slots(self) -> int:
        return 1

    def room(self) -> int:
        return 1 - len(self._tasks)

    def submit(self, task: Task) -> None:
        self._tasks.append(task)

    def finished(self, wait: float) -> tuple[Task, Outcome]:
        task = self._tasks.popleft()
        if self._parcel is not None and self._timeout is not None:
            return task, self._guard.run(self._parcel, task, self._timeout)
        if self._parcel is not None and task.works[0].copy:
            try:
                return task, self._in_a_copy(self._parcel, task)
            except LoadingError:  # Such a program still runs here, which is what workers=0 is for.
                self._parcel = None
        with _interrupts_kept(), self._modules.installed():
            return task, Outcome([p for some in self._executor.run(task) for p in some])

    def _in_a_copy(self, pickled: PickledProgram, task: Task) -> Outcome:
        if self._uses_sets:
            return self._guard.run(pickled, task, None)
        with _interrupts_kept():
            return Outcome([piece for some in self._copies.run(pickled, task) for piece in some])

    def survey(self, inputs: list[Input]) -> dict[Input, str]:
        return states_of(inputs)

    def close(self) -> None:
        self._closing.close()
