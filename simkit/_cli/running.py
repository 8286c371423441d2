"""``simkit run``: runs studies, shows their results and writes their reports."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from simkit._analysis.lazy import reading_here
from simkit._analysis.results import Results
from simkit._api.hopeless import never_succeeded
from simkit._api.simulating import simulate
from simkit._cli.exits import ExitCode, show_error
from simkit._cli.finding import StudyInFile, studies_with_places
from simkit._cli.showing import closing_line, show_summary
from simkit._engine.pools.session import Session
from simkit._report import write_index
from simkit._report.background import BackgroundReport
from simkit._report.drawn_from import can_be_drawn_in_a_fork
from simkit._report.html.page import report_of_run
from simkit._report.terminal import Detail
from simkit._spec.declaring.study import Study
from simkit._spec.errors import RunError, StudyError


@dataclasses.dataclass
class _Outcome:
    """What has come of the studies so far."""

    finished: list[Results] = dataclasses.field(default_factory=list)
    mistakes: int = 0
    page: Path | None = None
    """The latest report that this process wrote, or the index of them all."""
    report_under_way: BackgroundReport | None = None

    def add_mistake(self, error: StudyError) -> None:
        self.finish_report()
        show_error(error)
        self.mistakes += 1

    def finish_report(self) -> None:
        """Wait for the previous study's report, so that its messages come before later results."""
        if (report := self.report_under_way) is not None:
            report.wait()  # If this is interrupted, the report is still under way.
            self.report_under_way = None
            report.finish()


def run_studies(
    paths: Sequence[str],
    *,
    names: Sequence[str],
    levels: Sequence[str],
    replicates: int | None,
    seed: int | None,
    strict: bool,
    report: bool,
    full: bool,
    **session_options: Any,
) -> ExitCode:
    """Run each study, and close with one line on them all. A mistake does not stop the others."""
    outcome = _Outcome()
    with Session(**session_options) as session:
        if report:
            # The plotting libraries are slow to import, so that is done while a cluster starts.
            session.slow_imports.append("simkit._report.drawing")
        studies = studies_with_places(paths, names, levels, replicates=replicates, seed=seed)
        try:
            for place, declared in studies:
                session.place = place
                _run_one(declared, session, outcome, report=report, full=full)
        except StudyError as error:  # It is in a file or in the arguments, and not in one run.
            outcome.add_mistake(error)
        finally:
            outcome.finish_report()
    finished = outcome.finished
    ran_a_folder = any(Path(path).is_dir() for path in paths)
    if report and finished and (len(finished) > 1 or ran_a_folder):
        assert session.root is not None  # The command always has one.
        outcome.page = write_index(session.root, finished)
    problems = [problem for results in finished for problem in _problems(results, strict=strict)]
    for problem in problems:
        click.echo(f"Failed: {problem}", err=True)
    click.echo(closing_line(finished, mistakes=outcome.mistakes, page=outcome.page))
    if outcome.mistakes:
        return ExitCode.MISTAKE
    return ExitCode.FAILED if problems else ExitCode.DONE


def _run_one(
    declared: StudyInFile, session: Session, outcome: _Outcome, *, report: bool, full: bool
) -> None:
    """Run a study, print its summary, and write its report."""
    study, file = declared
    try:
        results = simulate(study, session, export=True, file=file)
    except StudyError as error:
        outcome.add_mistake(StudyError(f"{study.name}: {error}"))
        return
    outcome.finish_report()
    detail = Detail.VERDICTS if session.place else Detail.SCREEN
    # The run has just given the notes. With the file as it was typed, a replay works from here.
    to_show = dataclasses.replace(results, notes=(), about=results.about | {"file": file})
    show_summary(to_show, Detail.FULL if full else detail)
    outcome.finished.append(results)
    if not report:
        return
    # The first report loads the fonts and the templates, which every later fork then has.
    if outcome.page and session.holds_kept_cluster and can_be_drawn_in_a_fork(study):
        write = functools.partial(_report_without_threads, results, study)
        outcome.report_under_way = BackgroundReport(write)
    else:
        outcome.page = _report(results, study)


def _report_without_threads(results: Results, study: Study) -> None:
    """Write a report in a fork, where dask would wait for ever for its parent's threads."""
    with reading_here(results.replicates):
        _report(results, study)


def _report(results: Results, study: Study) -> Path:
    try:
        return report_of_run(results, study)
    except OSError as error:
        raise RunError(f"Cannot write the report, though the results are saved: {error}") from error


def _problems(results: Results, *, strict: bool) -> list[str]:
    """Return a line for each reason to exit with `ExitCode.FAILED`."""
    verdicts = results.verdicts
    unexpected = verdicts[verdicts.verdict != verdicts.expected]
    if not strict:
        unexpected = unexpected[unexpected.verdict != "inconclusive"]
    problems = [
        f"{claim!r}: {row.verdict} (expected: {row.expected})"
        for claim, row in unexpected.iterrows()
    ]
    problems += [f"{label or 'the dgp'} never succeeded" for label in never_succeeded(results)]
    return [f"{results.name}: {problem}" for problem in problems]
