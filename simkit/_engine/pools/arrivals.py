"""Fetches the outcomes of dask's finished tasks, many at a time.

A fetch goes to the scheduler, on to a worker and back. One after another, they would be slower than
the rate at which a large cluster finishes its tasks.
"""

from __future__ import annotations

import asyncio
import queue
from collections import deque
from typing import Any

from simkit._engine.plan.work import Outcome, bytes_in

_FETCH_SECONDS = 5.0
_MOST_TASKS, _MOST_BYTES = 256, 50_000_000  # In one fetch.

Arrival = tuple[Any, Outcome | BaseException]
"""A future, and what it gave or raised."""


class Arrivals:
    """The futures of one client, in about the order in which they end."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._fetched: deque[Arrival] = deque()
        self._tasks_in_a_fetch = 1

    def watch(self, future: Any) -> None:
        """Add a future, which may have ended already."""
        future.add_done_callback(self._ended.put)

    def next(self, wait: float) -> Arrival | None:
        """Return the next to arrive, or None if none ends in `wait` seconds."""
        if not self._fetched:
            try:
                futures = [self._ended.get(timeout=wait)]
            except queue.Empty:
                return None
            while len(futures) < self._tasks_in_a_fetch and not self._ended.empty():
                futures.append(self._ended.get())
            self._fetch(futures)
        return self._fetched.popleft() if self._fetched else None

    def _fetch(self, futures: list[Any]) -> None:
        results = self._client.sync(_results_of, futures)
        sizes = [bytes_in(result.pieces) for result in results if isinstance(result, Outcome)]
        that_fit = _MOST_BYTES // max([1, *sizes])
        self._tasks_in_a_fetch = max(1, min(2 * self._tasks_in_a_fetch, _MOST_TASKS, that_fit))
        for future, result in zip(futures, results, strict=True):
            if isinstance(result, TimeoutError):
                # Its worker has left with the result, and dask will compute it again. Until then it
                # would hold up any others that are fetched with it.
                self.watch(future)
                self._tasks_in_a_fetch = 1
            else:
                self._fetched.append((future, result))


async def _results_of(futures: list[Any]) -> list[Outcome | BaseException]:
    fetches = (future.result(timeout=_FETCH_SECONDS) for future in futures)
    return list(await asyncio.gather(*fetches, return_exceptions=True))
