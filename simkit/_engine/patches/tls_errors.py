"""Keeps the failure of one TLS connection from closing the others in its thread.

OpenSSL has one queue of errors for each thread. Recent Pythons leave a broken pipe in it, and then
report it for the next connection that has nothing to read (CPython's issue 148594). So a worker
that ended could cut the client off from its scheduler. dask has no hook for a closing connection.
"""

import functools
import ssl
from contextlib import suppress

from tornado.iostream import SSLIOStream


@functools.cache
def keep_tls_errors_apart() -> None:
    """Have every TLS stream of this process empty the queue as it closes."""
    close_fd = SSLIOStream.close_fd
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_forget_errors(stream: SSLIOStream) -> None:
        close_fd(stream)
        with suppress(ssl.SSLError):  # Python has no call for this, but this failure does it.
            context.set_ciphers("no such cipher")

    SSLIOStream.close_fd = close_and_forget_errors  # type: ignore[method-assign, assignment]
