"""Stops glibc from handing freed memory back to the system, only to ask for it again."""

import functools

import numpy as np

_LARGE_BLOCK_BYTES = 30 * 2**20
"""Just within the 32 MiB up to which glibc adapts."""


@functools.cache
def keep_freed_memory() -> None:
    """Allocate and free one large block, which is never touched and so costs nothing.

    glibc then keeps about twice that much free memory. Otherwise each fit, and each chunk of large
    data sets, would fault its pages in again, which can double its time.
    """
    np.empty(_LARGE_BLOCK_BYTES, dtype=np.uint8)
