"""Keeps the setups that are slow to make, so that a process makes each of them once."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from time import perf_counter
from typing import Any, NamedTuple

import psutil

from simkit._engine.isolation.loans.lender import Lender
from simkit._engine.isolation.snapshot import Snapshot
from simkit._engine.tracking.reads import Read
from simkit._engine.tracking.tracker import Tracker

SLOW_SETUP = 0.02
"""The seconds above which a setup is worth keeping."""
DROPS_SETUPS = "drops setups"
"""The tag of work after which a process forgets its setups, in case some call has altered one."""
_SHARE_OF_MEMORY = 0.25  # Setups are dropped once a process uses this much of what it may.


class Setup(NamedTuple):
    """A setup, with what it read and the seconds that it took."""

    value: Any
    reads: set[Read]
    seconds: float
    snapshot: Snapshot | None = None


class Setups:
    """Holds the latest setup, and earlier slow ones while this process has memory to spare."""

    def __init__(self, tracker: Tracker, lender: Lender) -> None:
        self.memory_limit: int | None = None
        self._tracker = tracker
        self._lender = lender
        self._held: dict[Hashable, Setup] = {}
        self._latest: Hashable = None
        self._keep_latest = False

    def get(self, key: Hashable, make: Callable[[], Any], *, keep: bool) -> Setup:
        """Return a setup, making it if need be. Unless `keep`, it lasts until the next one."""
        if key != self._latest and not self._keep_latest:
            self._held.pop(self._latest, None)
        if key not in self._held:
            self._lender.forget()
            self._make_room()
            self._held[key] = self._made(make)
        setup = self._held[key]
        self._latest = key
        self._keep_latest = keep and setup.seconds > SLOW_SETUP
        # Whatever uses a setup depends on the files that it was made from, however long ago.
        self._tracker.read_again(setup.reads)
        return setup

    def forget(self) -> None:
        """Drop every setup, so that each is made again when it is next needed."""
        self._held.clear()
        self._lender.forget()

    def _made(self, make: Callable[[], Any]) -> Setup:
        read_before = self._tracker.take_reads()
        began = perf_counter()
        value = make()
        setup = Setup(value, self._tracker.take_reads(), perf_counter() - began, Snapshot(value))
        self._tracker.read_again(read_before)
        return setup

    def _make_room(self) -> None:
        if not self._held:
            return
        allowed = self.memory_limit or psutil.virtual_memory().total / (os.cpu_count() or 1)
        # The newest goes first, because a run comes back to its setups in the same order as before.
        while self._held and psutil.Process().memory_info().rss > _SHARE_OF_MEMORY * allowed:
            self._held.popitem()
