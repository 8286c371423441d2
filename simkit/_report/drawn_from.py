"""Tells whether drawing a study's figures again would give the ones that are stored.

Any doubt counts as a change, since that costs only the time of drawing.
"""

import dataclasses
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from simkit._analysis.io.exports import contents
from simkit._analysis.results import Results
from simkit._engine.fingerprints.fingerprint import Fingerprint
from simkit._engine.fingerprints.hashing import digest_of
from simkit._engine.fingerprints.libraries import installation_of
from simkit._engine.plan.fingerprinted import Fingerprinted
from simkit._engine.usercode.modules import is_installed, loaded_user_modules
from simkit._spec.declaring.study import Study
from simkit._spec.errors import StudyError

# Any other library may tell the time, or read a file in a way that Python does not report.
_LIBRARIES_THAT_ONLY_COMPUTE = {
    *("builtins", "collections", "dataclasses", "functools", "itertools", "math", "operator"),
    *("_functools", "_operator", "inspect", "types", "typing"),  # In the signatures of figures.
    *("matplotlib", "mpl_toolkits", "numpy", "pandas", "scipy", "seaborn", "simkit", "xarray"),
}
# Even those use files and clocks, through names like these. The last are what a new run changes.
_OUTSIDE_WORLD = re.compile(
    r"(im)?(read|open|load|save|write)\w*|to_(csv|parquet|netcdf|excel|latex|json|pickle|hdf)"
    r"|HDFStore|(from|to)file|exists|is_file|stat|print|now|today|about|folder"
)


def drawn_from(results: Results, study: Study) -> str | None:
    """Hash all that the figures depend on. Return None if they may depend on anything else."""
    declared = {field.name: getattr(study, field.name) for field in dataclasses.fields(study)}
    laws = [claim.right for claim in study.claims if claim.contrast == "distance"]
    try:
        drawing = Fingerprinted([study.named_figures, laws], "the figures", texts=set())
        if drawing.lookups.members or any(map(_may_look_outside, drawing.reached)):
            return None
        # The whole study counts, since a figure can replay it.
        whole = Fingerprint([declared, contents(results)], "the figures")
    except StudyError:
        return None
    code = [each.digest for each in (whole, *whole.pinned)]
    return digest_of(*code, *_users_files(), *_installations(), *_matplotlib_settings())


def _may_look_outside(code: Fingerprint) -> bool:
    """Whether some code may use more than its arguments and variables. A cache hides a read."""
    return (
        bool(code.caches)
        or not code.libraries <= _LIBRARIES_THAT_ONLY_COMPUTE
        or any(_OUTSIDE_WORLD.fullmatch(text) for text in code.texts)
    )


def _users_files() -> Iterator[bytes]:
    """Yield the user's loaded files, which hold the captions and may set a style."""
    # Telling whose a module is takes a while for the standard library's, which are many.
    names = [name for name in sys.modules if name.partition(".")[0] not in sys.stdlib_module_names]
    modules = loaded_user_modules(sorted(names)).values()
    for file in filter(None, (vars(module).get("__file__") for module in modules)):
        with suppress(OSError):
            yield Path(file).read_bytes()


def _installations() -> Iterator[str]:
    """Yield what changes when simkit is edited, or any library is installed or removed."""
    yield installation_of("simkit")
    for folder in filter(is_installed, sys.path):
        with suppress(OSError):
            yield f"{folder} {Path(folder).stat().st_mtime_ns}"


def _matplotlib_settings() -> Iterator[str | bytes]:
    """Yield matplotlib's files of settings, and any changes to those, without importing it."""
    given = os.environ.get("MATPLOTLIBRC", "")
    folders = [
        Path.cwd(),
        Path(given),
        Path(os.environ.get("MPLCONFIGDIR", "")),
        Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "matplotlib"),
        Path("~/.matplotlib"),
        Path(os.environ.get("LOCALAPPDATA", ""), "matplotlib"),
    ]
    for file in (Path(given), *(folder / "matplotlibrc" for folder in folders)):
        with suppress(OSError, RuntimeError):  # It is absent, or there is no home folder.
            yield file.expanduser().read_bytes()
    if matplotlib := sys.modules.get("matplotlib"):
        for name in matplotlib.rcParams:
            if name != "backend" and matplotlib.rcParams[name] != matplotlib.rcParamsOrig[name]:
                yield f"{name} {matplotlib.rcParams[name]!r}"
