"""Finds the folders of results that the command's arguments name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import click

from simkit._cli.finding import files_of, studies_in
from simkit._engine.store.journal import FILE_NAME, Journal, open_journal
from simkit._engine.store.manifest import Manifest, series_in
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError
from simkit._spec.files import require_own_name
from simkit._spec.names import file_name


class Folder(NamedTuple):
    """A folder of results, and its study if the argument was that study's file."""

    path: Path
    study: Study | None = None


def folders_of(
    arguments: Sequence[str], names: Sequence[str], root: Path, levels: Sequence[str] = ()
) -> Iterator[Folder]:
    """Yield the folders that some arguments stand for, or with no arguments all in `root`.

    An argument may be a folder of results, a study file, a study's name, or a root.
    """
    for argument in arguments or [str(root)]:
        path = Path(argument)
        if levels and not files_of(argument):
            raise StudyError(
                f"--set changes the studies of a file, and {argument!r} is no study file. "
                "Stored results have the levels of their latest run."
            )
        if (path / FILE_NAME).exists() or _has_exports(path):
            yield Folder(path)
        elif files_of(argument):
            for study, _ in studies_in([argument], names, levels):
                folder = root / file_name(study.name)
                require_own_name(folder, "study")
                yield Folder(folder, study)
        elif (root / file_name(argument) / FILE_NAME).exists():
            yield Folder(root / file_name(argument))
        elif within := sorted(journal.parent for journal in path.glob(f"*/{FILE_NAME}")):
            wanted = {file_name(name) for name in names}
            yield from (Folder(folder) for folder in within if not names or folder.name in wanted)
        elif arguments:
            raise StudyError(
                f"{argument!r} is no study file, and {root} has no results of that name."
            )
        else:
            raise StudyError(f"{root} holds no results.")


def _has_exports(path: Path) -> bool:
    """Whether a folder has a study's exports, which are often shared without their journal."""
    return (path / "results.json").exists() and (path / "summary.nc").exists()


def journals_of(
    arguments: Sequence[str], names: Sequence[str], root: Path, levels: Sequence[str] = ()
) -> Iterator[tuple[Folder, Journal, Manifest]]:
    """Yield each folder with its open journal and latest manifest, or say that it has none."""
    for folder in folders_of(arguments, names, root, levels):
        if (folder.path / FILE_NAME).exists():
            with open_journal(folder.path) as journal:
                if manifest := journal.manifest():
                    yield folder, journal, manifest
                    continue
        click.echo(f"{folder.path.name}: not run yet")


def superseded(journal: Journal, manifest: Manifest, *, all_unused: bool = False) -> list[int]:
    """Return the ids of the series that were set aside, or that a run has in another version.

    With `all_unused`, return every series that the run does not use, such as those of other levels.
    """
    used_ids = series_in(manifest)
    rows = journal.series.rows()
    used_keys = {row.key for row in rows if row.id in used_ids}
    unused = [row for row in rows if row.id not in used_ids]
    return [row.id for row in unused if all_unused or row.is_set_aside or row.key in used_keys]


def results_stored(journal: Journal, series_ids: list[int]) -> int:
    """Count the results that a journal holds for some series."""
    by_series = journal.stored_pieces()
    return sum(stored.replicates for id_ in series_ids for stored in by_series.get(id_, ()))
