"""``simkit check``: tries a study and stores nothing."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from simkit._api.other_levels import notes_on_levels
from simkit._api.simulating import simulate
from simkit._cli.checking_simulated import check_simulated_values
from simkit._cli.finding import studies_in
from simkit._engine.plan.plan import Plan
from simkit._engine.pools.pools import InProcessPool
from simkit._engine.pools.session import Session
from simkit._engine.progress import file_size
from simkit._engine.running.dry_run import DryRun, dry_run, stored_counts
from simkit._engine.running.limits import check_size, dataset_bytes
from simkit._engine.store.journal import FILE_NAME, open_journal
from simkit._spec.binding import first_parameter, fixed_arguments
from simkit._spec.declaring.checking.steps import users_of_steps
from simkit._spec.declaring.checking.wiring import DeclaredFunction, declared_functions
from simkit._spec.declaring.study import Study
from simkit._spec.declaring.until import Until
from simkit._spec.errors import StudyError, duration
from simkit._spec.marks import marks_of
from simkit._spec.names import file_name
from simkit._spec.outputs.volatile import SECONDS

# If so many replicates of every cell take less than this, the whole study is run on them too.
_SMALL_RUN_REPLICATES = 4
_SMALL_RUN_SECONDS = 20.0


def check_studies(
    paths: Sequence[str], *, names: Sequence[str], root: Path, **changes: Any
) -> None:
    """Check each study, and raise `StudyError` at the first that is wrong."""
    for study, file in studies_in(paths, names, **changes):
        try:
            _check(study, root)
        except StudyError as error:
            raise StudyError(f"{file}: {error}") from error


def _check(study: Study, root: Path) -> None:
    """Try one study in this process, and print its arguments, its checks and its likely cost.

    A quick study is also run in full on a few replicates, in memory, since only that
    tries its metrics and claims.
    """
    click.echo(f"{study!r}\n\nArguments")
    for declared in declared_functions(study):
        click.echo(f"  {declared.title}: {', '.join(_arguments(study, declared)) or 'none'}")
    if study.steps:
        click.echo("\nSteps")
        for name, users in users_of_steps(study).items():
            click.echo(f"  {name}: used by {', '.join(users)}")
    repeats = check_simulated_values(study, root / file_name(study.name))
    plan = Plan(study, repeats)
    with closing(InProcessPool(plan)) as pool:
        tried = dry_run(plan, pool)
    is_quick = sum(tried.seconds_per_replicate) * _SMALL_RUN_REPLICATES < _SMALL_RUN_SECONDS
    if is_quick:
        with Session(None, workers=0, progress=False) as session:
            results = simulate(study, session, _SMALL_RUN_REPLICATES, repeats=repeats)
        if notes := notes_on_levels(results, study):
            click.echo("\n  ".join(["\nLevels", *notes]))
    _show_checks(plan, tried, ran_every_cell=is_quick)
    _show_times(plan, tried)
    _show_estimates(plan, tried, root / file_name(study.name))
    click.echo()


def _arguments(study: Study, declared: DeclaredFunction) -> list[str]:
    """Say what each parameter of a function gets."""
    names, required, takes_data = declared.parameters
    marks = marks_of(declared.function)
    steps = study.steps if study.steps and declared.role.gets_steps else {}
    arguments = []
    if takes_data:
        first = first_parameter(declared.function)
        arguments.append(f"{first} (step)" if first in steps else "the data")
    left_at_default = []
    for name in names:
        if name in declared.offered and name in study.design.factors:
            arguments.append(f"{name} (factor{', swept' if name in marks.sweeps else ''})")
        elif name in steps:
            arguments.append(f"{name} (step)")
        elif name in declared.offered:
            arguments.append(name)
        elif name in required:
            arguments.append(f"{name} (output)")
        else:
            left_at_default.append(name)
    if left_at_default:
        arguments.append(f"[default: {', '.join(left_at_default)}]")
    if fixed := list(fixed_arguments(declared.function)):
        arguments.append(f"[fixed: {', '.join(fixed)}]")
    if marks.batched:
        arguments.append("[batched]")
    return arguments


def _show_checks(plan: Plan, tried: DryRun, *, ran_every_cell: bool) -> None:
    """Print which checks a study has passed, how far they went, and any failures that it met."""
    where = "" if ran_every_cell else ", in the one cell of each estimator that was tried"
    click.echo(f"\nChecks\n  reproducible: yes{where}")
    if plan.study.volatile:
        click.echo(f"  volatile, and so not compared: {', '.join(plan.study.volatile)}")
    if tried.text_outputs:
        click.echo(f"  text, and so stored as categories: {', '.join(tried.text_outputs)}")
    if any(estimator.swept for estimator in plan.program.estimators.values()):
        click.echo("  sweep rule: kept")
    for failure in tried.failures:
        click.echo(f"  {failure}")
    if plan.study.claims or plan.study.metrics or plan.study.transform:
        outcome = "can be evaluated" if ran_every_cell else "not tried, since the study is slow"
        parts = "transform, metrics and claims" if plan.study.transform else "metrics and claims"
        click.echo(f"  {parts}: {outcome}")


def _show_times(plan: Plan, tried: DryRun) -> None:
    """Print the time of each component, and its share of the whole."""
    click.echo("\nTime, for one replicate of every cell")
    total = sum(tried.seconds_by_component.values())
    for title, seconds in tried.seconds_by_component.items():
        click.echo(f"  {title}: {duration(seconds)} ({seconds / total:.0%})")
    if plan.study.timed:
        click.echo(f"  timed: each estimator's time is stored as the output {SECONDS!r}")


def _show_estimates(plan: Plan, tried: DryRun, folder: Path) -> None:
    """Show the size and time at the first count and the largest, and refuse what cannot start."""
    rule = plan.study.replicates
    counts = [rule.start, rule.limit] if isinstance(rule, Until) else [int(rule)]
    stored = [0] * len(plan.wanted)
    if (folder / FILE_NAME).exists():
        with open_journal(folder) as journal:
            stored = stored_counts(plan, journal)
    cells = len(plan.series_of_cell)
    click.echo(f"\nEstimates, for {len(plan.cells):,} cells")
    for count in dict.fromkeys(counts):
        seconds_left = sum(
            seconds * max(0, count - done)
            for seconds, done in zip(tried.seconds_per_replicate, stored, strict=True)
        )
        share_stored = sum(min(count, done) for done in stored) / (count * len(stored))
        size = file_size(dataset_bytes(cells, count, tried.numbers_per_replicate))
        click.echo(
            f"  {count:,} replicates: {size} of results, {share_stored:.0%} stored, "
            f"{duration(seconds_left)} to go on one core"
        )
    numbers = tried.numbers_per_replicate
    to_store = dataset_bytes(1, sum(max(0, counts[0] - done) for done in stored), numbers)
    check_size(plan.study.name, folder, cells, counts[0], numbers, still_to_store=to_store)
