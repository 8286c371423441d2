"""Changes the two things about a dask-jobqueue job for which it has no argument."""

import shlex
from typing import Any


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
