"""The commands that work on stored results: ``status``, ``report`` and ``prune``."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
import numpy as np

import simkit
from simkit._cli.finding import files_of, studies_in
from simkit._engine.checks.currency import not_of_this_study
from simkit._engine.plan.plan import Plan
from simkit._engine.progress import file_size
from simkit._engine.store.inventory import statuses
from simkit._engine.store.journal import FILE_NAME, Journal, open_journal
from simkit._engine.store.lock import is_running, locked
from simkit._engine.store.manifest import Manifest, series_in
from simkit._spec.errors import StudyError, duration
from simkit._spec.names import file_name
from simkit._spec.record import Status

if TYPE_CHECKING:
    from simkit._spec.study import Study


def _folders(
    paths: Sequence[str], names: Sequence[str], root: Path
) -> Iterator[tuple[Path, Study | None]]:
    """Yield the folder of results that each argument stands for, with its study if it has one."""
    for path in paths or [str(root)]:
        named, given = root / file_name(path), Path(path)
        within = sorted(journal.parent for journal in given.glob(f"*/{FILE_NAME}"))
        if (given / FILE_NAME).exists():
            yield given, None
        elif files_of(path):
            for study, _ in studies_in([path], names):
                yield root / file_name(study.name), study
        elif (named / FILE_NAME).exists():
            yield named, None
        elif within:
            wanted = {file_name(name) for name in names}
            yield from ((folder, None) for folder in within if not names or folder.name in wanted)
        else:
            raise StudyError(
                f"{path!r} is no study file, and {root} has no results of that name."
                if paths
                else f"{root} holds no results."
            )


def _superseded(journal: Journal, manifest: Manifest, *, unused: bool) -> list[int]:
    used, series = series_in(manifest), journal.series()
    keys = {key for id_, key, _, _ in series if id_ in used}
    return [
        id_
        for id_, key, _, retired in series
        if id_ not in used and (unused or retired or key in keys)
    ]


def _status(journal: Journal, manifest: Manifest, *, running: bool) -> Iterator[str]:
    blocks = journal.blocks()
    labels = manifest["cell_coords"].get("estimator", [""])
    tallies: dict[str, Counter[int]] = {label: Counter() for label in labels}
    seconds, seen = 0.0, {-1}
    for position, (series, data) in enumerate(
        zip(manifest["series"], manifest["data_cell"], strict=True)
    ):
        if series not in seen:
            seen.add(series)
            own = blocks.get(series, [])
            codes, counts = np.unique(
                statuses(journal, own, manifest["counts"][data]), return_counts=True
            )
            tallies[labels[position % len(labels)]].update(
                dict(zip(codes.tolist(), counts.tolist(), strict=True))
            )
            seconds += sum(block.seconds for block in own)
    overall = sum(tallies.values(), Counter[int]())
    wanted, done = overall.total(), overall.total() - overall[Status.PENDING]
    state = "running" if running else "complete" if done == wanted else "stopped"
    about = manifest["about"]
    yield f"{about['name']}: {state}, {done:,} of {wanted:,} results ({100 * done // wanted}%)"
    yield (
        f"  latest run started {about['started']}; {duration(seconds)} of computing; "
        f"{file_size(journal.path.stat().st_size)} in {journal.path}"
    )
    for label, tally in tallies.items():
        counted = (f"{tally[status]:,} {status.name.lower()}" for status in Status if tally[status])
        yield f"  {label or 'replicates'}: {', '.join(counted)}"
    if overall[Status.ERROR] + overall[Status.TIMEOUT] + overall[Status.CRASH]:
        yield "  `simkit run --retry` runs errors, time-outs and crashes again."
    if old := sum(
        b.stop - b.start
        for id_ in _superseded(journal, manifest, unused=False)
        for b in blocks.get(id_, ())
    ):
        yield f"  {old:,} superseded results are kept until `simkit prune`."


def _journals(
    paths: Sequence[str], names: Sequence[str], root: Path
) -> Iterator[tuple[Path, Journal, Manifest, Study | None]]:
    for folder, study in _folders(paths, names, root):
        manifest = None
        if (folder / FILE_NAME).exists():
            with open_journal(folder) as journal:
                if (manifest := journal.manifest()) is not None:
                    yield folder, journal, manifest, study
        if manifest is None:
            click.echo(f"{folder.name}: not run yet")


def show_status(paths: Sequence[str], *, names: Sequence[str], root: Path) -> None:
    """Print true counts, straight from each journal."""
    for folder, journal, manifest, study in _journals(paths, names, root):
        click.echo("\n".join(_status(journal, manifest, running=is_running(folder))))
        if study is not None and (mismatch := not_of_this_study(study, journal)):
            click.echo(f"  {mismatch}")


def prune_journals(
    paths: Sequence[str], *, names: Sequence[str], root: Path, unused: bool, dry_run: bool
) -> None:
    """Delete superseded series, and say how much that freed."""
    for folder, journal, _, study in _journals(paths, names, root):
        with locked(folder):
            manifest = journal.manifest() or {}  # Again, now that no run can change it.
            doomed, blocks = _superseded(journal, manifest, unused=unused), journal.blocks()
            if study is not None:  # An edit may have been undone since the latest run.
                spared = set(journal.ids_of(Plan(study).keys_and_versions()))
                doomed = [id_ for id_ in doomed if id_ not in spared]
            count = sum(block.stop - block.start for id_ in doomed for block in blocks.get(id_, ()))
            before = journal.path.stat().st_size
            if dry_run:
                click.echo(f"{folder.name}: would delete {count:,} results")
                continue
            journal.delete(doomed)
            freed = file_size(max(0, before - journal.path.stat().st_size))
            click.echo(f"{folder.name}: deleted {count:,} results, which frees {freed}")
            if within := journal.free_bytes():
                click.echo(
                    f"  The disk is too full to shrink the file. Later runs use the "
                    f"{file_size(within)} that are now free within it."
                )


def write_reports(paths: Sequence[str], *, names: Sequence[str], root: Path) -> None:
    """Write each study's report, and an index if there are several."""
    from simkit._report import write_index

    reported = []
    for folder, study in _folders(paths, names, root):
        try:
            results = simkit.load(folder)
        except FileNotFoundError as error:
            raise StudyError(f"{error} Run the study first.") from None
        if study is not None and (folder / FILE_NAME).exists():
            with open_journal(folder) as journal:
                mismatch = not_of_this_study(study, journal)
            if mismatch:
                click.echo(f"{study.name}: {mismatch}", err=True)
                results = dataclasses.replace(results, notes=(mismatch, *results.notes))
        click.echo(f"Report: {simkit.report(results, study)}")
        reported.append(results)
    if len(reported) > 1 and all(r.folder and r.folder.parent == root for r in reported):
        click.echo(f"Index:  {write_index(root, reported)}")
