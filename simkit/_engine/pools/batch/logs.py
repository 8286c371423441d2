"""A copy of a job's error output, which shows that the job has ended and why."""

from __future__ import annotations

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

_LAST_LINE = "The job ended with exit status"
_BYTES_READ = 4096
_LINES_SHOWN = 12


class JobLog:
    """A file in the run's folder. A job that cannot see that folder runs without writing it."""

    opening = "{ { ( "
    """Shell code to put before all of the job's commands."""

    def __init__(self, file: Path) -> None:
        self._file = file

    @property
    def closing(self) -> str:
        """Shell code to put after them. The batch system still gets both streams as they were."""
        file = shlex.quote(str(self._file))
        return f' ); echo "{_LAST_LINE} $?." >&2; }} 2>&1 >&3 | tee {file} >&2; }} 3>&1'

    def last_lines(self) -> str:
        """Return the end of what the job has written, which may be nothing."""
        try:
            with self._file.open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _BYTES_READ))
                text = file.read().decode(errors="replace")
        except OSError:
            return ""
        return "\n".join(text.splitlines()[-_LINES_SHOWN:])

    def shows_an_end(self) -> bool:
        """Whether the job's commands have ended. A job that is killed cannot say so."""
        return re.search(rf"{_LAST_LINE} \d+\.", self.last_lines()) is not None

    def remove(self) -> None:
        """Delete the file, if there is one."""
        with suppress(OSError):
            self._file.unlink()
