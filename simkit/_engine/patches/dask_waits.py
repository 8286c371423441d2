"""Shortens dask's fixed waits, in the processes that simkit starts for a local cluster.

dask holds a message back for up to 10 ms on each of a task's four hops, to send it with others.
That is most of the time of a small run, whose few tasks follow one another. It also looks only
every 50 ms whether a worker has started. No setting changes either.
"""

from distributed.batched import BatchedSend
from distributed.nanny import WorkerProcess

_SECONDS_BETWEEN_LOOKS = 0.005


def shorten_waits() -> None:
    """Have every stream of this process, present or future, send each message at once."""
    always_zero = property(lambda _: 0, lambda _, _seconds: None)
    BatchedSend.interval = always_zero  # type: ignore[assignment,unused-ignore]
    WorkerProcess._init_msg_interval = _SECONDS_BETWEEN_LOOKS
