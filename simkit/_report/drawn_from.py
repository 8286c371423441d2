"""Tells whether drawing a study's figures again would give the ones that are stored.

Any doubt counts as a change, since that costs only the time of drawing.
"""

import dataclasses
import inspect
import os
import re
import sys
import time
from collections.abc import Iterable, Iterator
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
from simkit._spec.describing.docstrings import docstring_of
from simkit._spec.errors import StudyError
from simkit._spec.roles import FIGURE

# Any other library may tell the time, or read a file in a way that Python does not report.
_LIBRARIES_THAT_ONLY_COMPUTE = {
    *("builtins", "collections", "dataclasses", "functools", "itertools", "math", "operator"),
    *("_functools", "_operator", "inspect", "types", "typing"),  # In the signatures of figures.
    *("matplotlib", "mpl_toolkits", "numpy", "pandas", "scipy", "seaborn", "simkit", "xarray"),
}
# Even those use files and clocks, through names like these. The last are what a new run changes.
_OUTSIDE_WORLD = re.compile(
    r"(im)?(read|open|load|save|write)\w*|to_(csv|parquet|netcdf|excel|latex|json|pickle|hdf)"
    r"|HDFStore|(from|to)file|exists|is_file|stat|print|now|today|__doc__|about|folder"
)
# These leave something inside a library, where no hash sees it. It may have come from a file.
_SETS_UP_A_LIBRARY = re.compile(
    rb"(colormaps|color_sequences)\.register|register_cmap|get_named_colors_mapping|addfont"
    rb"|set_(printoptions|options?)\b|options\.display"
)

_started_at = time.time()
"""The command imports this module before it loads any of the user's."""


def drawn_from(results: Results, study: Study) -> str | None:
    """Hash all that the figures depend on. Return None if they may depend on anything else."""
    code, surroundings = _code_and_results(results, study), _surroundings()
    return digest_of(code, surroundings) if code and surroundings else None


def _code_and_results(results: Results, study: Study) -> str | None:
    """Hash what the figures are given and what their code reaches, unless it may use more."""
    if not _figures_only_compute(study):
        return None
    declared = {field.name: getattr(study, field.name) for field in dataclasses.fields(study)}
    captions = [docstring_of(function) for _, function in study.named_figures]
    try:
        # The whole study counts, since a figure can replay it.
        whole = Fingerprint([declared, captions, contents(results)], "the figures")
    except StudyError:
        return None
    return digest_of(*(each.digest for each in (whole, *whole.pinned)))


def can_be_drawn_in_a_fork(study: Study) -> bool:
    """Whether drawing runs only code that has no other effect, and needs no library's threads."""
    replays = any("replay" in FIGURE.parameters(draw).names for _, draw in study.named_figures)
    return not replays and _figures_only_compute(study)


def _figures_only_compute(study: Study) -> bool:
    """Whether the code of a study's figures and laws uses only its arguments and variables."""
    laws = [claim.right for claim in study.claims if claim.contrast == "distance"]
    try:
        drawing = Fingerprinted([study.named_figures, laws], "the figures", texts=set())
    except StudyError:
        return False
    return not drawing.lookups.members and not any(map(_may_look_outside, drawing.reached))


def _may_look_outside(code: Fingerprint) -> bool:
    """Whether some code may use more than its arguments and variables. A cache hides a read."""
    return (
        bool(code.caches)
        or not code.libraries <= _LIBRARIES_THAT_ONLY_COMPUTE
        or any(map(_OUTSIDE_WORLD.fullmatch, [*code.texts, *_true_names(code)]))
    )


def _true_names(code: Fingerprint) -> Iterator[str]:
    """Yield the names of the functions that some code may call, whatever it imported them as."""
    for function in code.functions:
        for name in code.texts & function.__globals__.keys():
            if inspect.isroutine(value := function.__globals__[name]):
                yield getattr(value, "__name__", name)


def _surroundings() -> str | None:
    """Hash the user's files, the libraries and their settings, if those on disk are in effect."""
    users_files, settings_files = _read(_users_files()), _read(_matplotlibrc_files())
    if any(map(_SETS_UP_A_LIBRARY.search, users_files.values())):
        return None
    # Installing or removing a library changes the folder that holds it.
    folders = [Path(entry) for entry in sys.path if is_installed(entry) and Path(entry).exists()]
    # After an edit during the run, the old code would draw figures that passed for the new one's.
    if any(map(_may_be_newer_than_loaded, [*users_files, *settings_files, *folders])):
        return None
    return digest_of(
        *users_files.values(),
        *settings_files.values(),
        *(f"{folder} {folder.stat().st_mtime_ns}" for folder in folders),
        installation_of("simkit"),
        *_changed_matplotlib_settings(),
    )


def _read(files: Iterable[Path]) -> dict[Path, bytes]:
    """Return the contents of those of some files that exist."""
    contents_by_file = {}
    for file in files:
        with suppress(OSError, RuntimeError):  # It is absent, or there is no home folder.
            contents_by_file[file.expanduser()] = file.expanduser().read_bytes()
    return contents_by_file


def _may_be_newer_than_loaded(path: Path) -> bool:
    try:
        return path.stat().st_ctime >= _started_at
    except OSError:  # An editor is replacing it.
        return True


def _users_files() -> list[Path]:
    """Return the user's loaded files, whose top levels may set a style."""
    # Telling whose a module is takes a while for the standard library's, which are many.
    names = [name for name in sys.modules if name.partition(".")[0] not in sys.stdlib_module_names]
    modules = loaded_user_modules(sorted(names)).values()
    return [Path(file) for module in modules if (file := vars(module).get("__file__"))]


def _matplotlibrc_files() -> list[Path]:
    """Return where matplotlib looks for its settings, without importing it."""
    given = os.environ.get("MATPLOTLIBRC", "")
    folders = [
        Path.cwd(),
        Path(given),
        Path(os.environ.get("MPLCONFIGDIR", "")),
        Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "matplotlib"),
        Path("~/.matplotlib"),
        Path(os.environ.get("LOCALAPPDATA", ""), "matplotlib"),
    ]
    return [Path(given), *(folder / "matplotlibrc" for folder in folders)]


def _changed_matplotlib_settings() -> Iterator[str]:
    """Yield those that differ from what its files say."""
    if matplotlib := sys.modules.get("matplotlib"):
        for name in matplotlib.rcParams:
            if name != "backend" and matplotlib.rcParams[name] != matplotlib.rcParamsOrig[name]:
                yield f"{name} {matplotlib.rcParams[name]!r}"
