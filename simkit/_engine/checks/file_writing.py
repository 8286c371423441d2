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


def may_write_files(plan: Plan) -> bool:
    """Whether any of a plan's components may write a file, such as a cache or a program's input."""
    subjects = plan.versions.fingerprinted.values()
    return any(_may_write(code) for subject in subjects for code in subject.reached)


def _may_write(code: Fingerprint) -> bool:
    if code.libraries & _WRITING_LIBRARIES or any(map(_WRITING_NAME.fullmatch, code.texts)):
        return True
    return "open" in code.texts and any(map(_WRITING_MODE.fullmatch, code.texts))
