"""Compare or sort 64 integers at once.

LLVM's vectoriser does not find these instructions in plain loops. The code is generic vector IR,
so it suits any processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 64
_VECTOR = ir.VectorType(ir.IntType(32), LANES)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point at the lanes of the first argument, from the position that the second gives."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def lanes_at_most(typing: Any, keys: Any, start: Any, limit: Any) -> Any:
    """Return a word whose bit i says whether ``keys[start + i] <= limit``.

    `keys` is a contiguous int32 vector, and must extend `LANES` beyond `start`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[2], ir.IntType(32)(0))
        limits = builder.shuffle_vector(first, first, _VECTOR(None))
        answers = builder.icmp_signed("<=", builder.load(address, align=4), limits)
        return builder.bitcast(answers, ir.IntType(LANES))

    return types.int64(keys, types.intp, types.int32), generate


@intrinsic  # type: ignore[untyped-decorator]
def sort_lanes(typing: Any, keys: Any, start: Any) -> Any:
    """Sort ``keys[start : start + LANES]`` in place, by Batcher's bitonic network."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        values = builder.load(address, align=4)
        for level in range(1, LANES.bit_length()):
            # Lanes first meet their mirror image in a block, then those ever closer.
            for flip in [2**level - 1, *(2**step for step in reversed(range(level - 1)))]:
                partners = [lane ^ flip for lane in range(LANES)]
                others = builder.shuffle_vector(values, values, _VECTOR(partners))
                less = builder.icmp_signed("<", values, others)
                # Of each pair, the lower lane takes the lesser value. A shuffle numbers the lanes
                # of its second vector, which has the greater values, from LANES on.
                sources = [
                    lane + LANES if lane > partner else lane
                    for lane, partner in enumerate(partners)
                ]
                values = builder.shuffle_vector(
                    builder.select(less, values, others),
                    builder.select(less, others, values),
                    _VECTOR(sources),
                )
        builder.store(values, address, align=4)

    return types.void(keys, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(typing: Any, word: Any) -> Any:
    """Return how many bits are set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(typing: Any, word: Any) -> Any:
    """Return the position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
