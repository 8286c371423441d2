"""What the code that builds a loop has at hand: numba's context, and LLVM's builder."""

from __future__ import annotations

from typing import Any, NamedTuple

from numba import types


class Emitter(NamedTuple):
    """Adds instructions to the function that is being compiled.

    Its methods take and return LLVM's values, which stand for what the loop will compute.
    """

    context: Any
    builder: Any

    def integer(self, number: int) -> Any:
        return self.context.get_constant(types.int64, number)

    def pointer(self, address: Any, item_type: Any, index: Any = None) -> Any:
        """Return a pointer to one of the items that lie at an address."""
        pointer_type = self.context.get_data_type(item_type).as_pointer()
        first = self.builder.inttoptr(address, pointer_type)
        return first if index is None else self.builder.gep(first, [index])

    def load(self, address: Any, item_type: Any, index: Any) -> Any:
        """Return one of the items that lie at an address."""
        pointer = self.pointer(address, item_type, index)
        return self.context.unpack_value(self.builder, item_type, pointer)

    def item_bytes(self, item_type: Any) -> int:
        return int(self.context.get_abi_sizeof(self.context.get_data_type(item_type)))

    def product(self, factors: list[Any]) -> Any:
        result = self.integer(1)
        for factor in factors:
            result = self.builder.mul(result, factor)
        return result
