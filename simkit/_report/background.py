"""Writes one study's report in a fork, so that the workers can go on to the next study."""

from __future__ import annotations

import contextlib
import gc
import io
import multiprocessing
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection

from simkit._spec.platforms import die_with_parent


class BackgroundReport:
    """A call of `write` in a fork of this process. What it says is held back until `finish`."""

    def __init__(self, write: Callable[[], object]) -> None:
        self._write = write
        context = multiprocessing.get_context("fork")
        self._messages, sender = context.Pipe(duplex=False)
        self._process = context.Process(target=_write_in_fork, args=(write, sender), daemon=True)
        with sender:
            self._process.start()

    def wait(self) -> None:
        """Wait until the fork has written the report, or has failed."""
        self._messages.poll(timeout=None)

    def finish(self) -> None:
        """Wait for the report, and print its messages or raise its error."""
        try:
            with self._messages:
                messages = self._messages.recv()
        except EOFError:
            messages = None
        self._process.join()
        if messages is None:  # The fork has failed. Unless it was killed, this raises its error.
            self._write()
        else:
            print(messages, end="", file=sys.stderr, flush=True)


def _write_in_fork(write: Callable[[], object], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A study that has been shown gets its report.
    die_with_parent()
    gc.freeze()  # A collection would write to every page of the parent's, and so copy it.
    messages = io.StringIO()
    with contextlib.redirect_stderr(messages), contextlib.suppress(Exception, KeyboardInterrupt):
        write()
        sender.send(messages.getvalue())
