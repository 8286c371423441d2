"""Random streams that any replicate reaches in constant time."""

import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

from simkit._engine.patches.numpy_internals import STATE_BYTES, STATE_WORDS, state_memory

Key = tuple[int, int]

STREAM_WORDS = 4
"""What Philox gives for one value of its counter, and what SFC64 needs."""
_STATE_AS_BYTES = np.dtype(f"V{STATE_BYTES}")
_as_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def stream_key(*identity: object) -> Key:
    """Hash plain values to a 128-bit key. Every stored result depends on this recipe."""
    digest = hashlib.blake2b(_as_json(identity).encode(), digest_size=16).digest()
    return int.from_bytes(digest[:8], "little"), int.from_bytes(digest[8:], "little")


class _CurrentSeed(ISpawnableSeedSequence):
    """The seed of the current call, which is ``rng.bit_generator.seed_seq``.

    A SeedSequence is slow to build and few components spawn, so one is built only when asked for.
    """

    def __init__(self) -> None:
        self.state = bytes(STATE_BYTES)
        """The start of the current call's stream. The caller sets it."""
        self._built_for: bytes | None = None

    @property
    def was_used(self) -> bool:
        return self._built_for is self.state

    def _sequence(self) -> np.random.SeedSequence:
        if not self.was_used:
            self._built_for = self.state
            self._built = np.random.SeedSequence(int.from_bytes(self.state, "little"))
        return self._built

    @property
    def entropy(self) -> Any:
        return self._sequence().entropy

    @property
    def spawn_key(self) -> tuple[int, ...]:
        return self._sequence().spawn_key

    @property
    def pool_size(self) -> int:
        return self._sequence().pool_size

    @property
    def n_children_spawned(self) -> int:
        return self._sequence().n_children_spawned

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return self._sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return self._sequence().spawn(n_children)


class Streams:
    """One generator, which is moved to the start of a stream before each call.

    Philox, a counter-based generator, turns a key and a replicate into 256 random bits. Those are
    the state of an SFC64, which draws faster. To move it, write one of `states` to both `memory`
    and `seed.state`. That is left to the caller's loop, since a method would slow every replicate.
    """

    def __init__(self) -> None:
        self.seed = _CurrentSeed()
        self.rng = np.random.Generator(np.random.SFC64(self.seed))  # type: ignore[arg-type]
        self.memory = state_memory(self.rng.bit_generator)
        self._philox = np.random.Philox(0)

    def state_words(self, key: Key, replicates: Sequence[int]) -> NDArray[np.uint64]:
        """Return the four words of SFC64 at which each of some ascending replicates starts."""
        first = replicates[0]
        span = replicates[-1] + 1 - first
        self._philox.state = {
            "bit_generator": "Philox",
            "state": {"counter": (first, 0, 0, 0), "key": key},  # type: ignore[typeddict-item]
            "buffer": (0, 0, 0, 0),  # type: ignore[typeddict-item]
            "buffer_pos": STREAM_WORDS,  # The buffer is used up.
            "has_uint32": 0,
            "uinteger": 0,
        }
        words = self._philox.random_raw((span, STREAM_WORDS))
        return words[np.subtract(replicates, first)] if span > len(replicates) else words

    def states(self, key: Key, replicates: Sequence[int]) -> list[bytes]:
        """Return those starting states as the generator's `memory` holds them."""
        words = np.zeros((len(replicates), STATE_WORDS), np.uint64)
        words[:, :STREAM_WORDS] = self.state_words(key, replicates)
        states: list[bytes] = words.view(_STATE_AS_BYTES).ravel().tolist()
        return states

    def words_for_a_loop(self, last_state: NDArray[np.uint64]) -> NDArray[np.uint64]:
        """Return `memory` as words, for a compiled loop whose last call will start at a state."""
        self.seed.state = last_state.tobytes().ljust(STATE_BYTES, b"\0")
        return np.frombuffer(self.memory, dtype=np.uint64)

    @property
    def untouched(self) -> bool:
        """Whether the last call neither drew from its stream nor spawned from it."""
        return self.memory == self.seed.state and not self.seed.was_used


def seed_globals(state: bytes) -> None:
    """Seed ``np.random`` and ``random`` from a stream's state, independently of each other."""
    np.random.seed(np.frombuffer(state, dtype=np.uint32))
    random.seed(state)


@contextmanager
def globals_restored() -> Iterator[None]:
    """Return a context that leaves the caller's global generators as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class GlobalGenerators(NamedTuple):
    """The objects behind ``np.random.*`` and ``random.*``."""

    numpy: object
    python: object


def global_generators() -> GlobalGenerators:
    """Return the generators that must never be copied, since a copy would not be reseeded."""
    return GlobalGenerators(np.random.random.__self__, random.random.__self__)  # type: ignore[attr-defined]
