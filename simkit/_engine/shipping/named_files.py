"""Guesses, from the texts in some code, which files it uses in ways that Python does not report.

Python reports each file that it opens. It does not report those that compiled code or another
process opens, nor a test of whether a file exists.
"""

from __future__ import annotations

import itertools
import os
import re
from pathlib import Path

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.inputs import Input, Kind

# Files of these kinds are opened by compiled code, whichever library is asked to read them.
_BINARY_FORMATS = (".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".sqlite", ".db")
# What these libraries open, in compiled code or in other processes, may be a file of any kind.
_UNSEEN_READERS = {
    *("polars", "pyarrow", "duckdb", "rpy2"),
    *("joblib", "multiprocessing", "concurrent", "subprocess"),
}
_PRESENCE_TESTS = {"exists", "is_file", "isfile"}
_FILE_NAME = re.compile(r"[^\0\n]*\.[A-Za-z]\w{0,7}")
# Every text is tried in every folder, so these keep the search short.
_MOST_FOLDERS, _DEEPEST = 50, 3


def named_inputs(reached: list[Fingerprint], levels: set[str]) -> list[Input]:
    """Return the files that some code or its levels name, and whose use would go unseen."""
    texts = levels.union(*(fingerprint.texts for fingerprint in reached))
    reads_unseen = any(fingerprint.libraries & _UNSEEN_READERS for fingerprint in reached)
    tests_presence = bool(texts & _PRESENCE_TESTS)
    names = {text for text in texts if _FILE_NAME.fullmatch(text) and not text.endswith(".py")}
    if not (reads_unseen or tests_presence):
        names = {name for name in names if name.endswith(_BINARY_FORMATS)}
    if not names:
        return []
    # A name may be put together from a level and an ending, as in f"{region}.h5".
    endings = [name for name in names if name.startswith((".", "_", "-"))]
    names |= {level + ending for level, ending in itertools.product(levels, endings)}
    inputs = set()
    for folder, name in itertools.product(_named_folders(texts), names):
        path = str(folder / name)
        would_be_unseen = reads_unseen or name.endswith(_BINARY_FORMATS)
        if would_be_unseen and os.path.isfile(path):  # noqa: PTH113 - Path raises for a long name.
            inputs.add(Input(Kind.FILE, path))
        elif tests_presence:
            inputs.add(Input(Kind.PRESENCE, path))
    return sorted(inputs)


def _is_folder(path: Path) -> bool:
    try:
        return path.is_dir()
    except OSError:  # The text is too long for a name.
        return False


def _named_folders(texts: set[str]) -> list[Path]:
    """Return the folders that some texts spell, as in HERE / "data" / "raw"."""
    paths = [Path(text) for text in sorted(texts) if text.strip("./\\") and "\0" not in text]
    # An absolute path to a Python file is a module's __file__, and stands for its folder.
    absolute = [p.parent if p.suffix == ".py" else p for p in paths if p.is_absolute()]
    starts = list(filter(_is_folder, absolute))[: _MOST_FOLDERS - 1]
    if "parent" in texts or "dirname" in texts:
        starts += [folder.parent for folder in starts]
    relative = [path for path in paths if not path.is_absolute()]
    deepest = [Path(), *starts]
    folders = list(deepest)
    for _ in range(_DEEPEST):
        below = (folder / path for folder, path in itertools.product(deepest, relative))
        deepest = list(itertools.islice(filter(_is_folder, below), _MOST_FOLDERS))
        folders += deepest
    return list(dict.fromkeys(folders))
