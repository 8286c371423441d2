"""Checks new results: that they repeat in a fresh copy of the program, and in this process."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from simkit._engine.checks.causes import libraries_set_at_the_top, likely_causes, reached_by
from simkit._engine.checks.repeats import (
    DISCRETE_REPLICATES,
    STATE,
    Mismatch,
    Nature,
    Repeater,
    fresh_copy,
)
from simkit._engine.checks.sampling import first_of_each_error, seconds_each
from simkit._engine.checks.staleness import WIDE
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.progress import Progress
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._engine.store.origins import Origins
from simkit._spec.errors import StudyError

# One replicate in a hundred is repeated, to find randomness that only some of them meet.
_ONE_IN, _MOST_REPEATED = 100, 100
_LATE = 0.999  # The last replicate but one, since the last of a chunk can be right by chance.
_MISMATCHES_EXAMINED = 3  # For each component. Only that tells a warm start from rounding.
_ERRORS_REPEATED = 10  # For each component.
_SLOWEST_CALL_HERE = 60.0  # Seconds. This process may be on a login node.
# A check that need not be complete gets these seconds, and this share of the computing time.
_SECONDS, _SHARE = 2.0, 0.01
_DIFFERENCES = (Nature.OTHER_VALUE, Nature.NOW_RAISES)


class Refusal(NamedTuple):
    """Why some series' new results cannot be used."""

    numbers: list[int]
    error: StudyError


