"""Changes the things about dask-jobqueue for which it has no argument."""

import importlib
import shlex
from typing import Any
from unittest import mock


def import_jobqueue() -> Any:
    """Import dask-jobqueue without the handler of Ctrl-C that it sets, which exits Python.

    With it, an interrupt would end a notebook. And only the main thread may set one at all.
    """
    importlib.import_module("distributed")  # First, so that only dask-jobqueue meets the stand-in.
    with mock.patch("signal.signal"):
        return importlib.import_module("dask_jobqueue")


def append_to_command(job: Any, text: str) -> None:
    """Add shell code after the worker's command, which is the last in a job's script."""
    job._command_template += text


def keep_refusals_of_bsub(job: Any) -> None:
    """Have an LSF job that is piped to ``bsub`` report why it is refused.

    dask-jobqueue sends that command's errors to the null device, and leaves the file's name
    unquoted.
    """

    async def submit(file: str) -> Any:
        return await job._call([f"{job.submit_command} < {shlex.quote(file)}"], shell=True)

    if job.use_stdin:
        job._submit_job = submit
