"""The installed libraries that a study uses: their versions, and whether their files changed."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import os
import platform
import sys
import types
from collections.abc import Iterable
from pathlib import Path

import simkit
from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.usercode.modules import is_user_module

CORE = ("python", "simkit", "numpy", "scipy", "numba", "pandas")
"""What any component may use, through a built-in if not directly."""
_CODE_ENDINGS = (".py", ".so", ".pyd", ".dylib", ".dll")


def library_version(name: str) -> str | None:
    """Return the version of a core library, or of any other that is loaded."""
    if name == "python":
        return ".".join(platform.python_version_tuple()[:2])
    if name == "simkit":
        return simkit.__version__
    if name in CORE and name not in sys.modules:
        return importlib.metadata.version(name)
    version = getattr(sys.modules.get(name), "__version__", None)
    return version if isinstance(version, str) else None


def is_other_library(name: str) -> bool:
    """Whether a top-level name could be an installed library beyond the core and Python's own."""
    if name in CORE or name in sys.stdlib_module_names or not name.isidentifier():
        return False
    return name not in sys.modules or not is_user_module(name)


# Cached, since a process keeps the code that it loaded when the files are replaced.
@functools.cache
def installation_of(name: str) -> str:
    """Hash the sizes and times of a library's files, which change even if its version does not."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return "missing"
    files = [Path(spec.origin)] if spec.origin and spec.has_location else []
    for location in spec.submodule_search_locations or ():
        for folder, subfolders, names in os.walk(location):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__", "tests"})
            files += [Path(folder, each) for each in sorted(names) if each.endswith(_CODE_ENDINGS)]
    statuses = ((file.name, file.stat()) for file in files if file.exists())
    return digest_of(*(f"{file} {status.st_size} {status.st_mtime}" for file, status in statuses))


@functools.cache
def _imported_by(library: str) -> frozenset[str]:
    """Return the top-level names of what a library's loaded modules have imported."""
    found = set()
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == library:
            for member in list(getattr(module, "__dict__", {}).values()):
                if type(member) is types.ModuleType:
                    found.add(member.__name__)
                elif type(member) in (types.FunctionType, type):
                    found.add(str(member.__module__))
    return frozenset(name.partition(".")[0] for name in found)


def with_dependencies(libraries: Iterable[str]) -> set[str]:
    """Return the libraries beyond the core among some names, and those that they stand on."""
    found: set[str] = set()
    waiting = list(libraries)
    while waiting:
        name = waiting.pop()
        if name not in found and is_other_library(name):
            found.add(name)
            waiting += _imported_by(name)
    return found
