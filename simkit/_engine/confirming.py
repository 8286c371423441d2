"""Checks new results: that they repeat in a fresh copy of the program, and in this process."""

from __future__ import annotations

import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from simkit._engine.causes import likely_causes
from simkit._engine.dispatch import Dispatcher
from simkit._engine.inventory import Inventory
from simkit._engine.journal import Journal, Stored
from simkit._engine.origins import Origins
from simkit._engine.plan import Plan
from simkit._engine.pools import InProcessPool
from simkit._engine.progress import Progress
from simkit._engine.repeats import (
    DISCRETE_REPLICATES,
    STATE,
    Mismatch,
    Nature,
    Repeater,
    fresh_copy,
)
from simkit._engine.sampling import seconds_each
from simkit._spec.errors import StudyError

# One replicate in a hundred is repeated, to find randomness that only some of them meet.
_ONE_IN, _MOST_REPEATED = 100, 100
_LATE = 0.999  # The last replicate but one, since the last of a chunk can be right by chance.
_MISMATCHES_EXAMINED = 3  # For each component. Only that tells a warm start from rounding.
_SLOWEST_CALL_HERE = 60.0  # Seconds. This process may be on a login node.
_SECONDS_HERE, _SHARE_HERE = 1.0, 0.01  # For further cells: this, and this share of the work.


class Refusal(NamedTuple):
    """Why a component's new results cannot be used."""

    number: int
    error: StudyError


