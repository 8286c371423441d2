"""Reads from a program's code what tracking its calls cannot see."""

from __future__ import annotations

import itertools
import os
import re
from pathlib import Path

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.inputs import Input, Kind
from simkit._engine.plan.fingerprinted import Fingerprinted
from simkit._engine.plan.program import Program
from simkit._engine.plan.versions import Versions
from simkit._engine.tracking.reads import TrackingHints

_BINARY_FORMATS = (".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".sqlite", ".db")
# What these open, in compiled code or in other processes, may be a file of any kind.
_UNSEEN_READERS = {
    *("polars", "pyarrow", "duckdb", "rpy2"),
    *("joblib", "multiprocessing", "concurrent", "subprocess"),
}
_PRESENCE_TESTS = {"exists", "is_file", "isfile"}
_FILE_NAME = re.compile(r"[^\0\n]*\.[A-Za-z]\w{0,7}")
_MOST_FOLDERS, _DEEPEST = 50, 3


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # A text that is too long for a name.
        return False


def _folders(texts: set[str]) -> list[Path]:
    """Return the folders that some texts spell, as in HERE / "data" / "raw"."""
    paths = [Path(text) for text in sorted(texts) if text.strip("./\\") and "\0" not in text]
    starts = [path.parent if path.suffix == ".py" else path for path in paths if path.is_absolute()]
    found = newest = [Path(), *filter(_is_folder, starts)][:_MOST_FOLDERS]
    if "parent" in texts or "dirname" in texts:
        found = newest = [*found, *(folder.parent for folder in found[1:])]
    steps = [path for path in paths if not path.is_absolute()]
    for _ in range(_DEEPEST):
        below = (folder / step for folder, step in itertools.product(newest, steps))
        newest = list(itertools.islice(filter(_is_folder, below), _MOST_FOLDERS))
        found = found + newest
    return list(dict.fromkeys(found))


def _named_inputs(reached: list[Fingerprint], levels: set[str]) -> list[Input]:
    """Return the files that some code names, and whose use Python would not report."""
    texts = {text for each in reached for text in each.texts} | levels
    names = {text for text in texts if _FILE_NAME.fullmatch(text) and not text.endswith(".py")}
    reads_unseen = any(each.libraries & _UNSEEN_READERS for each in reached)
    tests_presence = bool(texts & _PRESENCE_TESTS)
    if not (reads_unseen or tests_presence):
        names = {name for name in names if name.endswith(_BINARY_FORMATS)}
    if not names:
        return []
    # The name may be put together, as in f"{region}.h5".
    endings = [name for name in names if name.startswith((".", "_", "-"))]
    names |= {level + ending for level, ending in itertools.product(levels, endings)}
    inputs = set()
    for folder, name in itertools.product(_folders(texts), names):
        path = str(folder / name)
        if (reads_unseen or name.endswith(_BINARY_FORMATS)) and os.path.isfile(path):  # noqa: PTH113
            inputs.add(Input(Kind.FILE, path))
        elif tests_presence:
            inputs.add(Input(Kind.PRESENCE, path))
    return sorted(inputs)


def _can_pass(keeping: list[Fingerprinted], finding: list[Fingerprinted]) -> bool:
    """Whether what some code keeps between calls can reach some other code, or itself."""
    if all(any(each.lookups.imports for each in side) for side in (keeping, finding)):
        return True  # Through the modules that both import.
    writable = set().union(*(each.writable for each in keeping))
    return any(not writable.isdisjoint(each.holders) for each in finding)


def keepers_of(program: Program, versions: Versions) -> dict[str, frozenset[str]]:
    """Return, for each component, those that can keep something where it will find it."""
    parts = {component.title: versions.within(component) for component in program.components}
    return {
        title: frozenset(keeper for keeper, theirs in parts.items() if _can_pass(theirs, own))
        for title, own in parts.items()
    }


def hints_of(program: Program, versions: Versions) -> TrackingHints:
    """Return which components can pass things to which, and which files each one names."""
    named = {}
    for component in program.components:
        reached = [each for subject in versions.within(component) for each in subject.reached]
        keys = (key for name in component.factors for key in program.factors[name].keys)
        named[component.title] = _named_inputs(reached, {k for k in keys if isinstance(k, str)})
    return TrackingHints(keepers_of(program, versions), named)
