"""Kills a child whose call takes too long, or that uses too much memory."""

from __future__ import annotations

import threading
import time

import psutil

from simkit._engine.plan.work import Death, Incident
from simkit._engine.pools.supervision.current_call import CallReader, CurrentCall
from simkit._engine.pools.supervision.process import Process
from simkit._spec.record import Status

_LONGEST_INTERVAL = 0.05  # Seconds between two looks at the child.
_LOOKS_PER_TIMEOUT = 10
# A gap of more intervals than this means that both processes were suspended, as by Ctrl-Z.
_LONGEST_GAP = 10


class LimitEnforcer:
    """A context in which a thread watches the child. With no limits, there is no thread."""

    def __init__(
        self,
        process: Process,
        calls: CallReader,
        timeout: float | None,
        memory_limit: int | None,
    ) -> None:
        self.death: Death | None = None
        """Why the child was killed, if it was."""
        self._process = process
        self._calls = calls
        self._timeout = timeout
        self._memory_limit = memory_limit
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> None:
        if self._timeout or self._memory_limit:
            self._thread = threading.Thread(target=self._watch, daemon=True)
            self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._thread is not None:
            self._thread.join()

    def _watch(self) -> None:
        """Look at the child at short intervals, and kill it once it is over a limit."""
        interval = _LONGEST_INTERVAL
        if self._timeout:
            interval = min(interval, self._timeout / _LOOKS_PER_TIMEOUT)
        clock = CallClock()
        last_look = time.monotonic()
        while not self._stopping.wait(interval):
            now = time.monotonic()
            current = self._calls.read()
            clock.advance(current, min(now - last_look, _LONGEST_GAP * interval))
            last_look = now
            if incident := self._broken_limit(clock.seconds):
                self.death = Death(current.call_id, incident)
                self._process.kill()
                return

    def _broken_limit(self, seconds_in_call: float) -> Incident | None:
        if self._timeout and seconds_in_call > self._timeout:
            return Incident(Status.TIMEOUT, f"stopped at the timeout of {self._timeout:g} s")
        if self._memory_limit and self._memory_in_use() > self._memory_limit:
            limit = f"{self._memory_limit / 1e6:,.0f} MB"
            return Incident(Status.CRASH, f"stopped at the memory limit of {limit}")
        return None

    def _memory_in_use(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:  # It has just ended.
            return 0


class CallClock:
    """Adds up the time for which a child is seen to be in one and the same call."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._calls_begun = 0

    def advance(self, current: CurrentCall, seconds_since_last_look: float) -> None:
        if current.call_id is None or current.calls_begun != self._calls_begun:
            self._calls_begun = current.calls_begun
            self.seconds = 0.0
        elif not current.is_paused:
            self.seconds += seconds_since_last_look
