"""Keeps a large program on the scheduler, from which each worker fetches it when it needs it.

The client sends it once, and the scheduler writes that one copy to every connection. As a dask
future it would come from other workers instead, which are slow to answer while they compute.
"""

from __future__ import annotations

from typing import Any

from distributed import SchedulerPlugin
from distributed.protocol.serialize import to_serialize
from distributed.utils import sync

from simkit._engine.shipping.packing import PickledProgram


class _ProgramStore(SchedulerPlugin):
    """The scheduler's side. It holds each pickle as it arrived, and never loads one."""

    name = "simkit-programs"
    idempotent = True  # Several runs may share a scheduler, and so this store.

    def __init__(self) -> None:
        self._payloads: dict[str, Any] = {}
        self._owners: dict[str, str] = {}

    async def start(self, scheduler: Any) -> None:
        scheduler.handlers["simkit_put_program"] = self._put
        scheduler.handlers["simkit_get_program"] = self._get
        scheduler.handlers["simkit_drop_program"] = self._drop

    def remove_client(self, scheduler: Any, client: str) -> None:
        """Drop the programs of a client that has left, even one that was killed."""
        for program, owner in list(self._owners.items()):
            if owner == client:
                self._drop(program)

    def _put(self, program: str, owner: str, payload: Any) -> None:
        self._payloads[program] = payload
        self._owners[program] = owner

    def _get(self, program: str) -> Any:
        return self._payloads.get(program)

    def _drop(self, program: str) -> None:
        self._payloads.pop(program, None)
        self._owners.pop(program, None)


def upload(client: Any, pickled: PickledProgram) -> PickledProgram:
    """Leave a program's payload with the scheduler, and return the program without it."""
    client.register_plugin(_ProgramStore())
    # Marked so, it travels as a frame of its own, which the scheduler passes on without a copy.
    payload = to_serialize(pickled.payload)  # type: ignore[no-untyped-call]
    put = client.scheduler.simkit_put_program
    client.sync(put, program=pickled.id, owner=client.id, payload=payload)
    return pickled._replace(payload=None)


def discard(client: Any, pickled: PickledProgram) -> None:
    """Have the scheduler drop a program that was uploaded."""
    client.sync(client.scheduler.simkit_drop_program, program=pickled.id)


class FetchingError(Exception):
    """A worker did not get a program from the scheduler."""


def with_payload(worker: Any, pickled: PickledProgram) -> PickledProgram:
    """Return a program with its payload, which a worker fetches if it was uploaded."""
    if pickled.payload is not None:
        return pickled
    try:
        payload = sync(worker.loop, worker.scheduler.simkit_get_program, program=pickled.id)
    except OSError as error:
        raise FetchingError(str(error)) from error
    if payload is None:
        raise FetchingError("the scheduler no longer has it")
    return pickled._replace(payload=payload)
