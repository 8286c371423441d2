"""Finds the stored results that today's files, libraries and machine no longer give.

A fingerprint covers the user's code. For the rest, each block has its origin. A changed file makes
it stale, and any other change has it verified widely. One replicate of every series is computed
again even so, for what no origin shows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from simkit._engine.checks.repeats import DISCRETE_REPLICATES, Mismatch, Nature, Repeater
from simkit._engine.checks.sampling import seconds_each
from simkit._engine.fingerprints.inputs import LIBRARY, UNTRACKED, Input, States, listing
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.store.inventory import Inventory
from simkit._engine.store.journal import Journal, StoredPiece
from simkit._engine.store.origins import Origins

WIDE = 256
"""Replicates that miss a branch which 3% of them take with a chance of 0.97^256, or 1 in 2,400."""
_GOLDEN_RATIO = 0.618034  # Its multiples spread evenly, so each run checks another place.


@dataclass
class Verdict:
    """What is to be done with the series of an inventory, by their numbers."""

    stale: dict[int, str] = field(default_factory=dict)
    """Why each series is to be computed again."""
    warnings: list[str] = field(default_factory=list)
    healed: set[int] = field(default_factory=set)
    """Series in which a stored error does not happen any more."""
    verified: list[tuple[StoredPiece, States]] = field(default_factory=list)
    """Blocks that reproduce, each with its origin as of today."""


class StoredCheck:
    """Checks the series of one inventory. `origins` must have surveyed their origins."""

    def __init__(
        self,
        plan: Plan,
        journal: Journal,
        inventory: Inventory,
        origins: Origins,
        *,
        widely: bool = False,
    ) -> None:
        self._plan, self._journal, self._origins = plan, journal, origins
        self._inventory, self._origin_of = inventory, journal.origins()
        self._position = journal.run_count() * _GOLDEN_RATIO % 1
        self.outdated: dict[int, str] = {}
        """Why each series is stale, for those that need no computing to tell."""
        self.doubts: dict[int, set[Input]] = {}
        self._doubted: dict[int, list[StoredPiece]] = {}
        self._untracked: set[int] = set()
        self._numbers: list[int] = []
        for number, blocks in enumerate(inventory.blocks):
            if blocks:
                self._assess(number, blocks)
        if widely:
            self._doubted = {number: inventory.blocks[number] for number in self._numbers}

    def _assess(self, number: int, blocks: list[StoredPiece]) -> None:
        changes = {
            origin: self._origins.change(number, self._origin_of[origin])
            for origin in {block.origin for block in blocks}
        }
        if decisive := [input_ for change in changes.values() for input_ in change.decisive]:
            self.outdated[number] = f"{listing(decisive)} changed"
            return
        self._numbers.append(number)
        if doubted := [block for block in blocks if changes[block.origin].doubtful]:
            self._doubted[number] = doubted
            self.doubts[number] = {i for change in changes.values() for i in change.doubtful}
        if any(UNTRACKED in self._origin_of[origin] for origin in changes):
            self._untracked.add(number)

    @property
    def is_routine(self) -> bool:
        """Whether every input is known, and is as it was."""
        return not (self.outdated or self._doubted or self._untracked)

    def seconds(self) -> float:
        """Return about how long `verify` takes on one core."""
        total = 0.0
        for number in self._numbers:
            doubted = sum(block.stop - block.start for block in self._doubted.get(number, ()))
            total += seconds_each(self._inventory.blocks[number]) * (1 + min(doubted, WIDE))
        return total

    def verify(self, dispatcher: Dispatcher, seconds: float = math.inf) -> Verdict:
        """Compute replicates again. With a limit of `seconds`, only some series get their turn."""
        plan, blocks = self._plan, self._inventory.blocks
        repeater = Repeater(plan, self._journal, self._inventory, dispatcher)
        findings = repeater.findings
        turn = int(self._position * len(self._numbers)) if seconds < math.inf else 0
        numbers = self._numbers[turn:] + self._numbers[:turn]
        numbers = [number for number in numbers if seconds_each(blocks[number]) < seconds]
        repeater.compare(
            {n: repeater.sample(n).spans(1, self._position) for n in numbers}, seconds=seconds
        )
        changed = findings.of_nature(Nature.OTHER_VALUE, Nature.NOW_RAISES)
        stale, troubled = self._implicated(changed), {plan.producer(m.number).dgp for m in changed}
        closer = {}
        for number in findings.reads.keys() - stale:
            # What has changed one estimator's results may lie in the dgp, and reach the others'.
            if plan.producer(number).dgp in troubled or self._has_unknown_inputs(number, repeater):
                self._doubted[number] = blocks[number]
            elif number in findings.discrete:
                closer[number] = repeater.sample(number).spans(DISCRETE_REPLICATES, self._position)
        for number in self._doubted.keys() - stale:
            sample = repeater.sample(number, self._doubted[number], with_errors=True)
            closer[number] = sample.spans(WIDE, self._position)
        repeater.compare(dict(sorted(closer.items())), seconds=seconds)
        return self._verdict(repeater)

    def _implicated(self, changed: list[Mismatch]) -> set[int]:
        """Return the series that some differences make stale, whatever their own samples show.

        Those are the other cells of the same code, and any that share an input which may be the
        cause. For a library, which nearly all share, that is only the same estimator's.
        """
        plan = self._plan
        components = {plan.producer(mismatch.number) for mismatch in changed}
        causes = {
            (input_, plan.producer(mismatch.number)[1:] if input_.kind in LIBRARY else None)
            for mismatch in changed
            for input_ in self.doubts.get(mismatch.number, ())
        }

        def shares_a_cause(number: int) -> bool:
            users = (None, plan.producer(number)[1:])
            return any((i, user) in causes for i in self.doubts.get(number, ()) for user in users)

        numbers = self._numbers if changed else []
        return {n for n in numbers if plan.producer(n) in components or shares_a_cause(n)}

    def _has_unknown_inputs(self, number: int, repeater: Repeater) -> bool:
        """Whether a series from before origins were recorded turns out to have inputs."""
        if number not in self._untracked:
            return False
        origin = self._origins.of(number, repeater.findings.reads[number])
        return any(input_.kind not in LIBRARY for input_, _ in origin)

    def _verdict(self, repeater: Repeater) -> Verdict:
        verdict, findings, blocks = Verdict(), repeater.findings, self._inventory.blocks
        changed = findings.of_nature(Nature.OTHER_VALUE, Nature.NOW_RAISES)
        for mismatch in repeater.of_each_component(changed, 1):
            # Code that does not even repeat itself is the user's to fix, and costs no results.
            if refusal := repeater.unrepeatable(mismatch):
                raise refusal
            verdict.warnings.append(self._warning(mismatch))
        verdict.stale = dict.fromkeys(
            self._implicated(changed), "stored results no longer reproduce"
        )
        for number, *_ in findings.of_nature(Nature.NO_LONGER_RAISES):
            if _has_results(blocks[number]):
                verdict.healed.add(number)
            else:
                verdict.stale[number] = "stored errors no longer happen"
        if unverified := [
            n for n in self.doubts if n not in findings.reads and _has_results(blocks[n])
        ]:
            inputs = listing(input_ for number in unverified for input_ in self.doubts[number])
            verdict.warnings.append(
                f"{inputs} changed or cannot be read, and no stored replicate of "
                f"{self._plan.title(unverified[0])} can be computed here. "
                "The stored results are used as they are."
            )
        renewable = (self._doubted.keys() | self._untracked) & findings.reads.keys()
        for number in renewable - verdict.stale.keys():
            origins = {
                id_: self._origins.renewed(number, self._origin_of[id_], findings.reads[number])
                for id_ in {block.origin for block in blocks[number]}
            }
            verdict.verified += [(block, origins[block.origin]) for block in blocks[number]]
        return verdict

    def _warning(self, mismatch: Mismatch) -> str:
        number, replicate, _, text, _ = mismatch
        if number in self.doubts:
            cause = f"Since they were computed, {listing(self.doubts[number])} changed."
        else:
            cause = "The machine, or something outside Python, may have changed."
        return (
            f"the stored results of {self._plan.title(number)} no longer reproduce (on replicate "
            f"{replicate}, {text}). {cause} They are set aside until they do, "
            "and computed again."
        )


def _has_results(blocks: list[StoredPiece]) -> bool:
    return any(block.completed for block in blocks)


def set_aside_earlier(plan: Plan, journal: Journal, inventory: Inventory) -> list[list[int]]:
    """Return, for the series that have no results, those that were set aside: newest first.

    Each list has an id for every wanted series, which is 0 where there is no such one.
    """
    earlier: dict[tuple[str, str], list[int]] = {}
    for id_, key, version, batch in reversed(journal.series()):
        if batch:
            earlier.setdefault((key, version), []).append(id_)
    if not earlier:
        return []
    candidates = [
        [] if blocks else earlier.get((wanted.key, wanted.version.digest), [])
        for wanted, blocks in zip(plan.wanted, inventory.blocks, strict=True)
    ]
    depth = max(map(len, candidates))
    return [[ids[age] if age < len(ids) else 0 for ids in candidates] for age in range(depth)]
