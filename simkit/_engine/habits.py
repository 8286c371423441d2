"""Reads from a program's code what tracking its calls cannot see."""

from __future__ import annotations

import itertools
from pathlib import Path

from simkit._engine.program import Program
from simkit._engine.tracking import Habits
from simkit._engine.versions import Subject, Versions

_BINARY_FORMATS = (".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".sqlite", ".db")
_TEXT_FORMATS = (".csv", ".tsv", ".json", ".txt")
_COMPILED_TEXT_READERS = {"polars", "pyarrow", "duckdb"}
_MOST_FOLDERS = 20


def _named_files(subjects: list[Subject], levels: set[str]) -> list[str]:
    """Return the existing files that some code names, of the kinds that compiled code opens."""
    reached = [each for subject in subjects for each in subject.certain]
    formats: tuple[str, ...] = _BINARY_FORMATS
    if any(each.libraries & _COMPILED_TEXT_READERS for each in reached):
        formats += _TEXT_FORMATS
    texts = {text for each in reached for text in each.texts if "\0" not in text} | levels
    names = {text for text in texts if text.endswith(formats)}
    if not names:
        return []
    # The name may be put together, as in FOLDER / f"{region}.h5".
    endings = [name for name in names if name.startswith((".", "_", "-"))]
    names |= {level + ending for level, ending in itertools.product(levels, endings)}
    absolute = (Path(text) for text in sorted(texts) if Path(text).is_absolute())
    folders = [Path(), *(path.parent if path.suffix == ".py" else path for path in absolute)]
    files = (folder / name for folder in folders[:_MOST_FOLDERS] for name in names)
    return sorted({str(file) for file in files if _is_file(file)})


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A text that is too long for a name.
        return False


def _can_pass(keeping: list[Subject], finding: list[Subject]) -> bool:
    """Whether what some code keeps between calls can reach some other code, or itself."""
    if all(any(each.lookups.imports for each in side) for side in (keeping, finding)):
        return True  # Through the modules that both import.
    writable = set().union(*(each.writable for each in keeping))
    return any(not writable.isdisjoint(each.stores) for each in finding)


def habits_of(program: Program, versions: Versions) -> Habits:
    """Return which components can pass things to which, and which files each one names."""
    subjects, named_files = {}, {}
    for component in program.components:
        subjects[component.title] = own = versions.parts_of(component)
        keys = (key for name in component.factors for key in program.factors[name].keys)
        named_files[component.title] = _named_files(own, {k for k in keys if isinstance(k, str)})
    keepers = {
        title: frozenset(keeper for keeper, theirs in subjects.items() if _can_pass(theirs, own))
        for title, own in subjects.items()
    }
    return Habits(keepers, named_files)
