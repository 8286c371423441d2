"""Changes the journal, and keeps the run's inventory, manifest and shapes in step with it."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.work import Incident, Output, Piece
from simkit._engine.running import limits
from simkit._engine.running.state import Run
from simkit._engine.store.assembling.shapes import Shapes
from simkit._engine.store.failures import shareable
from simkit._engine.store.inventory import Counts, Inventory
from simkit._engine.store.journal import NewPiece
from simkit._engine.store.manifest import with_other_ids
from simkit._spec.record import Status, bytes_per_replicate

_COMMIT_INTERVAL_SECONDS = 1.0
_MOST_BYTES_UNCOMMITTED = 2**26


def store(run: Run, arriving: Iterable[list[Piece]]) -> None:
    """Commit pieces about once a second, and whatever is in hand if the run is interrupted.

    Work that took less than that in all shares the run's next commit.
    """
    uncommitted: list[NewPiece] = []
    size = 0
    began = last_commit = time.monotonic()
    try:
        for pieces in arriving:
            for piece in pieces:
                uncommitted.append(_accept(run, piece))
                for values in piece.values:
                    size += values.nbytes
            is_due = time.monotonic() > last_commit + _COMMIT_INTERVAL_SECONDS
            if uncommitted and (is_due or size > _MOST_BYTES_UNCOMMITTED):
                run.journal.append(uncommitted)
                uncommitted, size = [], 0
                last_commit = time.monotonic()
    finally:
        was_quick = time.monotonic() < began + _COMMIT_INTERVAL_SECONDS
        run.journal.append(uncommitted, may_wait=was_quick)
    take_inventory(run)


def _accept(run: Run, piece: Piece) -> NewPiece:
    """Check a piece's outputs, and take note of what it shows about its component."""
    number = piece.series
    first_completed = piece.start
    if piece.incidents:
        first_completed += int((piece.status <= Status.WARNED).argmax())
    _check_outputs(run, number, piece.outputs, first_completed)
    for name, axes in (piece.table_axes or {}).items():
        source = f"{run.plan.title_with_levels(number)} (replicate {first_completed})"
        run.shapes.label_positions.check(name, axes, source)
    run.origins.note_written_files(piece)
    # Of the pieces that are stored, only a trial's has a tag. That is a first call, which may
    # have had to import or compile something.
    starting_seconds = piece.setup_seconds + (piece.seconds if piece.tag else 0)
    if starting_seconds:
        producer = run.plan.producer(number)
        longest = max(run.first_call_seconds.get(producer, 0), starting_seconds)
        run.first_call_seconds[producer] = longest
    origin = run.origins.record(number, piece.reads)
    return NewPiece(run.inventory.ids[number], _without_local_paths(run, piece), origin)


def _without_local_paths(run: Run, piece: Piece) -> Piece:
    """Return a piece whose incidents can be shared. Some may then turn out to be the same."""
    if not piece.incidents:
        return piece
    incidents: dict[Incident, list[int]] = {}
    for incident, replicates in piece.incidents.items():
        shortened = shareable(incident, run.plan.versions.project.folder)
        incidents.setdefault(shortened, []).extend(replicates)
    return piece._replace(incidents=incidents)


def _check_outputs(run: Run, number: int, outputs: tuple[Output, ...], replicate: int) -> None:
    if run.shapes.is_new(number, outputs, replicate):
        is_exact = run.plan.producer(number).known is not None
        title = run.plan.title_with_levels(number)
        run.shapes.add(number, outputs, replicate, title, exact=is_exact)


def check_fit(run: Run, counts: Counts) -> None:
    """Refuse stored outputs that cannot share a Dataset, or that would be too large at `counts`."""
    for number, stored_pieces in enumerate(run.inventory.stored):
        for stored in stored_pieces:
            _check_outputs(run, number, stored.outputs, stored.start)
    limits.check_size(
        run.plan.study.name,
        run.session.folder(run.plan.study.name),
        cells=len(run.plan.series_of_cell),
        replicates=max(counts),
        numbers=run.shapes.numbers_per_replicate(),
        still_to_store=_bytes_to_store(run, counts) - run.journal.free_bytes(),
        exports=run.publishes,
    )


def _bytes_to_store(run: Run, counts: Counts) -> int:
    """Return about how much the journal lacks. A series is taken to be like its producer's."""
    outputs = {
        run.plan.producer(number): stored_pieces[-1].outputs
        for number, stored_pieces in enumerate(run.inventory.stored)
        if stored_pieces and stored_pieces[-1].outputs
    }
    widths = {
        producer: bytes_per_replicate(sum(math.prod(output.shape) for output in listed))
        for producer, listed in outputs.items()
    }
    least = bytes_per_replicate(1)
    return sum(
        (work.stop - work.start) * widths.get(run.plan.producer(series.number), least)
        for work in run.inventory.missing(counts)
        for series in work.series
    )


@collector_paused()
def take_inventory(run: Run) -> None:
    """Read again what the journal holds."""
    run.inventory = Inventory(run.plan, run.journal, run.inventory.ids)


def publish(run: Run) -> None:
    """Store the manifest as it is now, if this run is one that readers should see."""
    if run.publishes:
        run.journal.add_manifest(run.manifest)


def set_aside(
    run: Run, series_numbers: Collection[int], *, bringing_back: Collection[int] = ()
) -> None:
    """Stop using the stored results of some series.

    Each starts afresh under a new id, unless an earlier id of it is among `bringing_back`.
    """
    if not series_numbers:
        return
    old_ids = run.inventory.ids
    run.journal.series.set_aside([old_ids[n] for n in series_numbers], bringing_back=bringing_back)
    new_ids = run.journal.series.register(run.plan.keys_and_versions())
    run.manifest = with_other_ids(run.manifest, dict(zip(old_ids, new_ids, strict=True)))
    run.inventory = Inventory(run.plan, run.journal, new_ids)
    run.shapes = Shapes(run.manifest)
