"""``simkit check``: a dry run."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from simkit._api.run import simulate
from simkit._cli.finding import studies_in
from simkit._engine.checks.pilot import pilot, stored_counts
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.pools.session import Session
from simkit._engine.progress import file_size
from simkit._engine.store.journal import FILE_NAME, open_journal
from simkit._engine.store.limits import check_size, dataset_bytes
from simkit._spec.binding import fixed_arguments
from simkit._spec.errors import StudyError, duration
from simkit._spec.marks import marks_of
from simkit._spec.names import file_name
from simkit._spec.study import Study
from simkit._spec.until import Until
from simkit._spec.wiring import DeclaredFunction, declared_functions

_TRIAL_REPLICATES, _TRIAL_SECONDS = 4, 20.0


def _feeds(study: Study, declared: DeclaredFunction) -> Iterator[str]:
    names, required, takes_data = declared.parameters
    swept = marks_of(declared.function).sweeps
    yield from ["the data"] * takes_data
    for name in names:
        if name in study.design.factors and name in declared.offered:
            yield f"{name} (factor{', swept' if name in swept else ''})"
        elif name in declared.offered:
            yield name
        elif name in required:
            yield f"{name} (output)"
    defaults = [name for name in names if name not in declared.offered and name not in required]
    for kind, listed in (
        ("default", defaults),
        ("fixed", list(fixed_arguments(declared.function))),
    ):
        if listed:
            yield f"[{kind}: {', '.join(listed)}]"
    yield from ["[batched]"] * marks_of(declared.function).batched


def _check(study: Study, root: Path) -> None:
    click.echo(f"{study!r}\n\nArguments")
    for declared in declared_functions(study):
        click.echo(f"  {declared.title}: {', '.join(_feeds(study, declared)) or 'none'}")
    plan, rule, folder = Plan(study), study.replicates, root / file_name(study.name)
    first, most = (rule.start, rule.limit) if isinstance(rule, Until) else (int(rule),) * 2
    with closing(InProcessPool(plan)) as pool:
        trial = pilot(plan, pool)
    is_quick = sum(trial.seconds) * _TRIAL_REPLICATES < _TRIAL_SECONDS
    if is_quick:
        with (
            tempfile.TemporaryDirectory() as scratch,
            Session(scratch, workers=0, progress=False) as session,
        ):
            simulate(study, session, _TRIAL_REPLICATES)
    where = "" if is_quick else ", in the one cell of each estimator that was tried"
    click.echo(f"\nChecks\n  reproducible: yes{where}")
    if any(estimator.swept for estimator in plan.program.estimators.values()):
        click.echo("  sweep rule: kept")
    for failure in trial.failures:
        click.echo(f"  {failure}")
    if study.claims or study.metrics:
        outcome = "can be evaluated" if is_quick else "not tried, since the study is slow"
        click.echo(f"  metrics and claims: {outcome}")
    stored = [0] * len(plan.wanted)
    if (folder / FILE_NAME).exists():
        with open_journal(folder) as journal:
            stored = stored_counts(plan, journal)
    cells = len(plan.series_of_cell)
    click.echo(f"\nEstimates, for {len(plan.cells):,} cells")
    for count in dict.fromkeys((first, most)):
        left = sum(
            each * max(0, count - done) for each, done in zip(trial.seconds, stored, strict=True)
        )
        share = sum(min(count, done) for done in stored) / (count * len(stored))
        size = file_size(dataset_bytes(cells, count, trial.numbers))
        click.echo(
            f"  {count:,} replicates: {size} of results, {share:.0%} stored, "
            f"{duration(left)} to go on one core"
        )
    check_size(study.name, folder, cells, first, trial.numbers)
    click.echo()


def check_studies(
    paths: Sequence[str], *, names: Sequence[str], root: Path, **changes: Any
) -> None:
    """Check each study, and raise `StudyError` at the first that is wrong."""
    for study, file in studies_in(paths, names, **changes):
        try:
            _check(study, root)
        except StudyError as error:
            raise StudyError(f"{file}: {error}") from error
