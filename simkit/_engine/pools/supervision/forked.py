"""A supervisor's child that is a fork of its process, and so has nothing to import."""

from __future__ import annotations

import multiprocessing
import os
from collections.abc import Callable
from contextlib import suppress
from typing import IO

from simkit._engine.pools.lifetime import end_with_parent
from simkit._engine.pools.supervision.child import serve


class ForkedChild:
    """A `Process` that calls `prepare` and then does tasks. It prints where its parent does."""

    def __init__(self, shared_file: str, prepare: Callable[[], None]) -> None:
        requests, to_child = os.pipe()
        from_child, replies = os.pipe()

        def run() -> None:
            os.close(to_child)
            os.close(from_child)
            end_with_parent()
            prepare()
            # The cluster may have ended meanwhile, and taken the shared file and the pipes along.
            with suppress(FileNotFoundError, BrokenPipeError):
                serve(shared_file, os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))

        self._process = multiprocessing.get_context("fork").Process(target=run)
        self._process.start()
        os.close(requests)
        os.close(replies)
        assert self._process.pid is not None
        self.pid = self._process.pid
        self.stdin: IO[bytes] | None = os.fdopen(to_child, "wb")
        self.stdout: IO[bytes] | None = os.fdopen(from_child, "rb")

    def poll(self) -> int | None:
        """Return its exit code, or None if it is running."""
        return self._process.exitcode

    def wait(self) -> int:
        """Wait for it to end, and return its exit code."""
        self._process.join()
        assert self._process.exitcode is not None
        return self._process.exitcode

    def kill(self) -> None:
        """End it at once."""
        self._process.kill()
