"""Checks new results: that they repeat in a fresh copy of the program, and in this process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from simkit._engine.checks.causes import KEEPS_STATE, between_processes, not_reproducible
from simkit._engine.checks.mismatches import (
    CONTRADICTIONS,
    Mismatch,
    MismatchKind,
    RepeatFindings,
    first_of_each_producer,
)
from simkit._engine.checks.originals import (
    Comparison,
    EarlyCalls,
    compare_with_originals,
    quick_enough,
)
from simkit._engine.checks.repeatability import error_if_unrepeatable
from simkit._engine.checks.repeats import Repeater, fresh_copy_name, repeating
from simkit._engine.checks.sampling import (
    DISCRETE_SAMPLE,
    Sample,
    Spans,
    covered_spans,
    first_of_each_error,
    neighbours_among,
    only,
)
from simkit._engine.garbage import collector_paused
from simkit._engine.plan.coverage import Span
from simkit._engine.plan.plan import Producer
from simkit._engine.plan.work import USUAL_COPY, Work
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.replicate.setups import DROPS_SETUPS
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.origins import Origins
from simkit._engine.store.rows import StoredPiece
from simkit._spec.errors import StudyError

# One replicate in a hundred is repeated, to find randomness that only some of them meet.
_ONE_IN = 100
_MOST_REPEATED = 100
# Late among the replicates, but never the very last: the last of a chunk can be right by chance.
_LATE = 0.999
# Only a closer look tells a warm start from rounding, and each producer gets this many.
_MISMATCHES_EXAMINED = 3
_ERRORS_REPEATED = 10  # For each producer.
# A check that need not be complete gets some seconds, and a share of the time that the work took.
_BASE_SECONDS = 2.0
_SHARE_OF_THE_WORK = 0.01
_MOST_SECONDS = 60.0

Unconfirmed = dict[int, list[StoredPiece]]
"""The stored pieces that have yet to be checked, by the number of their series."""


class Refusal(NamedTuple):
    """Why some series' new results cannot be used."""

    series_numbers: list[int]
    error: StudyError


@dataclass(frozen=True)
class BegunEarly:
    """What a `NewResultsCheck` shares with the calls that are made for it beside the work."""

    fresh_copy: str = field(default_factory=fresh_copy_name)
    """Names the copy of the program in which workers repeat new results."""
    own_calls: EarlyCalls = field(default_factory=EarlyCalls)


@collector_paused()
def unconfirmed_in(inventory: Inventory) -> Unconfirmed:
    """Return the pieces that are new in this run, or that an interrupted run left unchecked."""
    unconfirmed: Unconfirmed = {}
    for number, stored_pieces in enumerate(inventory.stored):
        if new := [stored for stored in stored_pieces if not stored.is_confirmed]:
            unconfirmed[number] = new
    return unconfirmed


def expected_repeats(inventory: Inventory, to_come: list[Work], copy_name: str) -> list[Work]:
    """Return the first repeats of the check that will follow some works, if none of them fails."""
    new: dict[int, list[Span]] = {n: list(each) for n, each in unconfirmed_in(inventory).items()}
    for work in to_come:
        for series in work.series:
            new.setdefault(series.number, []).append(work)
    spans = {number: _late_among(covered_spans(new[number])) for number in sorted(new)}
    return repeating(inventory, spans, copy_name, backwards=True)


