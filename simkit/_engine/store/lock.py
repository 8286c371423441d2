"""Lets one process at a time write to a study's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from simkit._spec.errors import RunError

_SECONDS_TO_WAIT = 0.5  # `is_running` takes the lock for an instant, which must not stop a run.


def _lock(folder: Path) -> filelock.BaseFileLock:
    # The operating system releases it when its process ends, however that happens.
    return filelock.FileLock(folder / ".lock", fallback_to_soft=False)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a study's folder, making it if need be."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = _lock(folder)
        lock.acquire(timeout=_SECONDS_TO_WAIT)
    except filelock.Timeout:
        raise RunError(
            f"Another run of this study is using {folder}. Wait for it to end, or watch it "
            "with `simkit status`."
        ) from None
    except (OSError, NotImplementedError) as error:
        raise RunError(
            f"Cannot write to {folder}: {getattr(error, 'strerror', None) or error}. It must be "
            "writable and support file locks. Choose another --root."
        ) from error
    try:
        yield
    finally:
        lock.release()


def is_running(folder: Path) -> bool:
    """Whether a run holds the folder now."""
    try:
        with _lock(folder).acquire(timeout=0):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # The folder is read-only, say, and then no run can be writing to it.
        return False
