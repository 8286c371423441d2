"""Brings one study's journal up to the wanted replicate counts."""

from __future__ import annotations

import dataclasses
import functools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress

from simkit._engine.checks.confirming import NewCheck
from simkit._engine.checks.probes import choose, run_probes
from simkit._engine.checks.shared_draws import dgps_that_share_draws
from simkit._engine.checks.staleness import StoredCheck, Verdict, set_aside_earlier
from simkit._engine.checks.truths import check_truths
from simkit._engine.fingerprints.inputs import listing, states_of
from simkit._engine.plan.plan import Plan
from simkit._engine.plan.work import Output, Piece, Work, results_in
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import InProcessPool, Pool
from simkit._engine.pools.session import Session
from simkit._engine.progress import Progress
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Entry, Journal
from simkit._engine.store.limits import check_size
from simkit._engine.store.manifest import Manifest, describe_run, renumbered, series_in
from simkit._engine.store.origins import Origins, Survey
from simkit._engine.store.shapes import Shapes
from simkit._spec.errors import RunError, StudyError, counted
from simkit._spec.record import Status

_COMMIT_INTERVAL = 1.0
_QUICK_CHECK = 3.0  # Seconds of checking that a run with nothing to compute spends in this process.
# An estimator is given up after this many calls, and this many in every cell, with no success.
_ATTEMPTS, _ATTEMPTS_A_CELL = 100, 10
# A run of more seconds than this first checks so many replicates of every cell.
_LONG_RUN, _EARLY_REPLICATES = 120.0, 3


