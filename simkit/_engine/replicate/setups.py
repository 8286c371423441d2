"""Keeps the setups that are slow to make, so that a process makes each of them once."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from time import perf_counter
from typing import Any, NamedTuple

import psutil

from simkit._engine.replicate.tracking import Read, Tracker

SLOW_SETUP = 0.02
"""The seconds above which a setup is worth keeping."""


class Setup(NamedTuple):
    """A setup, with what it read and the seconds that it took."""

    value: Any
    reads: set[Read]
    seconds: float


class Setups:
    """Holds the latest setup, and earlier slow ones while this process has memory to spare."""

    def __init__(self, tracker: Tracker) -> None:
        self.memory_limit: int | None = None
        self._tracker = tracker
        self._held: dict[Hashable, Setup] = {}
        self._latest: Hashable = None
        self._keep_latest = False

    def get(self, key: Hashable, make: Callable[[], Any], *, keep: bool) -> Setup:
        """Return a setup, making it if need be. Unless `keep`, it lasts until the next one."""
        if key != self._latest and not self._keep_latest:
            self._held.pop(self._latest, None)
        if key not in self._held:
            self._make_room()
            earlier, began = self._tracker.take(), perf_counter()
            self._held[key] = Setup(make(), self._tracker.take(), perf_counter() - began)
            self._tracker.read_again(earlier)
        setup = self._held[key]
        self._latest, self._keep_latest = key, keep and setup.seconds > SLOW_SETUP
        self._tracker.read_again(setup.reads)
        return setup

    def _make_room(self) -> None:
        if not self._held:
            return
        share = self.memory_limit or psutil.virtual_memory().total / (os.cpu_count() or 1)
        # The newest goes first: a run comes back to its setups in the same order as before.
        while self._held and psutil.Process().memory_info().rss > share / 4:
            self._held.popitem()
