"""The child process of a `Supervisor`."""

from __future__ import annotations

import builtins
import hashlib
import os
import pickle
import sys
from typing import Any, BinaryIO

from simkit._engine.plan.work import CallId, Incident
from simkit._engine.pools import lifeline
from simkit._engine.pools.supervisor import CALLS, IDENTITY, PAUSED, REPLICATE, shared_words
from simkit._engine.replicate.incidents import KnownToCrashError
from simkit._engine.shipping.loading import Runner
from simkit._spec.errors import RunError, StudyError, user_traceback


class _Trail:
    """Leaves word of each call for the parent, and fails the calls that are known to be fatal."""

    def __init__(self, words: memoryview) -> None:
        self.known_to_crash: dict[CallId, Incident] = {}
        self._words = words
        self._identity: object = None
        self._number = 0

    def enter(self, identity: object, replicate: int) -> None:
        if identity is not self._identity:
            digest = hashlib.sha256(repr(identity).encode()).digest()
            self._identity, self._number = identity, int.from_bytes(digest[:7]) + 1
        if (self._number, replicate) in self.known_to_crash:
            raise KnownToCrashError(self.known_to_crash[CallId(self._number, replicate)])
        words = self._words
        words[CALLS] += 1
        words[IDENTITY], words[REPLICATE] = self._number, replicate

    def leave(self) -> None:
        self._words[IDENTITY] = 0


def _pause_for_loading(words: memoryview) -> None:
    """Keep imports and compilation off the clock: each new child would time out on them again."""
    from numba.core import event

    def pause(*_: object) -> None:
        words[PAUSED] += 1

    def resume(*_: object) -> None:
        words[PAUSED] -= 1

    listener = type("Pause", (event.Listener,), {"on_start": pause, "on_end": resume})
    event.register("numba:compiler_lock", listener())
    plain_import = builtins.__import__

    def paused_import(*positional: Any, **named: Any) -> Any:
        pause()
        try:
            return plain_import(*positional, **named)
        finally:
            resume()

    builtins.__import__ = paused_import


def _send(message: object, pipe: BinaryIO) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve(words: memoryview, requests: BinaryIO, replies: BinaryIO) -> None:
    trail, runner, pausing = _Trail(words), Runner(), False
    while requests.peek(1):  # type: ignore[attr-defined]
        sys.path[:], new, task, timed = pickle.load(requests)
        if new is not None:
            pickled = new
        if timed and not pausing:
            _pause_for_loading(words)
            pausing = True
        trail.known_to_crash = task.known_to_crash
        try:
            for pieces in runner.run(pickled, task, trail):
                _send(pieces, replies)
            _send(None, replies)
        except (StudyError, RunError) as error:
            _send(error, replies)
        except Exception as error:
            _send(RunError(f"A worker failed:\n{user_traceback(error)}"), replies)
        trail.leave()


def _main() -> None:
    lifeline.attach()
    # The pipes move to new descriptors, so that what components print or read cannot reach them.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if os.name == "posix":
        # A process that a component forks must not keep the pipe open after this one has died.
        os.register_at_fork(after_in_child=lambda: os.dup2(0, replies.fileno()))
    words = shared_words(sys.argv[1])
    os.write(replies.fileno(), b"!")
    _serve(words, requests, replies)


if __name__ == "__main__":
    _main()
