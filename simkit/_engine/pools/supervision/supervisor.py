"""Starts a child process, sends it tasks, and says how it died if it does."""

from __future__ import annotations

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from simkit._engine.plan.work import Death, Incident, Piece, Task
from simkit._engine.pools.sealed import Sealed, SealedOutcome
from simkit._engine.pools.supervision.current_call import FILE_BYTES, CallReader
from simkit._engine.pools.supervision.limits import LimitEnforcer
from simkit._engine.pools.supervision.process import Process
from simkit._engine.shipping.packing import PickledProgram
from simkit._spec import platforms
from simkit._spec.record import Status

_CHILD_MODULE = f"{__package__}.child"
_PIPE_ERRORS = (EOFError, platforms.PipeClosedError, pickle.UnpicklingError)


class Request(NamedTuple):
    """What a child is sent for each task. It replies with lists of pieces, and then `Finished`."""

    import_path: list[str]
    new_program: PickledProgram | None
    """None if it is the program of the previous request."""
    task: Sealed[Task]
    memory_limit: int | None
    is_timed: bool
    is_watched: bool
    """Whether the child says which call it is in, which slows small calls."""
    check_as: str | None
    """The worker to name if the child's libraries differ. With None, they are not checked."""


class Finished(NamedTuple):
    """A child's last reply to a request."""

    error: Exception | None = None
    imported: tuple[str, ...] = ()
    """The modules that the task has added to the child's."""


Launch = Callable[[str], Process]
"""Starts a child, given the file that it is to share with its supervisor."""


def new_python(shared_file: str, environment: dict[str, str] | None = None) -> Process:
    """Launch a child as a program of its own."""
    variables = (environment or os.environ) | platforms.ONE_THREAD_VARIABLES
    # -P keeps the working directory off the path: a study may be named like a library.
    return platforms.start_python(["-P", "-m", _CHILD_MODULE, shared_file], variables)


class Supervisor:
    """Runs tasks in one child process, which is started when needed and again after it dies.

    The child's temporary files lie within `scratch`, or by default in the system's folder for them.
    """

    def __init__(self, launch: Launch, scratch: str | None = None) -> None:
        self.imported: list[str] = []
        """The modules that its children have imported for their tasks, in that order."""
        self._launch = launch
        self._scratch = scratch
        self._child: _Child | None = None

    def start(self) -> _Child:
        """Return the child, which is started unless it is running."""
        if self._child is None or self._child.process.poll() is not None:
            self.close()
            self._child = _Child(self._launch, self._scratch)
        return self._child

    def holds(self, pickled: PickledProgram) -> bool:
        """Whether the child has a program, so that it need not be given its payload."""
        return self.start().program_id == pickled.id

    def run(
        self,
        pickled: PickledProgram,
        task: Sealed[Task],
        timeout: float | None,
        memory_limit: int | None = None,
        *,
        is_watched: bool = True,
        check_as: str | None = None,
    ) -> SealedOutcome:
        """Return what the child finished of a task, and how it died if it did."""
        new_program = None if self.holds(pickled) else pickled
        is_timed = timeout is not None
        request = Request(sys.path, new_program, task, memory_limit, is_timed, is_watched, check_as)
        child = self._child
        assert child is not None
        limits = LimitEnforcer(child.process, child.calls, timeout, memory_limit)
        deliveries: list[Sealed[list[Piece]]] = []
        try:
            with limits:
                child.send(request)
                while not isinstance(reply := child.receive(), Finished):
                    deliveries.append(reply)
        except _PIPE_ERRORS:
            crash = child.wait_for_death()
            self.close()
            return SealedOutcome(deliveries, limits.death or crash)
        except BaseException:  # After Ctrl-C, say, the child would go on with the task.
            self.close()
            raise
        self.imported += reply.imported
        if reply.error is not None:
            raise reply.error
        return SealedOutcome(deliveries)

    def close(self) -> None:
        """End the child, whatever it is doing."""
        if self._child is not None:
            self._child.kill()
            self._child = None


class _Child:
    """A running child process, with its pipes and its shared memory."""

    def __init__(self, launch: Launch, scratch: str | None) -> None:
        self.program_id: str | None = None
        self._folder = tempfile.TemporaryDirectory(
            prefix="simkit-", dir=scratch, ignore_cleanup_errors=True
        )
        descriptor, path = tempfile.mkstemp(dir=self._folder.name)
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(bytes(FILE_BYTES))
            self.calls = CallReader(path)
            self.process = launch(path)
            assert self.process.stdin is not None
            assert self.process.stdout is not None
            self._requests, self._replies = self.process.stdin, self.process.stdout
            self._wait_until_ready()
        finally:
            with suppress(PermissionError):  # Windows keeps a mapped file until `kill`.
                Path(path).unlink()

    def _wait_until_ready(self) -> None:
        """Wait for the one byte that the process sends when it has mapped the shared file."""
        try:
            self._replies.read(1)
        except BaseException:  # After Ctrl-C, say, nothing else would end it.
            self.kill()
            raise

    def send(self, request: Request) -> None:
        pickle.dump(request, self._requests)
        self._requests.flush()
        if request.new_program is not None:
            self.program_id = request.new_program.id

    def receive(self) -> Sealed[list[Piece]] | Finished:
        reply: Sealed[list[Piece]] | Finished = pickle.load(self._replies)
        return reply

    def wait_for_death(self) -> Death:
        """Return how the process ended, and in which call. Its pipe must have broken."""
        cause = platforms.cause_of_death(self.process.wait())
        incident = Incident(Status.CRASH, f"the process crashed ({cause})")
        return Death(self.calls.read().call_id, incident)

    def kill(self) -> None:
        """End the process, with any that it has started, and close its pipes."""
        platforms.kill_group(self.process.pid)
        self.process.kill()  # A new fork may not yet have a group of its own.
        self._replies.close()
        with suppress(platforms.PipeClosedError):  # Closing sends what is left of a request.
            self._requests.close()
        self.process.wait()
        self.calls.close()
        self._folder.cleanup()
