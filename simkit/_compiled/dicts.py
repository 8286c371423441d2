"""Reads numba's typed dicts. Their own methods would be compiled anew in every process."""

from typing import Any

from simkit._compiled.jit import kernel


@kernel()
def entries(typed_dict: Any) -> list[tuple[Any, Any]]:
    """Return the keys and values, in order."""
    return list(typed_dict.items())
