"""What the steps of a run share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from simkit._engine.checks.confirming import BegunEarly
from simkit._engine.garbage import records_spared
from simkit._engine.plan.plan import Plan, Producer
from simkit._engine.plan.repeats_plan import RepeatsPlan
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import Pool
from simkit._engine.pools.session import Session
from simkit._engine.progress import Progress
from simkit._engine.protocol.components import protocol_of
from simkit._engine.running.describing import describe_run
from simkit._engine.store.assembling.shapes import Shapes
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal
from simkit._engine.store.manifest import Manifest
from simkit._engine.store.origins import Origins

_SERIES_OF_A_WIDE_STUDY = 5000


class Workers(NamedTuple):
    """A pool that has been started, and the dispatcher that feeds it."""

    pool: Pool
    dispatcher: Dispatcher


@dataclass
class Run:
    """One attempt to bring a study's journal up to date. Series are known by their numbers."""

    plan: Plan
    journal: Journal
    session: Session
    progress: Progress
    workers: Callable[[], Workers]
    """Starts the pool on its first call, so a run that never calls it starts no cluster."""
    publishes: bool
    """Whether the manifest is stored, which makes this the run that `sk.load` reads."""
    origins: Origins
    manifest: Manifest
    inventory: Inventory
    shapes: Shapes
    why_set_aside: dict[int, str] = field(default_factory=dict)
    """For the series whose stored results this run has found to be stale."""
    retry_from: dict[int, int] = field(default_factory=dict)
    """The series whose stored failures are to be computed again, from some replicate on."""
    given_up: set[str] = field(default_factory=set)
    """The estimators that have failed so often, with no success, that they get no more work."""
    first_call_seconds: dict[Producer, float] = field(default_factory=dict)
    """The longest that each has taken to start, with its setup."""
    next_check: BegunEarly = field(default_factory=BegunEarly)
    """For the next check of new results."""


@contextmanager
def open_run(
    plan: Plan, journal: Journal, session: Session, *, publish: bool, file: str | None
) -> Iterator[Run]:
    """Register a plan's series in the journal. On leaving, close the pool if one was started."""
    part = " (simulated values)" if isinstance(plan, RepeatsPlan) else ""
    progress = Progress(plan.study.name + part, enabled=session.progress, place=session.place)
    origins = Origins(plan)
    ids = journal.series.register(plan.keys_and_versions())
    manifest = describe_run(plan, ids, file)
    if publish:
        with plan.versions.state.as_declared():
            manifest["about"]["protocol"] = protocol_of(plan.study)
    with ExitStack() as stack:
        if len(plan.wanted) >= _SERIES_OF_A_WIDE_STUDY:
            stack.enter_context(records_spared())

        @functools.cache
        def workers() -> Workers:
            pool = stack.enter_context(closing(session.pool(plan)))
            return Workers(pool, Dispatcher(plan, pool, progress))

        yield Run(
            plan=plan,
            journal=journal,
            session=session,
            progress=progress,
            workers=workers,
            publishes=publish,
            origins=origins,
            manifest=manifest,
            inventory=Inventory(plan, journal, ids),
            shapes=Shapes(manifest),
            retry_from=dict.fromkeys(range(len(plan.wanted)), 0) if session.retry else {},
        )
