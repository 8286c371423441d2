"""Decides, from the deaths of worker processes, which calls are not to be made again."""

from __future__ import annotations

from collections.abc import Iterable

from simkit._engine.plan.work import CallId, DataCell, Death, Incident, Work
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import RunError
from simkit._spec.record import Status

_UNEXPLAINED_DEATHS_PER_SLOT = 8  # In a row, before the run gives up.


class Deaths:
    """What the deaths in one run have shown."""

    def __init__(self) -> None:
        self._crashed_once: set[CallId] = set()
        self._known_to_crash: dict[DataCell, dict[CallId, Incident]] = {}
        self._unexplained_in_a_row = 0

    def known_to_crash(self, works: Iterable[Work]) -> dict[CallId, Incident]:
        """Return the calls that a task with some works must record as failed, and not make."""
        calls: dict[CallId, Incident] = {}
        for cell in self._known_to_crash.keys() & {work.cell for work in works}:
            calls |= self._known_to_crash[cell]
        return calls

    def record_progress(self) -> None:
        """Record that some task has given results."""
        self._unexplained_in_a_row = 0

    def record(self, death: Death, unfinished: list[Work], slots: int) -> None:
        """Record the death of a task that has left some works `unfinished`."""
        call_id = death.call_id
        if call_id is None:
            self._record_unexplained(death, slots)
        elif death.incident.status is Status.CRASH and call_id not in self._crashed_once:
            # A process can be killed from outside at any moment, so a call must crash twice.
            self._crashed_once.add(call_id)
        else:
            for work in unfinished:
                # A batched call goes by one replicate of its block, which may lie outside the work.
                if work.start - BLOCK < call_id.replicate < work.stop + BLOCK:
                    self._known_to_crash.setdefault(work.cell, {})[call_id] = death.incident

    def _record_unexplained(self, death: Death, slots: int) -> None:
        self._unexplained_in_a_row += 1
        if self._unexplained_in_a_row > _UNEXPLAINED_DEATHS_PER_SLOT * max(1, slots):
            raise RunError(
                f"Work keeps failing outside any replicate: {death.incident.message}. Look at "
                "the study's setup, the workers' memory and their logs. Finished work is kept."
            )
