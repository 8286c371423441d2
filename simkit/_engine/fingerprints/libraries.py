"""The installed libraries that a study uses: their versions, and whether their files changed."""

from __future__ import annotations

import functools
import importlib.metadata
import importlib.util
import os
import platform
import sys
import types
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

import simkit
from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.fingerprints.inputs import MISSING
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
        return _installed_version(name, _installed_at(name))
    version = getattr(sys.modules.get(name), "__version__", None)
    return version if isinstance(version, str) else None


@functools.cache
def _main_file(name: str) -> Path | None:
    spec = importlib.util.find_spec(name)
    return Path(spec.origin) if spec and spec.origin else None


def _installed_at(name: str) -> int | None:
    """Return a time that changes when a package is installed again."""
    file = _main_file(name)
    return file.stat().st_ctime_ns if file and file.exists() else None


@functools.cache
def _installed_version(name: str, _installed_at: int | None) -> str:
    """Read a version once for each installation, since that searches the whole import path."""
    return importlib.metadata.version(name)


def is_other_library(name: str) -> bool:
    """Whether a top-level name could be an installed library beyond the core and Python's own."""
    if name in CORE or name in sys.stdlib_module_names or not name.isidentifier():
        return False
    return name not in sys.modules or not is_user_module(name)


@functools.cache
def installation_of(name: str) -> str:
    """Hash the sizes and times of a library's files, which change even if its version does not.

    The result is cached, since a process keeps the code that it loaded when the files are replaced.
    """
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        return MISSING
    stamps = []
    for file in _code_files(spec):
        if file.exists():
            status = file.stat()
            stamps.append(f"{file.name} {status.st_size} {status.st_mtime}")
    return digest_of(*stamps)


def _code_files(spec: ModuleSpec) -> Iterator[Path]:
    """Yield the files of a module or package, always in the same order."""
    if spec.origin and spec.has_location:
        yield Path(spec.origin)
    for location in spec.submodule_search_locations or ():
        for folder, subfolders, names in os.walk(location):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__", "tests"})
            yield from (
                Path(folder, name) for name in sorted(names) if name.endswith(_CODE_ENDINGS)
            )


@functools.cache
def _imported_by(library: str) -> frozenset[str]:
    """Return the top-level names of what a library's loaded modules have imported."""
    imported = set()
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] != library:
            continue
        for member in list(getattr(module, "__dict__", {}).values()):
            if type(member) is types.ModuleType:
                imported.add(member.__name__)
            elif type(member) in (types.FunctionType, type):
                imported.add(str(member.__module__))
    return frozenset(name.partition(".")[0] for name in imported)


def with_dependencies(names: Iterable[str]) -> set[str]:
    """Return the libraries beyond the core among some names, and those that they import."""
    libraries: set[str] = set()
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name not in libraries and is_other_library(name):
            libraries.add(name)
            waiting += _imported_by(name)
    return libraries