def _late_among(spans: list[range]) -> list[range]:
    """Return which of a series' new replicates to repeat."""
    count = min(max(1, sum(map(len, spans)) // _ONE_IN), _MOST_REPEATED)
    return neighbours_among(spans, count, _LATE)


class NewResultsCheck:
    """Checks unconfirmed pieces, with the pool that computed them."""

    @collector_paused()
    def __init__(
        self,
        unconfirmed: Unconfirmed,
        inventory: Inventory,
        origins: Origins,
        dispatcher: Dispatcher,
    ) -> None:
        self._unconfirmed = unconfirmed
        self._inventory = inventory
        self._plan = inventory.plan
        self._origins = origins
        self._dispatcher = dispatcher
        self._samples = {n: Sample(inventory, n, new) for n, new in unconfirmed.items()}
        self._errors = self._distinct_errors()
        computing = sum(stored.seconds for new in unconfirmed.values() for stored in new)
        elapsed = computing / dispatcher.slots()
        self._seconds = min(_BASE_SECONDS + _SHARE_OF_THE_WORK * elapsed, _MOST_SECONDS)

    def run(
        self,
        first_call_seconds: Mapping[Producer, float],
        begun: BegunEarly,
        *,
        ran_the_originals: bool,
    ) -> Refusal | None:
        """Make each check in turn, and stop at the first that fails.

        The pool `ran_the_originals` if it called the user's own objects, and not copies of them.
        """
        versions = self._plan.versions
        running_changes_objects = ran_the_originals and versions.state.has_changed()

        # This process makes its own calls while it waits for the workers' last repeats.
        @functools.cache
        def call_originals() -> Comparison:
            quick = quick_enough(self._inventory, self._unconfirmed, first_call_seconds)
            samples = {number: self._samples[number] for number in quick}
            return compare_with_originals(
                self._inventory, samples, self._errors, self._seconds, begun.own_calls
            )

        findings = self._repeat_backwards(
            begun.fresh_copy, meanwhile=None if ran_the_originals else call_originals
        )
        if refusal := self._refuse_unrepeatable(findings):
            return refusal
        if contradictions := findings.of_kind(*CONTRADICTIONS):
            if ran_the_originals and not running_changes_objects and not versions.uses_sets:
                # Nothing is kept between calls, so the program just does not survive being copied.
                # With workers=0 it does not have to. But a setup that a call has altered is kept.
                self._drop_setups(contradictions[0])
                findings = self._repeat_backwards(USUAL_COPY)
            return self._refuse_contradictions(findings)

        of_originals = RepeatFindings()
        if not ran_the_originals:
            of_originals, running_changes_objects = call_originals()
            # An error that has gone on a worker too was a passing one, and is no sign of a fault.
            passing = {m.series_number for m in findings.of_kind(MismatchKind.NO_LONGER_RAISES)}
            of_originals.forget(passing)

        # State can make this process differ from a worker too, so it is the first to be blamed.
        if running_changes_objects and (
            refusal := self._refuse_contradictions(self._repeat_each_alone())
        ):
            return refusal
        return self._refuse_other_than_originals(of_originals)

    def _drop_setups(self, mismatch: Mismatch) -> None:
        """Have this process forget its setups. A pool takes only work, so that carries the word."""
        if any(stages.setup for stages in self._plan.program.stages.values()):
            work = self._plan.work([mismatch.series_number], only(mismatch.replicate))
            list(self._dispatcher.run([work._replace(tag=DROPS_SETUPS)]))

    def _distinct_errors(self) -> Spans:
        """Return a replicate for each way in which a producer has raised."""
        tracebacks: dict[Producer, set[str]] = {}
        spans: Spans = {}
        for number, new in self._unconfirmed.items():
            if not any(stored.has_failures for stored in new):
                continue
            for traceback, replicate in first_of_each_error(self._inventory.journal, new).items():
                known = tracebacks.setdefault(self._plan.producer(number), set())
                if traceback not in known and len(known) < _ERRORS_REPEATED:
                    known.add(traceback)
                    spans.setdefault(number, []).append(only(replicate))
        return spans

    def _repeat_backwards(
        self, copy_name: str, meanwhile: Callable[[], object] | None = None
    ) -> RepeatFindings:
        """Repeat late replicates of every series, with cells and estimators in reverse order.

        If a component remembers earlier calls, it then remembers other ones than the first time.
        """
        repeater = Repeater(self._inventory, self._dispatcher)
        samples = self._samples
        with collector_paused():
            spans = {number: _late_among(sample.all_spans) for number, sample in samples.items()}
        repeater.compare(spans, copy_name=copy_name, backwards=True, meanwhile=meanwhile)
        discrete = sorted(repeater.findings.discrete_series)
        too_few = [number for number in discrete if sum(map(len, spans[number])) < DISCRETE_SAMPLE]
        spans = {number: samples[number].spans(DISCRETE_SAMPLE, _LATE) for number in too_few}
        repeater.compare(spans, copy_name=copy_name, backwards=True)
        repeater.compare(self._errors, copy_name=copy_name)
        for number, reads in repeater.findings.reads.items():
            self._origins.record(number, reads)  # A file that has just changed is noticed so.
        return repeater.findings

    def _repeat_each_alone(self) -> RepeatFindings:
        """Repeat a replicate of each series as a program's only call, as far as time allows.

        A cell may inherit the same thing from its neighbours on either side, which the reverse
        order does not show.
        """
        spans = {
            number: sample.spans(1, _LATE)
            for number, sample in self._samples.items()
            if self._plan.producer(number).dgp not in self._dispatcher.slow_setups
        }
        repeater = Repeater(self._inventory, self._dispatcher)
        repeater.compare_each_alone(spans, self._seconds)
        return repeater.findings

    def _refuse_unrepeatable(self, findings: RepeatFindings) -> Refusal | None:
        """Look closer at the worst mismatches, and refuse code that differs within one process."""
        worst_first = findings.of_kind(
            *CONTRADICTIONS, MismatchKind.ROUNDING, MismatchKind.NO_LONGER_RAISES
        )
        for mismatch in first_of_each_producer(self._plan, worst_first, _MISMATCHES_EXAMINED):
            if error := error_if_unrepeatable(mismatch, self._inventory, self._dispatcher):
                return self._refusal(mismatch, findings, error)
        return None

    def _refuse_contradictions(self, findings: RepeatFindings) -> Refusal | None:
        """Refuse new results that came out differently when repeated, and name likely causes."""
        contradictions = findings.of_kind(*CONTRADICTIONS)
        if not contradictions:
            return None
        mismatch = contradictions[0]
        # With workers=0, the copy of a program that uses sets runs in another process.
        causes = self._causes(mismatch, findings, mention_settings=self._plan.versions.uses_sets)
        advice = f"{causes} Otherwise: {KEEPS_STATE}" if causes else KEEPS_STATE
        explanation = (
            f"in a fresh copy of the program, {mismatch.description}. {advice}{mismatch.advice}"
        )
        error = not_reproducible(
            self._plan, mismatch.series_number, mismatch.replicate, explanation
        )
        return self._refusal(mismatch, findings, error)

    def _refuse_other_than_originals(self, findings: RepeatFindings) -> Refusal | None:
        """Refuse results in which workers differ from the user's own objects in this process."""
        # An error that comes only in this process is no evidence, since it may lack a data file.
        mismatches = findings.of_kind(MismatchKind.OTHER_VALUE, MismatchKind.NO_LONGER_RAISES)
        if not mismatches:
            return None
        mismatch = mismatches[0]
        if mismatch.kind is MismatchKind.OTHER_VALUE:
            what = f"differs between this process and a worker: {mismatch.description}"
        else:
            what = f"works in this process, but on a worker it raises {mismatch.description}"
        title = self._plan.title_with_levels(mismatch.series_number)
        causes = self._causes(mismatch, findings, mention_settings=True)
        error = StudyError(
            f"Replicate {mismatch.replicate} of {title} {what}. {causes} If it uses an object that "
            f"does not survive pickling, make that in setup, or use workers=0.{mismatch.advice}"
        )
        return self._refusal(mismatch, findings, error)

    def _refusal(self, mismatch: Mismatch, findings: RepeatFindings, error: StudyError) -> Refusal:
        """Return a refusal of every producer that differs, since the cause may be in their dgp."""
        differing = [mismatch, *findings.of_kind(*CONTRADICTIONS)]
        producers = {self._plan.producer(other.series_number) for other in differing}
        return Refusal([n for n in self._unconfirmed if self._plan.producer(n) in producers], error)

    def _causes(
        self, mismatch: Mismatch, findings: RepeatFindings, *, mention_settings: bool
    ) -> str:
        number = mismatch.series_number
        first_time = dict(self._inventory.journal.origins()[self._unconfirmed[number][0].origin])
        second_time = self._origins.as_stored(findings.reads.get(number, frozenset()))
        differing = [i for i, state in second_time if first_time.get(i, state) != state]
        return between_processes(self._plan, number, differing, mention_settings=mention_settings)
