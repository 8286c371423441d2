"""Opens the memory in which numpy's SFC64 keeps its state.

The state is set before every call of a component. Writing it straight into memory takes a tenth of
the time that the ``state`` property does. numpy publishes the address, but not the layout.
"""

import ctypes

import numpy as np

from simkit._spec.errors import RunError

STATE_WORDS = 5
"""Four words of state, then one with a flag and a buffered half-word, which simkit keeps at 0."""
STATE_BYTES = 8 * STATE_WORDS


def state_memory(generator: np.random.BitGenerator) -> memoryview:
    """Return an SFC64's state as writable bytes, having overwritten it to check the layout.

    The view is valid only while the generator lives.
    """
    memory = (ctypes.c_char * STATE_BYTES).from_address(generator.ctypes.state_address)
    view = memoryview(memory).cast("B")
    view[:] = np.array([1, 2, 3, 4, 0], dtype=np.uint64).tobytes()
    state = generator.state
    if state["state"]["state"].tolist() != [1, 2, 3, 4] or state["has_uint32"]:
        raise RunError(f"simkit does not know how numpy {np.__version__} lays out SFC64.")
    return view
