"""The command's exit codes."""

from enum import IntEnum

import click

from simkit._spec.errors import StudyError


class ExitCode(IntEnum):
    """How a command ended. Scripts rely on these numbers."""

    DONE = 0
    FAILED = 1
    """A claim got the wrong verdict, an estimator never succeeded, or a replayed call raised."""
    MISTAKE = 2
    FAULT = 3
    INTERRUPTED = 130


def show_error(error: Exception) -> ExitCode:
    """Print an error without a traceback of simkit's, and return its exit code."""
    click.echo(f"Error: {error}", err=True)
    return ExitCode.MISTAKE if isinstance(error, StudyError) else ExitCode.FAULT
