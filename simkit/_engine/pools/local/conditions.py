"""All that a local cluster takes from the process that starts it."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# Importing this sets a variable, which must not look like a change after an early start.
import threadpoolctl  # noqa: F401

from simkit._engine.patches.python_internals import interpreter_options
from simkit._engine.pools.config import Config

_STDOUT, _STDERR = 1, 2
_PRIVATE_UMASK = 0o077
_PLAIN_TYPES = (str, int, float, list, tuple, type(None))


class Conditions(NamedTuple):
    """A cluster serves a later run only if these are equal, and so a new one would be the same."""

    workers: int | None
    config: Config
    dask_settings: dict[str, Any]
    """Those that this process has changed from dask's defaults."""
    interpreter: list[str]
    arguments: list[str]
    import_path: list[str]
    directory: str
    variables: dict[str, str]
    files: list[tuple[int, int] | None]
    """What the working directory and the output streams are, since each can be replaced."""
    cores: set[int]
    umask: int
    limits: str
    """On memory, open files and so on."""
    priority: int
    owner: tuple[int, int]


def current_conditions(config: Config, workers: int | None) -> Conditions:
    """Return the conditions under which a cluster would start at this moment."""
    umask = os.umask(_PRIVATE_UMASK)  # It can be read only by setting it.
    os.umask(umask)
    return Conditions(
        workers=workers,
        config=config,
        dask_settings=_changed_dask_settings(),
        interpreter=[sys.executable, *interpreter_options()],
        arguments=list(sys.argv),
        import_path=[str(entry) for entry in sys.path],
        directory=str(Path.cwd()),
        variables=dict(os.environ),
        files=[_identity_of(file) for file in (os.curdir, _STDOUT, _STDERR)],
        cores=os.sched_getaffinity(0),
        umask=umask,
        limits=Path("/proc/self/limits").read_text("ascii"),
        priority=os.getpriority(os.PRIO_PROCESS, 0),
        owner=(os.geteuid(), os.getegid()),
    )


def _identity_of(file: str | int) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116 - It may be a descriptor.
    except OSError:  # The stream is closed.
        return None
    return status.st_dev, status.st_ino


def _changed_dask_settings() -> dict[str, Any]:
    """Leave out the defaults, which grow whenever another part of dask is imported."""
    config = sys.modules.get("dask.config")
    if config is None:
        return {}
    changed = _differences(config.config, config.merge(*config.defaults))
    # A client of the user's own sets these, to take over the computations of this process alone.
    for name in ("scheduler", "shuffle"):
        changed.pop(name, None)
    return changed


def _differences(section: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the plain settings of a section, at any depth, that are not at their defaults."""
    differences: dict[str, Any] = {}
    for name, value in list(section.items()):
        if isinstance(value, Mapping):
            if inner := _differences(value, defaults.get(name) or {}):
                differences[name] = inner
        elif isinstance(value, _PLAIN_TYPES) and value != defaults.get(name):
            differences[name] = value.copy() if isinstance(value, list) else value
    return differences
