"""Keeps a number of jobs in a batch system, and gives up if none of them can ever run."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from simkit._engine.pools.batch.listing import job_number
from simkit._engine.pools.batch.system import BatchSystem, Job, RefusedError
from simkit._spec.errors import RunError

# A job has ended if its workers are gone for this long, which is more than a restart takes.
_ABSENCE_SECONDS = 30.0
_SECONDS_BETWEEN_LISTINGS = 30.0  # A listing loads a controller that all users share.
_SECONDS_BETWEEN_WARNINGS = 300.0
_DELAYS = (2.0, 8.0, 30.0, 120.0, 300.0)
"""The seconds before another try, after one failure in a row, after two, and so on."""
_MOST_DEATHS = 3
_MOST_REFUSALS = 8  # With those delays, this outlasts an outage of a quarter of an hour.
_MOST_REFUSALS_AT_START = 2  # The cause is then most likely in the profile.
_CANCELLING_THREADS = 8


@dataclass
class _Place:
    """Holds one of the jobs that a profile asks for, and then each that replaces it."""

    job: Job | None = None
    deaths: int = 0
    """How many of its jobs in a row have ended before they connected."""
    empty_until: float = -math.inf


class Jobs:
    """The jobs of one cluster. Its methods are given the time, in seconds from any origin."""

    def __init__(self, system: BatchSystem, count: int, warn: Callable[[str], None]) -> None:
        self.has_started = False
        """Whether any job has been accepted."""
        self._system = system
        self._places = [_Place() for _ in range(count)]
        self._warn = warn
        self._warned_at: dict[str, float] = {}
        self._refusals = 0
        """How many submissions in a row were refused."""
        self._submit_at = -math.inf
        self._list_at = -math.inf

    def submit_one(self, now: float) -> bool:
        """Submit a job if one is due, and return whether one was accepted.

        Raise `RunError` if no job is left, and the batch system keeps refusing.
        """
        due = [place for place in self._places if place.job is None and now >= place.empty_until]
        if not due or now < self._submit_at:
            return False
        try:
            min(due, key=lambda place: place.deaths).job = self._system.submit()
        except RefusedError as refusal:
            self._record_refusal(refusal, now)
            return False
        self.has_started = True
        self._refusals = 0
        self._list_at = now  # Only a job that has been listed can be missed from a later list.
        return True

    def _record_refusal(self, refusal: RefusedError, now: float) -> None:
        self._refusals += 1
        self._submit_at = now + _delay_after(self._refusals)
        most = _MOST_REFUSALS if self.has_started else _MOST_REFUSALS_AT_START
        if self._refusals >= most and not self._jobs():
            raise RunError(
                f"it has no jobs, and the batch system refused {self._refusals} in a row: {refusal}"
            )
        if self.has_started:
            text = f"The batch system refused a job, which will be submitted again: {refusal}"
            self._warn_now_and_then("refusal", text, now)

    def remove_ended(self, now: float) -> None:
        """Cancel the jobs that have ended, so that others are due in their places.

        Raise `RunError` if the jobs of every place keep ending before they connect.
        """
        connected = self._system.connected()
        unconnected = [job for job in self._jobs() if job.name not in connected]
        unlisted = self._gone_from_listing(unconnected, now)
        for place in self._places:
            job = place.job
            if job is None:
                continue
            if job.name in connected:
                job.last_connected = now
                place.deaths = 0
            elif job.id in unlisted or job.log.shows_an_end() or _has_stayed_away(job, now):
                if job.last_connected is None:
                    self._record_death(place, job, now)
                self._system.cancel(job)
                place.job = None

    def _gone_from_listing(self, jobs: list[Job], now: float) -> set[str]:
        """Return the ids of those jobs that the batch system says have ended, if it is time to ask.

        A job that was never listed is left alone: it may be on a server that the list leaves out.
        """
        if not jobs or now < self._list_at:
            return set()
        self._list_at = now + _SECONDS_BETWEEN_LISTINGS
        listed = self._system.listed()
        if listed is None:
            return set()
        gone = set()
        for job in jobs:
            may_yet_run = listed.get(job_number(job.id) or "")
            job.was_listed |= may_yet_run is not None
            if job.was_listed and not may_yet_run:
                gone.add(job.id)
        return gone

    def _record_death(self, place: _Place, job: Job, now: float) -> None:
        place.deaths += 1
        place.empty_until = now + _delay_after(place.deaths)
        if lines := job.log.last_lines():
            cause = f"Its last lines were:\n{textwrap.indent(lines, '    ')}"
        else:
            cause = (
                "It left no message, so look in the batch system's log. It may have been killed, "
                f"or be unable to see {self._system.folder.parent} (see shared_temp_directory)."
            )
        if all(other.deaths >= _MOST_DEATHS for other in self._places):
            raise RunError(
                f"its jobs keep ending before a worker connects. The last was job {job.id}. {cause}"
            )
        text = f"Job {job.id} ended before a worker connected, and will be replaced. {cause}"
        self._warn_now_and_then("death", text, now)

    def _warn_now_and_then(self, subject: str, text: str, now: float) -> None:
        if now > self._warned_at.get(subject, -math.inf) + _SECONDS_BETWEEN_WARNINGS:
            self._warned_at[subject] = now
            self._warn(text)

    def _jobs(self) -> list[Job]:
        return [place.job for place in self._places if place.job is not None]

    def cancel_all(self) -> None:
        """Cancel every job."""
        with ThreadPoolExecutor(_CANCELLING_THREADS) as threads:
            list(threads.map(self._system.cancel, self._jobs()))


def _delay_after(failures: int) -> float:
    return _DELAYS[min(failures, len(_DELAYS)) - 1]


def _has_stayed_away(job: Job, now: float) -> bool:
    return job.last_connected is not None and now > job.last_connected + _ABSENCE_SECONDS