class NewCheck:
    """Checks the blocks that have not been checked yet."""

    def __init__(
        self, plan: Plan, journal: Journal, inventory: Inventory, origins: Origins
    ) -> None:
        self._plan, self._journal, self._inventory = plan, journal, inventory
        self._origins = origins
        self.unchecked: dict[int, list[StoredPiece]] = {
            number: new
            for number, blocks in enumerate(inventory.blocks)
            if (new := [block for block in blocks if not block.checked])
        }
        work = sum(block.seconds for new in self.unchecked.values() for block in new)
        self._seconds = min(_SECONDS + _SHARE * work, _SLOWEST_CALL_HERE)
        self._errors: dict[int, list[range]] = {}
        self._changes_objects = False
        """Whether running has been seen to change anything that the components can reach."""

    def run(
        self, dispatcher: Dispatcher, first_calls: Mapping[object, float], *, has_originals: bool
    ) -> Refusal | None:
        """Make each check in turn. The pool `has_originals` if it calls the user's own objects.

        `first_calls` has the seconds that each component took to start, with its setup.
        """
        versions = self._plan.versions
        self._errors = self._distinct_errors()
        self._changes_objects = has_originals and versions.state.has_changed()
        repeater = self._backwards(dispatcher, fresh_copy())
        refusal = self._unrepeatable(repeater)
        differs = repeater.findings.of_nature(*_DIFFERENCES)
        keeps_nothing = has_originals and not self._changes_objects and not versions.uses_sets
        if refusal is None and differs and keeps_nothing:
            # The program does not survive being copied, which with workers=0 it need not.
            repeater = self._backwards(dispatcher, "")
        refusal = refusal or self._depends_on_history(repeater)
        if refusal is None and not has_originals:
            passing = {m.number for m in repeater.findings.of_nature(Nature.NO_LONGER_RAISES)}
            refusal = self._in_this_process(first_calls, passing)
        if refusal is None and self._changes_objects and not differs:
            refusal = self._each_alone(dispatcher)
        return refusal

    def _repeater(self, dispatcher: Dispatcher) -> Repeater:
        return Repeater(self._plan, self._journal, self._inventory, dispatcher)

    def _distinct_errors(self) -> dict[int, list[range]]:
        """Return a replicate for each way in which a component has raised."""
        seen: dict[object, set[str]] = {}
        found: dict[int, list[range]] = {}
        for number, new in self.unchecked.items():
            known = seen.setdefault(self._plan.producer(number), set())
            for traceback, replicate in first_of_each_error(self._journal, new).items():
                if traceback not in known and len(known) < _ERRORS_REPEATED:
                    known.add(traceback)
                    found.setdefault(number, []).append(range(replicate, replicate + 1))
        return found

    def _backwards(self, dispatcher: Dispatcher, copy: str) -> Repeater:
        """Repeat late replicates of every series, with cells and estimators in reverse order.

        Whatever a component remembers, it then remembers something else.
        """
        repeater = self._repeater(dispatcher)
        samples = {number: repeater.sample(number, new) for number, new in self.unchecked.items()}
        counts = {n: min(max(1, s.size // _ONE_IN), _MOST_REPEATED) for n, s in samples.items()}
        spans = {number: samples[number].spans(count, _LATE) for number, count in counts.items()}
        repeater.compare(spans, copy=copy, backwards=True)
        too_few = sorted(n for n in repeater.findings.discrete if counts[n] < DISCRETE_REPLICATES)
        spans = {number: samples[number].spans(DISCRETE_REPLICATES, _LATE) for number in too_few}
        repeater.compare(spans, copy=copy, backwards=True)
        repeater.compare(self._errors, copy=copy)
        for number, reads in repeater.findings.reads.items():
            self._origins.of(number, reads)  # So that a file which has just changed is noticed.
        return repeater

    def _each_alone(self, dispatcher: Dispatcher) -> Refusal | None:
        """Repeat a replicate of each series as a program's only call, as far as time allows.

        This finds a cell that inherits the same from its neighbours on either side.
        """
        repeater = self._repeater(dispatcher)
        numbers = [
            n for n in self.unchecked if self._plan.producer(n).dgp not in dispatcher.slow_setups
        ]
        spans = {n: repeater.sample(n, self.unchecked[n]).spans(1, _LATE) for n in numbers}
        repeater.compare_alone(spans, self._seconds)
        return self._depends_on_history(repeater)

    def _refusal(self, mismatch: Mismatch, repeater: Repeater, error: StudyError) -> Refusal:
        """Return a refusal of every component that differs, since the cause may be in their dgp."""
        differing = [mismatch, *repeater.findings.of_nature(*_DIFFERENCES)]
        components = {self._plan.producer(each.number) for each in differing}
        return Refusal([n for n in self.unchecked if self._plan.producer(n) in components], error)

    def _unrepeatable(self, repeater: Repeater) -> Refusal | None:
        worst_first = repeater.findings.of_nature(
            *_DIFFERENCES, Nature.ROUNDING, Nature.NO_LONGER_RAISES
        )
        for mismatch in repeater.of_each_component(worst_first, _MISMATCHES_EXAMINED):
            if error := repeater.unrepeatable(mismatch):
                return self._refusal(mismatch, repeater, error)
        return None

    def _depends_on_history(self, repeater: Repeater) -> Refusal | None:
        if not (differing := repeater.findings.of_nature(*_DIFFERENCES)):
            return None
        mismatch = differing[0]
        # With workers=0, the copy of a program that uses sets runs in another process.
        causes = self._causes(mismatch, repeater, with_settings=self._plan.versions.uses_sets)
        error = StudyError(
            f"Replicate {mismatch.replicate} of "
            f"{self._plan.title_with_levels(mismatch.number)} is not "
            f"reproducible: in a fresh copy of the program, {mismatch.text}. "
            + (f"{causes} Otherwise: {STATE}" if causes else STATE)
        )
        return self._refusal(mismatch, repeater, error)

    def _in_this_process(
        self, first_calls: Mapping[object, float], passing_errors: set[int]
    ) -> Refusal | None:
        """Compare what workers computed with the user's own program, as far as time allows."""
        plan, blocks = self._plan, self._inventory.blocks
        costs = {
            number: seconds_each(blocks[number])
            for number in self.unchecked
            if number not in passing_errors and self._may_differ_here(number)
        }
        quick = [
            number
            for number in sorted(costs, key=costs.__getitem__)
            if costs[number] + first_calls.get(plan.producer(number), 0) < _SLOWEST_CALL_HERE
        ]
        if not quick:
            return None
        # These replicates have finished on a worker, so they need no guard.
        with closing(InProcessPool(plan, leave_traces=False, guarded=False)) as pool:
            repeater = self._repeater(Dispatcher(plan, pool, Progress("", enabled=False)))
            # This machine may lack what a setup needs, which is no evidence against the workers.
            with suppress(StudyError):
                self._compare_here(repeater, quick)
            self._changes_objects = plan.versions.state.has_changed()
        differing = repeater.findings.of_nature(Nature.OTHER_VALUE, Nature.NO_LONGER_RAISES)
        if not differing:
            return None
        return self._refusal(differing[0], repeater, self._differs_here(differing[0], repeater))

    def _compare_here(self, repeater: Repeater, cheapest_first: list[int]) -> None:
        plan, deadline = self._plan, time.monotonic() + self._seconds

        def spans(numbers: Iterable[int], count: int) -> dict[int, list[range]]:
            samples = {n: repeater.sample(n, self.unchecked[n]) for n in sorted(numbers)}
            return {number: sample.spans(count, 0) for number, sample in samples.items()}

        def while_there_is_time(numbers: Iterable[int], count: int) -> None:
            if (left := deadline - time.monotonic()) > 0:
                repeater.compare(spans(numbers, count), seconds=left)

        cheapest = {plan.producer(number): number for number in reversed(cheapest_first)}
        repeater.compare(spans(cheapest.values(), 1))
        repeater.compare({n: self._errors[n] for n in cheapest_first if n in self._errors})
        while_there_is_time(set(cheapest_first) - set(cheapest.values()), 1)
        while_there_is_time(repeater.findings.discrete, DISCRETE_REPLICATES)
        # A setting or the order of a set may reach only some replicates.
        libraries = libraries_set_at_the_top(plan)
        exposed = [
            number
            for number in cheapest_first
            if any(
                each.uses_sets or each.libraries & libraries for each in reached_by(plan, number)
            )
        ]
        for count in (DISCRETE_REPLICATES, WIDE):
            while_there_is_time(exposed, count)

    def _may_differ_here(self, number: int) -> bool:
        """Whether a series uses more than simkit's built-ins, which have no settings."""
        return any(
            reached.functions or reached.libraries - {"simkit", "builtins", "numpy", "functools"}
            for reached in reached_by(self._plan, number)
        )

    def _differs_here(self, mismatch: Mismatch, repeater: Repeater) -> StudyError:
        if mismatch.nature is Nature.OTHER_VALUE:
            what = f"differs between this process and a worker: {mismatch.text}"
        else:
            what = f"works in this process, but on a worker it raises {mismatch.text}"
        return StudyError(
            f"Replicate {mismatch.replicate} of "
            f"{self._plan.title_with_levels(mismatch.number)} {what}. "
            f"{self._causes(mismatch, repeater, with_settings=True)} If it uses an object that "
            "does not survive pickling, make that in setup, or use workers=0."
        )

    def _causes(self, mismatch: Mismatch, repeater: Repeater, *, with_settings: bool) -> str:
        number, origin_of = mismatch.number, self._journal.origins()
        then = dict(origin_of[self.unchecked[number][0].origin])
        now = self._origins.portable(repeater.findings.reads.get(number, frozenset()))
        differing = [input_ for input_, state in now if then.get(input_, state) != state]
        return likely_causes(self._plan, number, differing, with_settings=with_settings)
