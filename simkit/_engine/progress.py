"""What a run tells its user: a bar on a terminal or in a notebook, and plain lines in a log."""

from __future__ import annotations

import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from simkit._spec.errors import duration

# Lines in a log come ever less often, so that a week's log stays short. The time between two is at
# least some seconds, and at least a share of the time so far.
_SHORTEST_LOG_INTERVAL = 60.0
_LOG_INTERVAL_SHARE = 1 / 20
_BAR_LAYOUT = "{desc} {percentage:3.0f}%|{bar}| {n:,}/{total:,} [{elapsed}{postfix}]"


class _Bar(tqdm):  # type: ignore[misc]
    """A bar that only this process draws.

    tqdm's own lock is for several processes. From Python 3.14 on, and on macOS, making that starts
    a helper process, which warns of a leak when a run is killed.
    """


_Bar.set_lock(threading.RLock())


def file_size(size: float) -> str:
    """Return a number of bytes to three digits."""
    return str(tqdm.format_sizeof(size, "B"))


def _is_in_a_notebook() -> bool:
    """Whether a Jupyter kernel is running this process. Any program may merely import one."""
    kernels = sys.modules.get("ipykernel.kernelbase")
    return kernels is not None and bool(kernels.Kernel.initialized())


class Progress:
    """Writes to standard error, so that standard output holds only results."""

    def __init__(self, name: str, *, enabled: bool = True, place: str = "") -> None:
        self._name = f"[{place}] {name}" if place else name
        self._enabled = enabled

    def say(self, text: str) -> None:
        """Tell what the run is doing, unless progress is off."""
        if self._enabled:
            self.warn(text)

    def warn(self, text: str) -> None:
        """Tell what the user must know, even if progress is off."""
        _Bar.write(f"{self._name}: {text}", file=sys.stderr)
        sys.stderr.flush()

    @contextmanager
    def bar(self, total: int, done: int, *, shown: bool) -> Iterator[Callable[[int, float], None]]:
        """Yield a function to call with the results just finished, and the seconds that remain."""
        shown = shown and self._enabled
        draws_a_bar = shown and (sys.stderr.isatty() or _is_in_a_notebook())
        writes_lines = shown and not draws_a_bar
        began = last_line = time.monotonic()
        size = shutil.get_terminal_size()  # Left to itself, tqdm draws nothing if that reads as 0.
        with _Bar(
            total=total,
            initial=done,
            desc=self._name,
            bar_format=_BAR_LAYOUT,
            miniters=0,
            ncols=size.columns - 1,
            nrows=size.lines,
            leave=_is_in_a_notebook(),
            disable=not draws_a_bar,
        ) as bar:

            def advance(finished: int, seconds_left: float) -> None:
                nonlocal done, last_line
                done += finished
                time_left = ""
                if seconds_left and done < total:
                    time_left = f"about {duration(max(seconds_left, 1))} left"
                bar.set_postfix_str(time_left, refresh=False)
                bar.update(finished)
                now = time.monotonic()
                interval = max(_SHORTEST_LOG_INTERVAL, _LOG_INTERVAL_SHARE * (now - began))
                if writes_lines and now > last_line + interval:
                    last_line = now
                    line = f"{done:,} of {total:,} results ({done / total:.0%}) {time_left}"
                    self.say(line.rstrip())

            yield advance
