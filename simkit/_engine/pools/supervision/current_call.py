"""The few words of shared memory in which a child says which call it is in."""

from __future__ import annotations

import hashlib
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simkit._engine.plan.work import CallId, Incident
from simkit._engine.replicate.incidents import KnownToCrashError

_CALLS_BEGUN, _CALL, _REPLICATE, _PAUSES = _WORDS = range(4)
_NO_CALL = 0
_HASH_BYTES = 7  # One fewer than a signed word has.

FILE_BYTES = 8 * len(_WORDS)
"""The size of the file that both processes map. It starts as zeros."""


def _map_words(path: str) -> memoryview:
    with Path(path).open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


def _hash_of(identity: object) -> int:
    digest = hashlib.sha256(repr(identity).encode()).digest()
    return int.from_bytes(digest[:_HASH_BYTES]) + 1  # It is never _NO_CALL.


class CurrentCall(NamedTuple):
    """What a child was doing at one moment."""

    call_id: CallId | None
    """None between calls."""
    calls_begun: int
    """This tells a call from the next, even if both have the same id."""
    is_paused: bool
    """Whether it was importing or compiling, which does not count toward a timeout."""


class CallReader:
    """The supervisor's end. It can still be read after the child has died."""

    def __init__(self, path: str) -> None:
        self._words = _map_words(path)

    def read(self) -> CurrentCall:
        words = self._words.tolist()
        call_id = None if words[_CALL] == _NO_CALL else CallId(words[_CALL], words[_REPLICATE])
        return CurrentCall(call_id, words[_CALLS_BEGUN], is_paused=words[_PAUSES] != 0)

    def close(self) -> None:
        """Unmap the file, so that it can be deleted."""
        self._words.release()


class CallWriter:
    """The child's end, which is a `Watch`. It also fails the calls that are known to crash."""

    def __init__(self, path: str) -> None:
        self.known_to_crash: dict[CallId, Incident] = {}
        self._words = _map_words(path)
        self._identity: object = None
        self._hash = _NO_CALL

    def enter(self, identity: object, replicate: int) -> None:
        """Tell the supervisor which call is starting, or raise if that call is known to crash."""
        # This runs for every replicate, so it hashes an identity once and builds no CallId.
        if identity is not self._identity:
            self._identity, self._hash = identity, _hash_of(identity)
        if (self._hash, replicate) in self.known_to_crash:
            raise KnownToCrashError(self.known_to_crash[CallId(self._hash, replicate)])
        words = self._words
        words[_CALLS_BEGUN] += 1
        words[_CALL] = self._hash
        words[_REPLICATE] = replicate

    def will_fail(self, identity: object, replicates: Sequence[int]) -> bool:
        """Whether the call on any of some replicates is known to crash."""
        own_hash = _hash_of(identity)
        return any(call == own_hash and r in replicates for call, r in self.known_to_crash)

    def words_for_a_loop(self) -> tuple[memoryview, memoryview]:
        """Return the count of calls and the replicate, for a compiled loop to write itself."""
        return self._words[_CALLS_BEGUN:], self._words[_REPLICATE:]

    def leave(self) -> None:
        self._words[_CALL] = _NO_CALL

    def pause(self) -> None:
        """Stop the call's clock until `resume`. Pauses may lie within each other."""
        self._words[_PAUSES] += 1

    def resume(self) -> None:
        self._words[_PAUSES] -= 1
