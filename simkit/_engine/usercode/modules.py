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
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from simkit._engine.usercode.reach import Import

STUDY_MODULE_PREFIX = "_simkit_study_"
"""Starts the name that the command gives to the module of a study's file."""
SOURCES_PREFIX = "simkit-sources-"
"""Starts the name of a temporary folder with copies of the user's files."""

_INSTALLATION_FOLDERS = frozenset({"site-packages", "dist-packages"})
_COMPILED_SUFFIXES = (".so", ".pyd")
# Studies, claims and results refer to components, but no component's values depend on them.
_MODULES_OF_IGNORED_TYPES = (
    "simkit._spec.declaring.study",
    "simkit._spec.declaring.claim",
    "simkit._analysis.results",
)

loading_file = ContextVar("loading_file", default=False)
"""Whether the command is running a study's file to find its studies."""


class StopLoading(BaseException):
    """Stops the command's loading of a file at its call of `sk.run`, after its declarations."""


@functools.cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    return [Path(folder).resolve() for folder in (*folders, site.getusersitepackages())]


@functools.lru_cache(maxsize=2**14)
def is_installed(path: str) -> bool:
    """Whether a file or folder belongs to Python or to an installed library."""
    # The path is tried as it is first, since an installed file may be a link to somewhere else.
    if _INSTALLATION_FOLDERS.intersection(path.split(os.sep)):  # noqa: PTH206
        return True
    resolved = Path(path).resolve()
    if _INSTALLATION_FOLDERS.intersection(resolved.parts):
        return True
    return any(resolved.is_relative_to(folder) for folder in _library_folders())


def _is_user_path(path: str | None) -> bool:
    """Whether a module's file or folder is Python source outside every installed library."""
    if not path:
        return False
    return not is_installed(str(path)) and Path(str(path)).suffix not in _COMPILED_SUFFIXES


def is_user_module(name: str | None) -> bool:
    """Whether a module is the user's. One that cannot be imported by its name is, too."""
    if name is None or name == "__main__" or name.startswith(STUDY_MODULE_PREFIX):
        return True
    top_package = name.partition(".")[0]
    if top_package == "simkit" or top_package in sys.builtin_module_names:
        return False
    module: ModuleType | None = sys.modules.get(name) or sys.modules.get(top_package)
    if module is None:
        return True
    namespace = vars(module)
    path = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    if path:
        return _is_user_path(path)
    # No import has made a module without a spec. With a dot in its name, its package has made it.
    return namespace.get("__spec__") is None and "." not in name


def is_study_file(module: str) -> bool:
    """Whether a module is the script, notebook or file that declares a study."""
    return module in ("__main__", "__mp_main__") or module.startswith(STUDY_MODULE_PREFIX)


def packages_of(module: str) -> list[str]:
    """Return the names of the packages that a module lies in, outermost first."""
    parts = module.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts))]


def loaded_user_modules(names: Iterable[str]) -> dict[str, ModuleType]:
    """Return those of some loaded modules that come from the user's own files."""
    modules = {}
    for name in names:
        namespace = getattr(sys.modules.get(name), "__dict__", {})
        if ("__file__" in namespace or "__path__" in namespace) and is_user_module(name):
            modules[name] = sys.modules[name]
    return modules


def user_folders() -> list[str]:
    """Return the folders of ``sys.path`` from which the user's own modules are imported."""
    folders = (str(Path(entry).absolute()) for entry in sys.path)
    return [folder for folder in folders if Path(folder).is_dir() and not is_installed(folder)]


def members_of(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return what a module defines, without its studies, results and a notebook's bookkeeping."""
    from_notebook = namespace["get_ipython"]().user_ns_hidden if "get_ipython" in namespace else {}
    members = {}
    for name, value in namespace.items():
        if name.startswith("__") or (name in from_notebook and from_notebook[name] is value):
            continue
        if type(value).__module__ not in _MODULES_OF_IGNORED_TYPES:
            members[name] = value
    return members


class Member(NamedTuple):
    """A name in one of the user's modules."""

    module: ModuleType
    name: str


def members_along(value: object, attributes: Iterable[str]) -> list[Member]:
    """Follow a chain of attributes from a value, for as long as each is read off a user's module.

    In ``lab.fits.TABLE.mean``, those are ``fits`` of ``lab`` and ``TABLE`` of ``lab.fits``. Only
    the last member has to be hashed and sent, and not the rest of those modules.
    """
    members = []
    for name in attributes:
        if not isinstance(value, ModuleType) or name not in vars(value):
            break
        if not is_user_module(value.__name__):
            break
        members.append(Member(value, name))
        value = vars(value)[name]
    return members


class Imported(NamedTuple):
    """What an import statement refers to."""

    full_name: str
    users_module: ModuleType | None
    """None for a library, and for a module that cannot be imported."""


def _would_be_user_module(top_package: str) -> bool:
    """Tell whose a module is without importing it."""
    if top_package in sys.modules:
        return is_user_module(top_package)
    spec = importlib.util.find_spec(top_package)
    if spec is None or (spec.origin and not spec.has_location):  # It is missing, or built in.
        return False
    return _is_user_path(spec.origin or next(iter(spec.submodule_search_locations or ()), None))


def import_if_users(statement: Import, function: FunctionType) -> Imported:
    """Carry out an import statement from the body of a function, unless it names a library."""
    name = statement.module
    try:
        package = function.__globals__.get("__package__")
        name = importlib.util.resolve_name("." * statement.dots + name, package)
        if _would_be_user_module(name.partition(".")[0]):
            # Without a name to take, __import__ would return the outermost package.
            names = statement.names or ("__name__",)
            return Imported(name, importlib.__import__(name, fromlist=names))
    except ImportError:  # The function will raise this too, and that is recorded as its failure.
        pass
    return Imported(name, users_module=None)
