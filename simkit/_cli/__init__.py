"""The ``simkit`` command: its arguments and exit codes. Each command imports only what it needs."""

from __future__ import annotations

import gc
import os
import signal
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import simkit
from simkit._cli.exits import ExitCode, show_error
from simkit._engine.garbage import collector_paused
from simkit._spec import platforms
from simkit._spec.errors import RunError, StudyError

# With Python's default, the garbage collector takes most of a second of the libraries' imports.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """Gives every way in which a command can end its exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, and turn whatever it raises into a message and an exit code."""
        try:
            return super().invoke(ctx)
        except (StudyError, RunError) as error:
            ctx.exit(show_error(error))
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Finished work is kept: run again to continue.", err=True)
            ctx.exit(ExitCode.INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:  # The reader of the output has gone, as `head` does.
            ctx.exit(ExitCode.FAULT)
        except (Exception, SystemExit):
            # Python would exit with 1, which a script would take for a refuted claim.
            traceback.print_exc()
            click.echo("Error: this was not expected. Finished work is kept.", err=True)
            ctx.exit(ExitCode.FAULT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(simkit.__version__, prog_name="simkit")
def command() -> None:
    """Monte Carlo simulation studies.

    \b
    Exit codes:
      0    done
      1    a claim got the opposite of its expected verdict, or an estimator never succeeded
      2    a mistake in a study or in the command
      3    a fault of the disk, the journal or the cluster, or any unexpected error
      130  interrupted
    """


def _root_and_study(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options --root and --study to a command."""
    function = click.option(
        "--study", "names", multiple=True, metavar="NAME", help="Only this study of the files."
    )(function)
    return click.option(
        "--root",
        type=click.Path(file_okay=False, path_type=Path),
        default="outputs",
        show_default=True,
        help="The folder that holds each study's results.",
    )(function)


_replicates = click.option(
    "--replicates", type=click.IntRange(min=1), metavar="N", help="Replace the studies' counts."
)
_seed = click.option("--seed", type=click.IntRange(min=0), metavar="N", help="Replace their seeds.")
_set = click.option(
    "--set",
    "levels",
    multiple=True,
    metavar="FACTOR=LEVELS",
    help="Replace a factor's levels, as in --set n=50,500. Repeat it for other factors.",
)


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--like", metavar="NAME", help="Copy this shipped study. `simkit run` lists them.")
def new(file: Path, like: str | None) -> None:
    """Write a first study to edit, or a copy of a shipped one."""
    from simkit._cli.starting import write_new

    write_new(file, like)


@command.command()
@click.argument("paths", nargs=-1, metavar="PATH...")
@_replicates
@_seed
@_set
@_root_and_study
@click.option("--strict", is_flag=True, help="Exit with 1 if a claim is inconclusive, too.")
@click.option("--retry", is_flag=True, help="Run stored errors, time-outs and crashes again.")
@click.option(
    "--workers",
    type=click.IntRange(min=0),
    metavar="N",
    help="Local worker processes; 0 runs in this process.  [default: all cores]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on an existing dask cluster.")
@click.option("--cluster", metavar="NAME", help="Start a cluster from a profile of the config.")
@click.option("--config", metavar="FILE", help="[default: dask_config.yaml, if there is one]")
@click.option("--report/--no-report", default=True, help="Make figures and report.html.")
@click.option("--full", is_flag=True, help="Print whole tables, and every verdict's evidence.")
def run(paths: tuple[str, ...], **options: Any) -> None:
    """Run what each study lacks, and judge its claims.

    PATH is a study file, a folder of them, or the name of a shipped study. With no PATH, the
    shipped studies are listed.
    """
    if not paths:
        from simkit._cli.finding import list_shipped

        click.echo(list_shipped())
        return
    with collector_paused():
        from simkit._cli.running import run_studies

    click.get_current_context().exit(run_studies(paths, **options))


@command.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@_replicates
@_set
@_root_and_study
def check(paths: tuple[str, ...], **options: Any) -> None:
    """Try each study without storing anything.

    Shows which factor feeds which parameter, tests reproducibility and the sweep rule, and
    estimates time and size.
    """
    from simkit._cli.checking import check_studies

    check_studies(paths, **options)


@command.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_set
@_root_and_study
def status(paths: tuple[str, ...], **options: Any) -> None:
    """Show how much of each study is stored, also while it runs.

    PATH may also be a study's name or folder of results. The default is everything in --root.
    """
    from simkit._cli.counting import show_status

    show_status(paths, **options)


@command.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_set
@_root_and_study
def show(paths: tuple[str, ...], **options: Any) -> None:
    """Print stored results in full, without running anything.

    PATH may also be a study's name or folder of results. The default is everything in --root.
    """
    from simkit._cli.showing import show_stored

    show_stored(paths, **options)


@command.command()
@click.argument("path")
@click.argument("cell", nargs=-1, metavar="[FACTOR=LABEL]...")
@click.option("--replicate", type=click.IntRange(min=0), default=0, show_default=True, metavar="R")
@click.option("--study", "names", multiple=True, metavar="NAME", help="Which study of the file.")
@_seed
@_set
@click.option("--pdb", "debug", is_flag=True, help="Open the debugger at an error, or at the end.")
def replay(path: str, **options: Any) -> None:
    """Compute one replicate in this process, and show it."""
    from simkit._cli.replaying import replay_one

    click.get_current_context().exit(replay_one(path, **options))


@command.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@_set
@_root_and_study
def report(paths: tuple[str, ...], **options: Any) -> None:
    """Make figures and report.html from stored results.

    A study's own figures need its file as PATH. A name or a folder of results gets standard ones.
    """
    from simkit._cli.reporting import write_reports

    write_reports(paths, **options)


@command.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@_root_and_study
@click.option("--unused", is_flag=True, help="Also delete all that the latest run did not use.")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def prune(paths: tuple[str, ...], **options: Any) -> None:
    """Delete results that an edit has superseded."""
    from simkit._cli.pruning import prune_journals

    prune_journals(paths, **options)


@command.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def export(folder: Path, file: Path) -> None:
    """Write a table with a row for each fit.

    FOLDER holds a study's results, as outputs/NAME does. FILE ends in .csv, .parquet or .dta.
    """
    from simkit._cli.exporting import export_fits

    export_fits(folder, file)


def main() -> None:
    """Run the command."""
    # A batch system ends a job with SIGTERM, which should stop as cleanly as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    platforms.let_output_take_any_text()
    os.environ.update(platforms.ONE_THREAD_VARIABLES)
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        command(prog_name="simkit")
    finally:
        gc.freeze()  # Collecting the libraries' objects at exit takes a third of a second.
