"""Takes a module apart for `pickling`, and builds it again without running its file."""

from __future__ import annotations

import builtins
import importlib
import importlib.machinery
import sys
import types
from typing import Any, NoReturn

from simkit._engine.usercode.modules import is_user_module
from simkit._spec.errors import StudyError, describe

_FIELDS = ("__name__", "__doc__", "__file__", "__package__", "__path__", "__version__")

Namespace = dict[str, Any]
Binding = tuple[Any, str, Any]
"""A namespace or its stand-in, a name in it, and that name's value.

This and the other states in a pickle are plain tuples. Pickle recurses through them once for each
function that calls another, and named tuples would take it to the recursion limit sooner.
"""


class Absent:
    """Takes the place of a module's member that could not be sent, and raises if it is used."""

    def __init__(self, name: str, reason: str) -> None:
        self._message = (
            f"{name!r} cannot be sent to a worker ({reason}). Make it inside the function or in "
            "setup, or use workers=0."
        )

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise StudyError(self._message)

    __getattr__ = __call__ = __getitem__ = __iter__ = __len__ = __bool__ = __float__ = _refuse


def module_of(namespace: Namespace) -> types.ModuleType | None:
    """Return the loaded module whose globals these are, if there is one."""
    module = sys.modules.get(namespace.get("__name__", ""))
    return module if getattr(module, "__dict__", None) is namespace else None


def is_importable(definition: type | types.FunctionType) -> bool:
    """Whether a class or function is a library's, and is found there under its name."""
    if is_user_module(definition.__module__):
        return False
    under_its_name: object = sys.modules.get(definition.__module__)
    for name in definition.__qualname__.split("."):
        under_its_name = getattr(under_its_name, name, None)
    return under_its_name is definition


def import_library(name: str) -> object:
    """Import a library on a worker, which may lack one that only a study's figures use."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        return Absent(name, describe(error))


def _fields_of(namespace: Namespace) -> Namespace:
    return {name: namespace[name] for name in _FIELDS if name in namespace}


def namespace_recipe(namespace: Namespace) -> tuple[Any, ...]:
    """Return a function that makes empty globals that belong to no module, and its arguments."""
    return _new_namespace, _fields_of(namespace)


def recipe(module: types.ModuleType) -> tuple[Any, ...]:
    """Return a function that makes a module with no members, and its arguments."""
    fields = _fields_of(vars(module))
    if "__path__" in fields:  # That of a namespace package is not a list.
        fields["__path__"] = list(fields["__path__"])
    names = [name for name, loaded in list(sys.modules.items()) if loaded is module]
    return _new_module, fields, names


def _new_namespace(fields: Namespace) -> Namespace:
    return fields | {"__builtins__": builtins}  # Compiled code that imports looks for it.


def _new_module(fields: Namespace, names: list[str]) -> types.ModuleType:
    """Make an empty module, and enter it in ``sys.modules`` under some names."""
    name, file = fields["__name__"], fields.get("__file__")
    module = types.ModuleType(name)
    vars(module).update(_new_namespace(fields))
    if name != "__main__":
        # The loader is never asked for code, but finds the data files of a package.
        loader = importlib.machinery.SourceFileLoader(name, file) if file else None
        spec = importlib.machinery.ModuleSpec(name, loader, origin=file)
        spec.submodule_search_locations = fields.get("__path__")
        spec.has_location = bool(file)
        module.__spec__ = spec
        module.__loader__ = loader
    sys.modules.update(dict.fromkeys(names, module))
    return module


def bind(bindings: list[Binding]) -> None:
    """Put some members into their modules."""
    for namespace, name, value in bindings:
        namespace[name] = value
