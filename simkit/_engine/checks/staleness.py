"""Finds the stored results that today's files, libraries and machine do not give.

A series' version covers the user's code. For the rest, each stored piece has its origin. A changed
file makes it stale, and after any other change a wide sample of it is computed again. One replicate
of every series is computed again even so, for the changes that no origin shows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from simkit._engine.checks.mismatches import (
    CONTRADICTIONS,
    Mismatch,
    MismatchKind,
    RepeatFindings,
    first_of_each_producer,
)
from simkit._engine.checks.moved_files import RecordedFiles
from simkit._engine.checks.repeatability import error_if_unrepeatable
from simkit._engine.checks.repeats import Repeater
from simkit._engine.checks.sampling import (
    DISCRETE_SAMPLE,
    WIDE_SAMPLE,
    Sample,
    Spans,
    seconds_per_replicate,
)
from simkit._engine.fingerprints.inputs import LIBRARY, UNTRACKED, Input, States, listing
from simkit._engine.garbage import collector_paused
from simkit._engine.pools.dispatch import Dispatcher
from simkit._engine.store.inventory import NOT_REPRODUCED, Inventory
from simkit._engine.store.origins import Change, Origins
from simkit._engine.store.rows import StoredPiece

_GOLDEN_RATIO = 0.618034  # Its multiples spread evenly, so each run checks other replicates.


@dataclass
class Staleness:
    """What computing stored replicates again has shown, by the numbers of the series."""

    stale: dict[int, str] = field(default_factory=dict)
    """Why each of some series has to be computed anew."""
    errors_gone: set[int] = field(default_factory=set)
    """Series whose results hold, but in which a stored error does not happen today."""
    verified: list[tuple[StoredPiece, States]] = field(default_factory=list)
    """Pieces that were in doubt and do reproduce, each with its origin as of today."""
    warnings: list[str] = field(default_factory=list)


class _Suspect(NamedTuple):
    """An input that has changed, and may be why some results differ.

    Nearly all series share their libraries, so a library is suspected only for the estimator or
    known value that differs. Any other input is suspected wherever it is used.
    """

    input: Input
    estimator: str | None = None
    known: str | None = None


class StoredResultsCheck:
    """Checks the series of one inventory. `origins` must have surveyed their origins."""

    def __init__(self, inventory: Inventory, origins: Origins, *, doubt_all: bool = False) -> None:
        self._inventory = inventory
        self._plan = inventory.plan
        self._origins = origins
        self._origin_by_id = inventory.journal.origins()
        self._position = inventory.journal.manifests_written() * _GOLDEN_RATIO % 1
        self.outdated: dict[int, str] = {}
        """Why each series is stale, for those whose origins alone show it."""
        self.doubtful_inputs: dict[int, set[Input]] = {}
        """By series, the changed inputs that may or may not matter."""
        self._to_check: list[int] = []
        self._in_doubt: dict[int, list[StoredPiece]] = {}
        """By series, the pieces that need a wide sample."""
        self._from_format_1: set[int] = set()
        """The series with pieces whose files and variables were not recorded."""
        # Every series' origins count, since a file that one has cached is among the others' reads.
        origin_ids = {stored.origin for pieces in inventory.stored for stored in pieces}
        in_use = [self._origin_by_id[id_] for id_ in origin_ids]
        if any(origins.changed_inputs(origin) or UNTRACKED in origin for origin in in_use):
            for number, stored_pieces in enumerate(inventory.stored):
                if stored_pieces:
                    self._compare_origins(number, stored_pieces)
        else:
            self._to_check = [number for number, stored in enumerate(inventory.stored) if stored]
        self._recorded_files = RecordedFiles(in_use)
        if doubt_all:
            self._in_doubt = {number: inventory.stored[number] for number in self._to_check}

    def _origins_of(self, number: int) -> dict[int, States]:
        return {s.origin: self._origin_by_id[s.origin] for s in self._inventory.stored[number]}

    def _compare_origins(self, number: int, stored_pieces: list[StoredPiece]) -> None:
        """Sort a series by what has changed in its inputs: it is outdated, in doubt, or neither.

        An outdated series is stale without computing anything. Every other has one replicate
        computed again, and its pieces that are in doubt get a wide sample.
        """
        origins = self._origins_of(number)
        changes = {id_: self._origins.change(number, origin) for id_, origin in origins.items()}
        if decisive := [input_ for change in changes.values() for input_ in change.decisive]:
            self.outdated[number] = f"{listing(decisive)} changed"
            return
        self._to_check.append(number)
        if doubtful := {input_ for change in changes.values() for input_ in change.doubtful}:
            self.doubtful_inputs[number] = doubtful
            self._in_doubt[number] = [s for s in stored_pieces if changes[s.origin].doubtful]
        if any(UNTRACKED in origin for origin in origins.values()):
            self._from_format_1.add(number)

    @property
    def inputs_are_unchanged(self) -> bool:
        """Whether every input is known, and is as it was."""
        return not (self.outdated or self._in_doubt or self._from_format_1)

    def estimated_seconds(self) -> float:
        """Return about how long `verify` takes on one core."""
        total = 0.0
        for number in self._to_check:
            in_doubt = sum(stored.replicates for stored in self._in_doubt.get(number, ()))
            replicates = 1 + min(in_doubt, WIDE_SAMPLE)
            total += seconds_per_replicate(self._inventory.stored[number]) * replicates
        return total

    def verify(self, dispatcher: Dispatcher, seconds: float = math.inf) -> Staleness:
        """Compute replicates again. With a limit of `seconds`, only some series get their turn."""
        repeater = Repeater(self._inventory, dispatcher)
        repeater.compare(self._one_replicate_of_each(seconds), seconds=seconds)
        repeater.compare(self._larger_samples(repeater.findings), seconds=seconds)
        contradictions = repeater.findings.of_kind(*CONTRADICTIONS)
        for mismatch in first_of_each_producer(self._plan, contradictions, 1):
            # Code that does not even repeat itself is the user's to fix, and costs no results.
            if error := error_if_unrepeatable(mismatch, self._inventory, dispatcher):
                raise error
        return self._conclusions(repeater.findings)

    @collector_paused()
    def _one_replicate_of_each(self, seconds: float) -> Spans:
        """Choose the first sample: one replicate of each series that is quick enough to try.

        Only a run with nothing to compute and nothing changed has a limit of `seconds`. Any other
        run checks the slow series too.
        """
        series_numbers = self._to_check
        if seconds < math.inf:
            # Time may run out, so each run begins with another series.
            first = int(self._position * len(series_numbers))
            series_numbers = [
                number
                for number in series_numbers[first:] + series_numbers[:first]
                if seconds_per_replicate(self._inventory.stored[number]) < seconds
            ]
        return {n: Sample(self._inventory, n).spans(1, self._position) for n in series_numbers}

    def _larger_samples(self, findings: RepeatFindings) -> Spans:
        """Return what else to compare, and put in doubt what the first findings cast doubt on."""
        contradictions = findings.of_kind(*CONTRADICTIONS)
        stale = self._implicated_by(contradictions)
        # What has changed one estimator's results may lie in the dgp, and reach the others' too.
        suspect_dgps = {
            self._plan.producer(mismatch.series_number).dgp for mismatch in contradictions
        }
        spans = {}
        for number in findings.reads.keys() - stale:
            has_suspect_dgp = bool(suspect_dgps) and self._plan.producer(number).dgp in suspect_dgps
            if has_suspect_dgp or self._has_unrecorded_inputs(number, findings.reads[number]):
                self._in_doubt[number] = self._inventory.stored[number]
            elif number in findings.discrete_series:
                spans[number] = Sample(self._inventory, number).spans(
                    DISCRETE_SAMPLE, self._position
                )
        for number in self._in_doubt.keys() - stale:
            sample = Sample(self._inventory, number, self._in_doubt[number], with_errors=True)
            spans[number] = sample.spans(WIDE_SAMPLE, self._position)
        return dict(sorted(spans.items()))

    def _has_unrecorded_inputs(self, number: int, reads: States) -> bool:
        """Whether a series turns out to read files or variables that its origins do not watch."""
        if number not in self._from_format_1:
            return bool(reads and self._read_from_elsewhere(reads).doubtful)
        return any(input_.kind not in LIBRARY for input_, _ in self._origins.record(number, reads))

    def _read_from_elsewhere(self, reads: States) -> Change:
        return self._recorded_files.compare(self._origins.as_stored(reads))

    def _implicated_by(self, contradictions: list[Mismatch]) -> set[int]:
        """Return the series that some contradictions make stale, whatever their own samples show.

        Those are the other cells of the same producer, and any that share a suspect input.
        """
        if not contradictions:
            return set()
        producers = {self._plan.producer(mismatch.series_number) for mismatch in contradictions}
        suspects = set().union(
            *(self._suspects(mismatch.series_number) for mismatch in contradictions)
        )
        return {
            number
            for number in self._to_check
            if self._plan.producer(number) in producers or self._suspects(number) & suspects
        }

    def _suspects(self, number: int) -> set[_Suspect]:
        producer = self._plan.producer(number)
        return {
            _Suspect(input_, producer.estimator, producer.known)
            if input_.kind in LIBRARY
            else _Suspect(input_)
            for input_ in self.doubtful_inputs.get(number, ())
        }

    def _conclusions(self, findings: RepeatFindings) -> Staleness:
        """Decide from the comparisons which series are stale, and which can be kept.

        A series that was in doubt and has reproduced gets today's origin, so that the next run does
        not doubt it again.
        """
        implicated = self._implicated_by(findings.of_kind(*CONTRADICTIONS))
        staleness = Staleness(
            stale=dict.fromkeys(implicated, NOT_REPRODUCED), warnings=self._warnings(findings)
        )
        for number, reads in findings.reads.items():
            if reads and (changed := self._read_from_elsewhere(reads).decisive):
                staleness.stale[number] = f"{listing(changed)} changed"
        for mismatch in findings.of_kind(MismatchKind.NO_LONGER_RAISES):
            if self._inventory.has_results(mismatch.series_number):
                staleness.errors_gone.add(mismatch.series_number)
            else:
                staleness.stale[mismatch.series_number] = "stored errors no longer happen"
        compared = (self._in_doubt.keys() | self._from_format_1) & findings.reads.keys()
        for number in compared - staleness.stale.keys():
            renewed = {
                id_: self._origins.renewed(number, origin, findings.reads[number])
                for id_, origin in self._origins_of(number).items()
            }
            staleness.verified += [(s, renewed[s.origin]) for s in self._inventory.stored[number]]
        return staleness

    def _warnings(self, findings: RepeatFindings) -> list[str]:
        """Tell the user which results do not reproduce, and which are in doubt but untested."""
        contradictions = first_of_each_producer(self._plan, findings.of_kind(*CONTRADICTIONS), 1)
        warnings = [self._warning_of(mismatch) for mismatch in contradictions]
        unverifiable = [
            number
            for number in self.doubtful_inputs
            if number not in findings.reads and self._inventory.has_results(number)
        ]
        if unverifiable:
            inputs = listing(i for number in unverifiable for i in self.doubtful_inputs[number])
            warnings.append(
                f"{inputs} changed or cannot be read, and no stored replicate of "
                f"{self._plan.title(unverifiable[0])} can be computed here. "
                "The stored results are used as they are."
            )
        return warnings

    def _warning_of(self, mismatch: Mismatch) -> str:
        """Explain why a producer's results are set aside, with any inputs that have changed."""
        if inputs := self.doubtful_inputs.get(mismatch.series_number):
            cause = f"Since they were computed, {listing(inputs)} changed."
        else:
            cause = "The machine, or something outside Python, may have changed."
        return (
            f"the stored results of {self._plan.title(mismatch.series_number)} no longer reproduce "
            f"(on replicate {mismatch.replicate}, {mismatch.description}). {cause} They are set "
            "aside until they do, and computed again."
        )
