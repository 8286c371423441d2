"""Chris Doty-Humphrey's SFC64 generator, inlined into loops with its state in registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from simkit._compiled.jit import kernel

Word = np.uint64
State = tuple[Word, Word, Word, Word]


@intrinsic  # type: ignore[untyped-decorator]
def wide_product(context: Any, left: Any, right: Any) -> Any:
    """Return the high and low words of a 128-bit product: one machine instruction."""
    halves = types.UniTuple(types.uint64, 2)

    def generate(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        high = builder.trunc(builder.lshr(product, wide(64)), word)
        return target.make_tuple(builder, halves, (high, builder.trunc(product, word)))

    return halves(types.uint64, types.uint64), generate


@kernel()
def next_word(state: State) -> tuple[Word, State]:
    """Return 64 random bits, as numpy's SFC64 does, and the next state."""
    a, b, c, counter = state
    word = a + b + counter
    rotated = (c << Word(24)) | (c >> Word(40))
    return word, (b ^ (b >> Word(11)), c + (c << Word(3)), rotated + word, counter + Word(1))


def first_words(states: NDArray[Word]) -> NDArray[Word]:
    """Return the word that `next_word` would give for each row of states."""
    a, b, _, counter = states.T
    return np.asarray(a + b + counter)


@kernel()
def seeded(seed: int, stream: int) -> State:
    """Return the state at the start of one of a seed's streams."""
    state = (Word(seed), Word(stream), Word(seed), Word(1))
    for _ in range(18):
        state = next_word(state)[1]
    return state


@kernel()
def saved(state: State, store: NDArray[Word]) -> None:
    """Keep a state in an array, from which a later call goes on."""
    store[0], store[1], store[2], store[3] = state


@kernel()
def restored(store: NDArray[Word], seed: int, stream: int) -> State:
    """Return the saved state, or the start of the stream if the store is still all zeros."""
    return (store[0], store[1], store[2], store[3]) if store[3] else seeded(seed, stream)


@kernel()
def next_uniform(state: State) -> tuple[float, State]:
    """Return a multiple of 2^-53 in [0, 1)."""
    word, state = next_word(state)
    return float(np.int64(word >> Word(11))) * 2.0**-53, state


@kernel()
def rejected_below(bound: Word) -> Word:
    """Return 2^64 mod `bound`: how many words must go for the rest to divide evenly."""
    return (Word(0) - bound) % bound


@kernel()
def next_even_word(state: State, bound: Word, threshold: Word) -> tuple[Word, State]:
    """Return a word whose product with `bound` has an exactly uniform high half (Lemire, 2019).

    If the bound is n^d, multiplying by n again and again peels d independent digits off the word.
    """
    word, state = next_word(state)
    while word * bound < threshold:
        word, state = next_word(state)
    return word, state


@kernel()
def next_below(state: State, bound: int) -> tuple[int, State]:
    """Return one exactly uniform integer in [0, bound)."""
    while True:
        word, state = next_word(state)
        high, low = wide_product(word, Word(bound))
        if low >= Word(bound) or low >= rejected_below(Word(bound)):  # The division is rare.
            return np.int64(high), state  # type: ignore[return-value]
