"""What a run tells its user: a bar on a terminal or in a notebook, and plain lines in a log."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from simkit._spec.errors import duration

_LOG_INTERVAL = 10.0


def file_size(size: float) -> str:
    """Return a number of bytes to three digits."""
    return str(tqdm.format_sizeof(size, "B"))


class Progress:
    """Writes to standard error, so that standard output holds only results."""

    def __init__(self, name: str, *, enabled: bool = True) -> None:
        self._name, self._enabled = name, enabled

    def say(self, text: str) -> None:
        """Tell what the run is doing."""
        if self._enabled:
            self.warn(text)

    def warn(self, text: str) -> None:
        """Tell what the user must know, even if progress is off."""
        tqdm.write(f"{self._name}: {text}", file=sys.stderr)
        sys.stderr.flush()

    @contextmanager
    def bar(self, total: int, done: int, *, shown: bool) -> Iterator[Callable[[int, float], None]]:
        """Yield a function of the results just finished and the seconds thought to remain."""
        shown = shown and self._enabled
        live = shown and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        began = logged = time.monotonic()
        layout = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,} [{elapsed}{postfix}]"
        size = shutil.get_terminal_size()  # tqdm alone draws nothing where the size reads as 0.
        with tqdm(
            total=total,
            initial=done,
            desc=self._name,
            bar_format=layout,
            miniters=0,
            ncols=size.columns - 1,
            nrows=size.lines,
            disable=not live,
        ) as bar:

            def advance(count: int, seconds_left: float) -> None:
                nonlocal done, logged
                done, now = done + count, time.monotonic()
                left = (
                    f"about {duration(max(seconds_left, 1))} left"
                    if seconds_left and done < total
                    else ""
                )
                bar.set_postfix_str(left, refresh=False)
                bar.update(count)
                # Lines come ever less often, so that a week's log stays short.
                if shown and not live and now > logged + max(_LOG_INTERVAL, (now - began) / 20):
                    logged = now
                    self.say(f"{done:,} of {total:,} results ({done / total:.0%}) {left}".rstrip())

            yield advance
