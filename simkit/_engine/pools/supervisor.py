"""Runs tasks in a child process, which can be stopped inside C code and can crash alone.

The child writes the call that it is in to a few words of shared memory. The parent times each call
from those, and reads them after a crash to learn the estimator and replicate.
"""

from __future__ import annotations

import math
import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from simkit._engine.plan.work import CallId, Death, Incident, Outcome, Piece, Task
from simkit._engine.shipping.packing import PickledProgram
from simkit._spec.record import Status

CALLS, IDENTITY, REPLICATE, PAUSED = range(4)
"""The shared words. IDENTITY is 0 between calls; PAUSED is not while importing or compiling."""


def shared_words(path: str) -> memoryview:
    """Map the file through which parent and child share the words."""
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def _call_id_in(words: list[int]) -> CallId | None:
    return CallId(words[IDENTITY], words[REPLICATE]) if words[IDENTITY] else None


def _memory_of(child: subprocess.Popen[bytes]) -> int:
    try:
        return psutil.Process(child.pid).memory_info().rss
    except psutil.Error:  # It has just ended.
        return 0


class Supervisor:
    """One child process, started when needed and again after it dies."""

    def __init__(self, environment: dict[str, str] | None = None) -> None:
        self._child: subprocess.Popen[bytes] | None = None
        self._environment, self._sent = environment, ""

    def _start(self) -> subprocess.Popen[bytes]:
        descriptor, path = tempfile.mkstemp(prefix="simkit-")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(bytes(32))
            self._words = shared_words(path)
            # -P keeps the working directory off the path: a study may be named like a library.
            command = [sys.executable, "-P", "-m", "simkit._engine.pools.supervised", path]
            self._child = child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
                env=self._environment,
            )
            self._sent = ""
            assert child.stdout is not None
            child.stdout.read(1)  # It has mapped the file.
        finally:
            with suppress(PermissionError):  # Windows keeps a file that is mapped.
                Path(path).unlink()
        return child

    def close(self) -> None:
        """End the child, whatever it is doing."""
        if self._child is not None:
            with suppress(ProcessLookupError, PermissionError):
                if os.name == "posix":
                    os.killpg(self._child.pid, signal.SIGKILL)  # With any that it started.
                else:
                    self._child.kill()
            with suppress(BrokenPipeError), self._child:
                self._child = None

    @contextmanager
    def _limited(
        self, child: subprocess.Popen[bytes], timeout: float | None, memory_limit: int | None
    ) -> Iterator[list[Death]]:
        """Kill the child when it passes a limit, and say so in the yielded list."""
        late: list[Death] = []
        done, words = threading.Event(), self._words

        def watch(timeout: float, memory_limit: float) -> None:
            call, spent, checked = 0, 0.0, time.monotonic()
            while not done.wait(interval := min(0.05, timeout / 10)):
                now, seen = time.monotonic(), words.tolist()
                if seen[CALLS] != call or not seen[IDENTITY]:
                    call, spent = seen[CALLS], 0.0
                elif not seen[PAUSED]:
                    spent += min(now - checked, 10 * interval)  # Longer: both were suspended.
                checked = now
                if spent > timeout:
                    incident = Incident(Status.TIMEOUT, f"stopped at the timeout of {timeout:g} s")
                elif memory_limit < math.inf and _memory_of(child) > memory_limit:
                    limit = f"{memory_limit / 1e6:,.0f} MB"
                    incident = Incident(Status.CRASH, f"stopped at the memory limit of {limit}")
                else:
                    continue
                late.append(Death(_call_id_in(seen), incident))
                child.kill()
                return

        if timeout is None and memory_limit is None:
            yield late
            return
        limits = timeout or math.inf, memory_limit or math.inf
        thread = threading.Thread(target=watch, args=limits, daemon=True)
        thread.start()
        try:
            yield late
        finally:
            done.set()
            thread.join()

    def run(self, pickled: PickledProgram, task: Task, timeout: float | None) -> Outcome:
        """Return what the child finished, and how it died if it did."""
        child = self._child if self._child and self._child.poll() is None else self._start()
        assert child.stdin is not None
        assert child.stdout is not None
        pieces: list[Piece] = []
        new = None if self._sent == pickled.id else pickled
        try:
            with self._limited(child, timeout, task.memory_limit) as late:
                pickle.dump((sys.path, new, task, timeout is not None), child.stdin)
                child.stdin.flush()
                self._sent = pickled.id  # The child holds it now, even if the task raises.
                while isinstance(message := pickle.load(child.stdout), list):
                    pieces += message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            code, words = child.wait(), self._words
            self.close()
            how = f"{signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
            crash = Death(
                _call_id_in(words.tolist()), Incident(Status.CRASH, f"the process crashed ({how})")
            )
            return Outcome(pieces, late[0] if late else crash)
        except BaseException:
            self.close()
            raise
        if message is not None:
            raise message
        return Outcome(pieces)
