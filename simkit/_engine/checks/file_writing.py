"""Guesses, from the words in a study's code, whether its calls write files.

A wrong yes costs only time: the work then waits for the checks.
"""

from __future__ import annotations

import re

from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.plan.plan import Plan

# These keep things on the disk, or start programs that may, whichever of their names is called.
_WRITING_LIBRARIES = {
    *("cmdstanpy", "dbm", "diskcache", "duckdb", "h5py", "joblib", "netCDF4", "pooch", "rpy2"),
    *("shelve", "shutil", "sqlite3", "subprocess", "zarr"),
}
_WRITING_NAME = re.compile(
    r"(save|write|dump|download|fetch|sink)\w*|tofile|mkdir|makedirs|touch|system|urlretrieve"
    r"|to_(csv|excel|feather|hdf|json|netcdf|parquet|pickle|sql|stata|zarr)|HDFStore|\w*memmap"
)
_WRITING_MODE = re.compile(r"[wax][bt+]{0,2}|r[bt]?\+[bt]?")
_WORDS_OF_A_LOG = {"a", "at", "write", "writelines", "writer", "writerow"}
# Code that uses a file again has to read it, or to ask whether it is there.
_READING_NAME = re.compile(
    r"(read|load|scan|list|i?glob|iterdir)\w*|\w*from\w*|exists|is_?(file|dir)|stat|getsize"
    r"|(FileNotFound|OS|IO)Error|r[bt]?"
)


def may_write_files(plan: Plan) -> bool:
    """Whether any of a plan's components may write a file, such as a cache or a program's input.

    A log does not count, since nothing depends on what it holds.
    """
    subjects = plan.versions.fingerprinted.values()
    reached = [code for subject in subjects for code in subject.reached]
    if any(code.libraries & _WRITING_LIBRARIES for code in reached):
        return True
    writing = {word for code in reached for word in _words_of_writing(code)}
    if not writing <= _WORDS_OF_A_LOG:
        return True
    reads = any(_READING_NAME.fullmatch(word) for code in reached for word in code.texts)
    return bool(writing) and reads


def _words_of_writing(code: Fingerprint) -> list[str]:
    words = list(filter(_WRITING_NAME.fullmatch, code.texts))
    if "open" in code.texts:
        words += filter(_WRITING_MODE.fullmatch, code.texts)
    return words