class NewCheck:
    """Checks the blocks that have not been checked yet."""

    def __init__(
        self, plan: Plan, journal: Journal, inventory: Inventory, origins: Origins
    ) -> None:
        self._plan, self._journal, self._inventory = plan, journal, inventory
        self._origins = origins
        self.unchecked: dict[int, list[Stored]] = {
            number: new
            for number, blocks in enumerate(inventory.blocks)
            if (new := [block for block in blocks if not block.checked])
        }
        self._passing_errors: set[int] = set()

    def _repeated(self, dispatcher: Dispatcher, copy: str) -> Repeater:
        repeater = Repeater(self._plan, self._journal, self._inventory, dispatcher)
        findings = repeater.findings
        samples = {number: repeater.sample(number, new) for number, new in self.unchecked.items()}
        counts = {n: min(max(1, s.size // _ONE_IN), _MOST_REPEATED) for n, s in samples.items()}
        spans = {number: samples[number].spans(count, _LATE) for number, count in counts.items()}
        repeater.compare(spans, copy=copy, backwards=True)
        too_few = sorted(n for n in findings.discrete if counts[n] < DISCRETE_REPLICATES)
        spans = {number: samples[number].spans(DISCRETE_REPLICATES, _LATE) for number in too_few}
        repeater.compare(spans, copy=copy, backwards=True)
        return repeater

    def in_a_fresh_copy(self, dispatcher: Dispatcher, *, has_originals: bool) -> Refusal | None:
        """Repeat late replicates of every series, with cells and estimators in reverse order.

        Whatever a component remembers, it then remembers something else.
        """
        repeater = self._repeated(dispatcher, fresh_copy())
        raising = repeater.findings.of_nature(Nature.NOW_RAISES)
        if has_originals and raising and repeater.raises_in_any_order(raising[0]):
            # The program does not survive being copied, which with workers=0 it need not.
            repeater = self._repeated(dispatcher, "")
        findings = repeater.findings
        for number, reads in findings.reads.items():
            self._origins.of(number, reads)  # So that a file which has just changed is noticed.
        self._passing_errors = {m.number for m in findings.of_nature(Nature.NO_LONGER_RAISES)}
        worst_first = findings.of_nature(
            Nature.OTHER_VALUE, Nature.NOW_RAISES, Nature.ROUNDING, Nature.NO_LONGER_RAISES
        )
        for mismatch in repeater.of_each_component(worst_first, _MISMATCHES_EXAMINED):
            if error := repeater.unrepeatable(mismatch):
                return Refusal(mismatch.number, error)
            if mismatch.nature in (Nature.OTHER_VALUE, Nature.NOW_RAISES):
                return Refusal(mismatch.number, self._depends_on_history(mismatch, repeater))
        return None

    def _depends_on_history(self, mismatch: Mismatch, repeater: Repeater) -> StudyError:
        # With workers=0, the copy of a program that uses sets runs in another process.
        causes = self._causes(mismatch, repeater, with_settings=self._plan.versions.uses_sets)
        return StudyError(
            f"Replicate {mismatch.replicate} of {self._plan.place(mismatch.number)} is not "
            f"reproducible: in a fresh copy of the program, {mismatch.text}. "
            + (f"{causes} Otherwise: {STATE}" if causes else STATE)
        )

    def in_this_process(self, first_calls: Mapping[object, float]) -> Refusal | None:
        """Compare what workers computed with the user's own program, as far as time allows.

        `first_calls` has the seconds that each component took to start, with its setup.
        """
        plan, blocks = self._plan, self._inventory.blocks
        costs = {
            number: seconds_each(blocks[number])
            for number in self.unchecked
            if number not in self._passing_errors and self._may_differ_here(number)
        }
        quick = [
            number
            for number in sorted(costs, key=costs.__getitem__)
            if costs[number] + first_calls.get(plan.component(number), 0) < _SLOWEST_CALL_HERE
        ]
        if not quick:
            return None
        cheapest = {plan.component(number): number for number in reversed(quick)}
        work = sum(block.seconds for new in self.unchecked.values() for block in new)
        deadline = time.monotonic() + min(_SECONDS_HERE + _SHARE_HERE * work, _SLOWEST_CALL_HERE)
        # These replicates have finished on a worker, so they need no guard.
        with closing(InProcessPool(plan, leave_traces=False, guarded=False)) as pool:
            dispatcher = Dispatcher(plan, pool, Progress(plan.study.name, enabled=False))
            repeater = Repeater(plan, self._journal, self._inventory, dispatcher)

            def spans(numbers: list[int], count: int) -> dict[int, list[range]]:
                return {n: repeater.sample(n, self.unchecked[n]).spans(count, 0) for n in numbers}

            # This machine may lack what a setup needs, which is no evidence against the workers.
            with suppress(StudyError):
                repeater.compare(spans(sorted(cheapest.values()), 1))
                others = sorted(set(quick) - set(cheapest.values()))
                if (left := deadline - time.monotonic()) > 0:
                    repeater.compare(spans(others, 1), seconds=left)
                if (left := deadline - time.monotonic()) > 0:
                    discrete = sorted(repeater.findings.discrete)
                    repeater.compare(spans(discrete, DISCRETE_REPLICATES), seconds=left)
        for mismatch in repeater.findings.of_nature(Nature.OTHER_VALUE, Nature.NO_LONGER_RAISES):
            return Refusal(mismatch.number, self._differs_here(mismatch, repeater))
        return None

    def _may_differ_here(self, number: int) -> bool:
        """Whether a series uses more than simkit's built-ins, which have no settings."""
        subjects = (self._plan.versions.subjects[t] for t in self._plan.wanted[number].titles)
        return any(
            reached.functions or reached.libraries - {"simkit", "builtins", "numpy", "functools"}
            for subject in subjects
            for reached in subject.certain
        )

    def _differs_here(self, mismatch: Mismatch, repeater: Repeater) -> StudyError:
        if mismatch.nature is Nature.OTHER_VALUE:
            what = f"differs between this process and a worker: {mismatch.text}"
        else:
            what = f"works in this process, but on a worker it raises {mismatch.text}"
        return StudyError(
            f"Replicate {mismatch.replicate} of {self._plan.place(mismatch.number)} {what}. "
            + self._causes(mismatch, repeater, with_settings=True)
        )

    def _causes(self, mismatch: Mismatch, repeater: Repeater, *, with_settings: bool) -> str:
        number, origin_of = mismatch.number, self._journal.origins()
        then = dict(origin_of[self.unchecked[number][0].origin])
        now = self._origins.portable(repeater.findings.reads.get(number, frozenset()))
        differing = [input_ for input_, state in now if then.get(input_, state) != state]
        return likely_causes(self._plan, number, differing, with_settings=with_settings)