class ChangedMeanwhileError(RunError):
    """A file changed during the run, so that its results come from different contents."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"While the study was running, {what} changed. Run it again once that has stopped: "
            "what came from other contents is then computed anew."
        )
        self.what = what


class Engine(ExitStack):
    """Runs what is missing. It asks the session for a pool only if something is."""

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        session: Session,
        *,
        publish: bool = True,
        file: str | None = None,
    ) -> None:
        super().__init__()
        self._plan, self._journal, self._session = plan, journal, session
        self._progress = Progress(plan.study.name, enabled=session.progress)
        self._retry, self._publish = session.retry, publish
        self._origins = Origins(plan)
        self._running: tuple[Pool, Dispatcher] | None = None
        self._given_up: set[str] = set()
        self._healed: set[int] = set()
        self._reasons: dict[int, str] = {}
        self._first_calls: dict[object, float] = {}
        self._ids = journal.register(plan.keys_and_versions())
        self.manifest: Manifest = describe_run(plan, self._ids, file)
        self._inventory = Inventory(plan, journal, self._ids)
        self._shapes = Shapes(self.manifest)
        self._verified, self._probed = self._inventory.empty, False

    def _register_again(self) -> None:
        """Take note that series have been set aside, or brought back."""
        plan, before = self._plan, self._ids
        self._ids = self._journal.register(plan.keys_and_versions())
        self.manifest = renumbered(self.manifest, dict(zip(before, self._ids, strict=True)))
        self._inventory = Inventory(plan, self._journal, self._ids)
        self._shapes = Shapes(self.manifest)

    def _started(self) -> tuple[Pool, Dispatcher]:
        if self._running is None:
            pool = self.enter_context(closing(self._session.pool(self._plan)))
            self._running = pool, Dispatcher(self._plan, pool, self._progress)
        return self._running

    @property
    def dispatcher(self) -> Dispatcher:
        return self._started()[1]

    def fill(self, counts: Sequence[int]) -> None:
        """Compute each data cell's replicates up to its count, and put the counts in `manifest`."""
        self._check_size(counts, with_stored=self._verified)
        if not self._verified:
            more_to_do = self._retry or bool(self._missing(counts))
            if more_to_do or not self._holds_here:
                self._verify()
                self._verified = True
            self._check_size(counts)
        retries = self._retries(counts)
        works = self._missing(counts)
        self._announce(counts, works, retries)
        total = results_in(works + retries)
        self.manifest["counts"] = list(counts)
        if self._publish:
            self._journal.add_manifest(self.manifest)
        if works and not self._probed:
            self._probe(works, counts)
            self._check_early(counts)
            works = self._missing(counts)
        self._retry, self._healed = False, set()
        if works or retries:
            self._store(self.dispatcher.run(works + retries, total=total))
        self._note_shared_draws(counts)

    def _note_shared_draws(self, counts: Sequence[int]) -> None:
        about, found = self.manifest["about"], dgps_that_share_draws(self._plan, counts)
        if found != about["shared_draws"]:
            about["shared_draws"] = found
            if self._publish:
                self._journal.add_manifest(self.manifest)

    def confirm(self) -> None:
        """Check the results that are new, and refuse a component whose results do not repeat."""
        check = NewCheck(self._plan, self._journal, self._inventory, self._origins)
        if check.unchecked:
            pool, dispatcher = self._started()
            refusal = check.run(
                dispatcher, self._first_calls, has_originals=pool.runs_the_originals
            )
            if changed := self._origins.changed_meanwhile():
                raise ChangedMeanwhileError(listing(changed))
            if refusal is not None:
                self._set_aside(refusal.numbers)
                if self._publish:
                    self._journal.add_manifest(self.manifest)
                raise refusal.error
            origins = self._journal.origins().items()
            settled = {id_: self._origins.without_scratch(origin) for id_, origin in origins}
            new = (block for blocks in check.unchecked.values() for block in blocks)
            self._journal.mark_verified((block, settled[block.origin]) for block in new)
            self._inventory = Inventory(self._plan, self._journal, self._ids)
        check_truths(self._plan, self._inventory)

    def _missing(self, counts: Sequence[int]) -> list[Work]:
        works = self._inventory.missing(counts)
        return (
            _keeping(works, lambda label: label not in self._given_up) if self._given_up else works
        )

    def _retries(self, counts: Sequence[int]) -> list[Work]:
        if self._retry:
            every = range(len(self._plan.wanted))
            return self._inventory.failed(every, counts, Status.ERROR, Status.TIMEOUT, Status.CRASH)
        return self._inventory.failed(sorted(self._healed), counts, Status.ERROR)

    def _check_size(self, counts: Sequence[int], *, with_stored: bool = True) -> None:
        for number, blocks in enumerate(self._inventory.blocks if with_stored else ()):
            for block in blocks:
                self._check_shape(number, block.outputs, block.start)
        plan, folder = self._plan, self._journal.path.parent
        check_size(
            plan.study.name, folder, len(plan.series_of_cell), max(counts), self._shapes.numbers()
        )

    def _check_shape(self, number: int, outputs: tuple[Output, ...], replicate: int) -> None:
        if self._shapes.is_new(number, outputs, replicate):
            known = self._plan.wanted[number].series.known is not None
            self._shapes.add(
                number, outputs, replicate, self._plan.title_with_levels(number), exact=known
            )

    def _stored_check(self, look: Survey) -> StoredCheck:
        self._origins.survey(self._journal.origins().values(), look)
        return StoredCheck(self._plan, self._journal, self._inventory, self._origins)

    def _verify(self) -> None:
        """Set aside the stored results that are out of date, and bring back any that are not."""
        check = self._stored_check(
            states_of if self._session.is_local else self._started()[0].survey
        )
        if doubts := {input_ for inputs in check.doubts.values() for input_ in inputs}:
            self._progress.say(f"verifying the stored results, since {listing(doubts)} changed")
        verdict = check.verify(self.dispatcher)
        self._accept(verdict)
        self._reasons = check.outdated | verdict.stale
        just_now = {self._ids[number] for number in self._reasons}
        self._set_aside(self._reasons)
        self._bring_back(excluded=just_now)

    @functools.cached_property
    def _holds_here(self) -> bool:
        """Whether this process can confirm the stored results, so that no cluster has to start.

        Only the cluster can condemn them, since this machine may lack its data files.
        """
        check, previous = self._stored_check(states_of), self._journal.manifest()
        is_routine = (
            check.is_routine
            and previous is not None
            and series_in(previous) == series_in(self.manifest)
            and previous["whole_floats"] == self.manifest["whole_floats"]
        )
        if check.outdated or not (is_routine or check.seconds() < _QUICK_CHECK):
            return False
        with closing(InProcessPool(self._plan, leave_traces=False)) as pool, suppress(StudyError):
            dispatcher = Dispatcher(self._plan, pool, self._progress)
            verdict = check.verify(dispatcher, _QUICK_CHECK if is_routine else math.inf)
            if not verdict.stale and not verdict.healed:
                self._accept(verdict)
                return True
        return False

    def _accept(self, verdict: Verdict) -> None:
        for warning in verdict.warnings:
            self._progress.warn(warning)
        # A block that is still new has yet to be confirmed.
        self._journal.mark_verified(each for each in verdict.verified if each[0].checked)
        self._healed |= verdict.healed

    def _set_aside(self, numbers: Iterable[int]) -> None:
        if ids := [self._ids[number] for number in numbers]:
            self._journal.retire(ids)
            self._register_again()

    def _bring_back(self, excluded: set[int]) -> None:
        """Use results that were set aside, where they reproduce again and nothing replaces them."""
        plan, journal = self._plan, self._journal
        revived: dict[int, int] = {}
        for candidates in set_aside_earlier(plan, journal, self._inventory):
            ids = [
                0 if n in revived or id_ in excluded else id_ for n, id_ in enumerate(candidates)
            ]
            inventory = Inventory(plan, journal, ids)
            check = StoredCheck(plan, journal, inventory, self._origins, widely=True)
            verdict = check.verify(self.dispatcher)
            self._accept(dataclasses.replace(verdict, warnings=[]))
            verified = {block.series for block, _ in verdict.verified}
            revived |= {number: id_ for number, id_ in enumerate(ids) if id_ in verified}
        if revived:
            journal.retire([self._ids[number] for number in revived], reviving=revived.values())
            self._progress.say("results that were set aside reproduce again, and are used")
            self._register_again()

    def _announce(self, counts: Sequence[int], works: list[Work], retries: list[Work]) -> None:
        reasons = self._inventory.reasons(works, self._reasons)
        reasons += Counter(retries=results_in(retries))
        total, new = sum(counts[w.data_cell] for w in self._plan.wanted), reasons.total()
        if not new:
            self._progress.say(f"reusing all {total:,} results")
        elif new == reasons["new"] == total:
            cells = sum(wanted.series.known is None for wanted in self._plan.wanted)
            self._progress.say(f"computing {total:,} results in {counted(cells, 'cell')}")
        else:
            why = "".join(f"\n  {count:,}: {reason}" for reason, count in reasons.most_common(8))
            self._progress.say(f"reusing {total - new:,} results, and computing {new:,}{why}")

    def _probe(self, works: list[Work], counts: Sequence[int]) -> None:
        """Check each component before the bulk of the work, and give up on hopeless estimators."""
        plan, self._probed = self._plan, True
        firsts: dict[int, int] = {}
        for work in works:
            for series in work.series:
                firsts.setdefault(series.number, work.start)
        self._store(run_probes(plan, self.dispatcher, choose(plan, firsts.items())))
        self._check_size(counts)
        self._shapes.resolve()
        for label in [] if self._retry else self._never_completed():
            cells = sum(w.series.estimator == label and not w.series.known for w in plan.wanted)
            attempts = (
                max(_ATTEMPTS_A_CELL, -(-_ATTEMPTS // cells)) * plan.program.replicates_per_call
            )
            trial = self._inventory.missing([min(count, attempts) for count in counts])
            self._store(self.dispatcher.run(_keeping(trial, label.__eq__)))
            if label in self._never_completed():
                self._given_up.add(label)

    def _check_early(self, counts: Sequence[int]) -> None:
        """Spare a long run from being refused only at its end, where that costs little."""
        is_long = self.dispatcher.seconds_for(self._missing(counts)) > _LONG_RUN
        # The check would have every worker make its setups again.
        if is_long and min(counts) > 10 * _EARLY_REPLICATES and not self.dispatcher.slow_setups:
            self._store(self.dispatcher.run(self._missing([_EARLY_REPLICATES] * len(counts))))
            self.confirm()

    def _never_completed(self) -> list[str]:
        """Return the estimators that have been tried, and have failed every time."""
        completed: dict[str, int] = {}
        for wanted, blocks in zip(self._plan.wanted, self._inventory.blocks, strict=True):
            if blocks and wanted.series.known is None:
                label = wanted.series.estimator
                completed[label] = completed.get(label, 0) + sum(b.completed for b in blocks)
        return [label for label, count in completed.items() if not count]

    def _store(self, arriving: Iterable[list[Piece]]) -> None:
        """Commit pieces about once a second, and whatever is in hand if the run is interrupted."""
        held: list[Entry] = []
        committed = time.monotonic()
        try:
            for pieces in arriving:
                held += map(self._entry, pieces)
                if held and time.monotonic() > committed + _COMMIT_INTERVAL:
                    self._journal.append(held)
                    held, committed = [], time.monotonic()
        finally:
            self._journal.append(held)
        self._inventory = Inventory(self._plan, self._journal, self._ids)

    def _entry(self, piece: Piece) -> Entry:
        first = piece.start + int((piece.status <= Status.WARNED).argmax())
        self._check_shape(piece.series, piece.outputs, first)
        self._origins.note_own_files(piece)
        if piece.tag or piece.setup_seconds:
            component = self._plan.producer(piece.series)
            seconds = piece.setup_seconds + (piece.seconds if piece.tag else 0)
            self._first_calls[component] = max(self._first_calls.get(component, 0), seconds)
        return Entry(self._ids[piece.series], piece, self._origins.of(piece.series, piece.reads))


def _keeping(works: list[Work], wanted: Callable[[str], bool]) -> list[Work]:
    """Return works cut down to some estimators, and to the known values beside them."""
    kept = (
        work._replace(series=tuple(s for s in work.series if s.known or wanted(s.estimator)))
        for work in works
    )
    return [work for work in kept if work.series]
