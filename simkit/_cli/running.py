"""``simkit run``."""

from __future__ import annotations

import importlib
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from simkit._analysis.results import Results
from simkit._api.run import hopeless, simulate
from simkit._cli.finding import studies_in
from simkit._engine.pools.session import Session
from simkit._report import report as write_report
from simkit._report import terminal_summary, write_index
from simkit._spec.errors import RunError, StudyError


def _problems(results: Results, *, strict: bool) -> list[str]:
    verdicts = results.verdicts
    wrong = verdicts[verdicts.verdict != verdicts.expected]
    wrong = wrong if strict else wrong[wrong.verdict != "inconclusive"]
    problems = [
        f"{name!r}: {row.verdict} (expected: {row.expected})" for name, row in wrong.iterrows()
    ]
    problems += [f"{label or 'the dgp'} never succeeded" for label in hopeless(results)]
    return [f"{results.name}: {problem}" for problem in problems]


def run_studies(
    paths: Sequence[str],
    complain: Callable[[Exception], int],
    *,
    names: Sequence[str],
    replicates: int | None,
    seed: int | None,
    strict: bool,
    report: bool,
    **placement: Any,
) -> int:
    """Run each study and return the exit code. One study's mistake does not stop the others."""
    code, problems, finished = 0, [], []
    with Session(**placement) as session:
        if report:
            session.chores.append(lambda: importlib.import_module("simkit._report.drawing"))
        for study, file in studies_in(paths, names, replicates=replicates, seed=seed):
            try:
                results = simulate(study, session, export=True, file=file)
            except StudyError as error:
                code = complain(
                    StudyError(error if study.name in str(error) else f"{study.name}: {error}")
                )
                continue
            click.echo(
                f"\n{terminal_summary(results, shutil.get_terminal_size((120, 24)).columns)}"
            )
            click.echo(f"\nFiles:  {results.folder}")
            if report:
                try:
                    click.echo(f"Report: {write_report(results, study)}\n")
                except OSError as error:
                    raise RunError(
                        f"Cannot write the report, though the results are saved: {error}"
                    ) from error
            problems += _problems(results, strict=strict)
            finished.append(results)
    if report and finished and (len(finished) > 1 or any(Path(path).is_dir() for path in paths)):
        click.echo(f"Index:  {write_index(session.root, finished)}")
    for problem in problems:
        click.echo(f"Failed: {problem}", err=True)
    return code or int(bool(problems))
