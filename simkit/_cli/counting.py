"""``simkit status``: counts what is stored, straight from the journal, also during a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from simkit._cli.folders import journals_of, results_stored, superseded
from simkit._engine.checks.same_study import why_not_of_study
from simkit._engine.plan.plan import LEFT_OUT
from simkit._engine.progress import file_size
from simkit._engine.store.failures import estimator_at
from simkit._engine.store.inventory import statuses
from simkit._engine.store.journal import Journal
from simkit._engine.store.lock import is_running
from simkit._engine.store.manifest import Manifest
from simkit._spec.errors import duration
from simkit._spec.record import Status

_WITHOUT_ESTIMATORS = "replicates"


class _Tally(NamedTuple):
    by_estimator: dict[str, Counter[int]]
    """How many results have each status."""
    seconds: float


def show_status(paths: Sequence[str], *, names: Sequence[str], root: Path) -> None:
    """Print each study's counts, and say so if they are not the results of the file given."""
    for folder, journal, manifest in journals_of(paths, names, root):
        click.echo("\n".join(_lines(journal, manifest, running=is_running(folder.path))))
        if folder.study is not None and (warning := why_not_of_study(folder.study, journal)):
            click.echo(f"  {warning}")


def _tally(journal: Journal, manifest: Manifest) -> _Tally:
    """Count each series once, though several cells may share it."""
    by_series = journal.stored_pieces()
    coords = manifest["cell_coords"]
    labels = coords.get("estimator", [_WITHOUT_ESTIMATORS])
    by_estimator: dict[str, Counter[int]] = {str(label): Counter() for label in labels}
    seconds = 0.0
    counted = set()
    for position, series_id in enumerate(manifest["series"]):
        if series_id == LEFT_OUT or series_id in counted:
            continue
        counted.add(series_id)
        stored_pieces = by_series.get(series_id, [])
        wanted = manifest["counts"][manifest["data_cell"][position]]
        codes, counts = np.unique(statuses(journal, stored_pieces, wanted), return_counts=True)
        label = estimator_at(coords, position) or _WITHOUT_ESTIMATORS
        by_estimator[label].update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
        seconds += sum(stored.seconds for stored in stored_pieces)
    return _Tally(by_estimator, seconds)


def _lines(journal: Journal, manifest: Manifest, *, running: bool) -> Iterator[str]:
    """Yield the status of one study: its progress, each estimator's counts, and any advice."""
    by_estimator, seconds = _tally(journal, manifest)
    overall = sum(by_estimator.values(), Counter[int]())
    wanted = overall.total()
    done = wanted - overall[Status.PENDING]
    state = "complete" if done == wanted else "stopped"
    if running:
        state = "running"
    about = manifest["about"]
    yield f"{about['name']}: {state}, {done:,} of {wanted:,} results ({100 * done // wanted}%)"
    yield (
        f"  latest run started {about['started']}; {duration(seconds)} of computing; "
        f"{file_size(journal.path.stat().st_size)} in {journal.path}"
    )
    for label, counts in by_estimator.items():
        parts = (f"{counts[status]:,} {status.name.lower()}" for status in Status if counts[status])
        yield f"  {label}: {', '.join(parts)}"
    if overall[Status.ERROR] or overall[Status.TIMEOUT] or overall[Status.CRASH]:
        yield "  `simkit run --retry` runs errors, time-outs and crashes again."
    if superseded_results := results_stored(journal, superseded(journal, manifest)):
        yield f"  {superseded_results:,} superseded results are kept until `simkit prune`."
