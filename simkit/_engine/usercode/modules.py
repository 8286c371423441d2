"""Tells the user's own code, which is fingerprinted and shipped, from installed libraries."""

import functools
import importlib
import importlib.util
import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

STUDY_MODULE_PREFIX = "_simkit_study_"
SOURCES_PREFIX = "simkit-sources-"
"""Starts the name of a temporary folder with copies of the user's files."""
_ABOUT_THE_CODE = ("simkit._spec.study", "simkit._spec.claim", "simkit._analysis.results")
loading_file = ContextVar("loading_file", default=False)
"""Whether the command is running a study file to find its studies."""


class StopLoading(BaseException):
    """Ends that at the file's own call of `sk.run`, where its declarations are over."""


@functools.cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return [Path(folder).resolve() for folder in (*folders, site.getusersitepackages())]


@functools.lru_cache(maxsize=2**14)
def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to Python or to an installed library."""
    if not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep)):  # noqa: PTH206
        return True
    file = Path(path).resolve()
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts) or any(
        file.is_relative_to(folder) for folder in _library_folders()
    )


def is_user_path(path: str | None) -> bool:
    """Whether a module's file or folder is Python source outside every installed library."""
    return (
        bool(path) and not is_installed(str(path)) and Path(str(path)).suffix not in (".so", ".pyd")
    )


def is_user_module(name: str | None) -> bool:
    """Whether a module is the user's. One that cannot be imported by its name is, too."""
    if name is None or name == "__main__" or name.startswith(STUDY_MODULE_PREFIX):
        return True
    top = name.partition(".")[0]
    if top == "simkit" or top in sys.builtin_module_names:
        return False
    module: ModuleType | None = sys.modules.get(name) or sys.modules.get(top)
    if module is None:
        return True
    found = vars(module)
    path = found.get("__file__") or next(iter(found.get("__path__", ())), None)
    return is_user_path(path) if path else found.get("__spec__") is None and "." not in name


def is_users_cache(cached: Any) -> bool:
    """Whether the user has made a ``functools`` cache, if only around a library's function."""
    home = sys.modules.get(cached.__module__)
    is_at_home = getattr(home, getattr(cached, "__name__", ""), None) is cached
    return is_user_module(cached.__module__) or not is_at_home


def is_study_file(module: str) -> bool:
    """Whether a module is the script, notebook or file that declares a study."""
    return module in ("__main__", "__mp_main__") or module.startswith(STUDY_MODULE_PREFIX)


def packages_of(module: str) -> list[str]:
    """Return the names of the packages that a module lies in, outermost first."""
    parts = module.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts))]


def loaded_user_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Return those of some loaded modules that come from the user's own files."""
    found = {}
    for name in names:
        members = getattr(sys.modules.get(name), "__dict__", {})
        if ("__file__" in members or "__path__" in members) and is_user_module(name):
            found[name] = sys.modules[name]
    return found


def user_folders() -> list[str]:
    """Return the folders of ``sys.path`` from which the user's own modules are imported."""
    folders = (str(Path(entry).absolute()) for entry in sys.path)
    return [folder for folder in folders if Path(folder).is_dir() and not is_installed(folder)]


def members_of(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return what a module defines, without its studies, results and a notebook's bookkeeping."""
    hidden = namespace["get_ipython"]().user_ns_hidden if "get_ipython" in namespace else {}
    return {
        name: value
        for name, value in namespace.items()
        if not name.startswith("__")
        and not (name in hidden and hidden[name] is value)
        and type(value).__module__ not in _ABOUT_THE_CODE
    }


def _will_be_users(top: str) -> bool:
    if top in sys.modules:
        return is_user_module(top)
    spec = importlib.util.find_spec(top)
    if spec is None or (spec.origin and not spec.has_location):  # Missing, or built in.
        return False
    return is_user_path(spec.origin or next(iter(spec.submodule_search_locations or ()), None))


def import_if_users(
    name: str, dots: int, taken: tuple[str, ...], package: str | None
) -> tuple[str, ModuleType | None]:
    """Return an import statement's full module name, and the module if it is the user's."""
    try:
        name = importlib.util.resolve_name("." * dots + name, package)
        if _will_be_users(name.partition(".")[0]):
            return name, importlib.__import__(name, fromlist=taken or ("__name__",))
    except ImportError:  # The function will meet it too, and it is recorded there.
        pass
    return name, None
