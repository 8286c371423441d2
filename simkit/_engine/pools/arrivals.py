"""Fetches the outcomes of dask's finished tasks, many at a time.

A fetch goes to the scheduler, on to a worker and back. One after another, they would be slower than
the rate at which a large cluster finishes its tasks, and a worker that left would hold up the rest.
"""

from __future__ import annotations

import queue
import time
from collections import deque
from typing import Any, NamedTuple

from simkit._engine.pools.sealed import SealedOutcome

# Of the outcomes that are on their way, or have yet to be taken. The rest wait on their workers.
_FEWEST_OUTCOMES, _MOST_OUTCOMES, _MOST_BYTES = 2, 256, 100_000_000


class Arrival(NamedTuple):
    """A future, and what it gave or raised."""

    future: Any
    result: SealedOutcome | BaseException


class Arrivals:
    """The futures of one client, in about the order in which they end."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._news: queue.SimpleQueue[Any] = queue.SimpleQueue()
        """Other threads put each future here when it ends, and later its `Arrival`."""
        self._to_fetch: deque[Any] = deque()
        self._fetching = 0
        self._most_at_once = _FEWEST_OUTCOMES

    def watch(self, future: Any) -> None:
        """Add a future, which may have ended already."""
        future.add_done_callback(self._news.put)

    def next(self, wait: float) -> Arrival | None:
        """Return the next to arrive, or None if none does in `wait` seconds."""
        deadline = time.monotonic() + wait
        while True:
            self._begin_fetches()
            try:
                news = self._news.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                return None
            if isinstance(news, Arrival):
                self._make_room(news)
                return news
            self._to_fetch.append(news)

    def _begin_fetches(self) -> None:
        while self._to_fetch and self._fetching < self._most_at_once:
            self._client.loop.add_callback(self._fetch, self._to_fetch.popleft())
            self._fetching += 1

    async def _fetch(self, future: Any) -> None:
        """Run in the client's event loop, where dask joins the fetches that come together."""
        try:
            result = await future.result()
        except BaseException as error:  # A cancellation is no Exception.
            result = error
        self._news.put(Arrival(future, result))

    def _make_room(self, arrival: Arrival) -> None:
        self._fetching -= 1
        if isinstance(arrival.result, SealedOutcome):
            that_fit = _MOST_BYTES // max(1, arrival.result.size)
            # It grows by steps, since the first tasks of a run are much smaller than the rest.
            most = min(self._most_at_once + 1, that_fit, _MOST_OUTCOMES)
            self._most_at_once = max(_FEWEST_OUTCOMES, most)
