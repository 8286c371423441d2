"""Random streams that any replicate reaches in constant time."""

import ctypes
import hashlib
import json
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence
from numpy.typing import NDArray

from simkit._spec.errors import RunError

Key = tuple[int, int]

# SFC64's state in memory: four words, then a flag and a buffered half-word, both zero here.
_STATE_WORDS = 5


def stream_key(*identity: object) -> Key:
    """Hash plain values to a 128-bit key. Every stored result depends on this recipe."""
    digest = hashlib.blake2b(json.dumps(identity, sort_keys=True).encode(), digest_size=16).digest()
    return int.from_bytes(digest[:8], "little"), int.from_bytes(digest[8:], "little")


class _CurrentSeed(ISpawnableSeedSequence):
    """What ``rng.spawn`` asks for children. It builds a real SeedSequence only when asked."""

    def __init__(self) -> None:
        self.state = bytes(8 * _STATE_WORDS)
        self.built_for: bytes | None = None

    def _sequence(self) -> np.random.SeedSequence:
        if self.built_for is not self.state:
            self.built_for = self.state
            self._built = np.random.SeedSequence(int.from_bytes(self.state, "little"))
        return self._built

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> NDArray[Any]:
        return self._sequence().generate_state(n_words, dtype)

    def spawn(self, n_children: int) -> list[Any]:
        return self._sequence().spawn(n_children)


class Streams:
    """One generator, moved to the start of a stream before each call.

    Philox, a counter-based generator, turns a key and a replicate into 256 random bits. Those
    are the state of an SFC64, which draws faster. Writing them straight into its memory takes a
    tenth of the time that its ``state`` property does.
    """

    def __init__(self) -> None:
        self.seed = _CurrentSeed()
        self.rng = np.random.Generator(np.random.SFC64(self.seed))  # type: ignore[arg-type]
        address = self.rng.bit_generator.ctypes.state_address
        self.memory = memoryview((ctypes.c_char * (8 * _STATE_WORDS)).from_address(address)).cast(
            "B"
        )
        self._philox = np.random.Philox(0)
        self.memory[:] = np.array([1, 2, 3, 4, 0], dtype=np.uint64).tobytes()
        state = self.rng.bit_generator.state
        if state["state"]["state"].tolist() != [1, 2, 3, 4] or state["has_uint32"]:
            raise RunError(f"simkit does not know how numpy {np.__version__} lays out SFC64.")

    def states(self, key: Key, replicates: Sequence[int]) -> list[bytes]:
        """Return the starting state for each of some ascending replicates."""
        first, span = replicates[0], replicates[-1] + 1 - replicates[0]
        self._philox.state = {
            "bit_generator": "Philox",
            "state": {"counter": (first, 0, 0, 0), "key": key},  # type: ignore[typeddict-item]
            "buffer": (0, 0, 0, 0),  # type: ignore[typeddict-item]
            "buffer_pos": 4,
            "has_uint32": 0,
            "uinteger": 0,
        }
        words = np.zeros((span, _STATE_WORDS), dtype=np.uint64)
        words[:, :4] = self._philox.random_raw((span, 4))
        if span > len(replicates):
            words = words[np.subtract(replicates, first)]
        states: list[bytes] = words.view(f"V{8 * _STATE_WORDS}").ravel().tolist()
        return states

    @property
    def untouched(self) -> bool:
        """Whether the last call neither drew from its stream nor spawned from it."""
        return self.memory == self.seed.state and self.seed.built_for is not self.seed.state


def seed_globals(state: bytes) -> None:
    """Seed ``np.random`` and ``random`` from a stream's state, independently of each other."""
    np.random.seed(np.frombuffer(state, dtype=np.uint32))
    random.seed(state)


@contextmanager
def globals_restored() -> Iterator[None]:
    """Leave the caller's global generators as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


def global_generators() -> tuple[object, object]:
    """Return the objects behind ``np.random.*`` and ``random.*``, which must never be copied."""
    return np.random.random.__self__, random.random.__self__  # type: ignore[attr-defined]
