"""Reads from numba's functions what is needed to hash them and to build them again.

numba's own pickling gives each function a private copy of its globals, so simkit has to take them
apart itself, and numba has no public way to ask for most of the parts. Importing this does not
import numba, which is slow to load and which most studies do not use.
"""

import importlib
import sys
import traceback
import types
from collections.abc import Callable
from typing import Any, NamedTuple


class Overload(NamedTuple):
    """The arguments of one use of ``numba.extending.overload``."""

    implementation: Callable[..., Any]
    options: dict[str, Any]


class ValuesOnly(NamedTuple):
    """A numba function that returns the values of another's dict, and that dict's keys."""

    function: Any
    keys: tuple[str, ...]


def is_numba_object(value: object) -> bool:
    """Whether numba defines a value's class."""
    return type(value).__module__.startswith("numba.")


def is_jitted(value: object) -> bool:
    """Whether a value comes from ``numba.jit``, and not from ``vectorize`` or ``cuda.jit``."""
    return type(value).__name__ == "CPUDispatcher" and is_numba_object(value)


def is_vectorized(value: object) -> bool:
    """Whether a value comes from ``numba.vectorize``."""
    return type(value).__name__ == "DUFunc" and is_numba_object(value)


def dispatcher_of(function: object) -> Any:
    """Return the object that has a numba function's ``py_func`` and options, or None.

    A function from ``jit`` is that object itself. One from ``vectorize`` holds it.
    """
    dispatcher = getattr(function, "_dispatcher", function)
    return dispatcher if hasattr(dispatcher, "py_func") else None


def has_fixed_signatures(dispatcher: object) -> bool:
    """Whether a function was given its signatures, and converts its arguments to them."""
    return not getattr(dispatcher, "_can_compile", True)


def declared_signatures(function: Any) -> list[Any]:
    """Return those that a function from ``jit`` was given, each with the type that it returns."""
    return list(function.nopython_signatures) if has_fixed_signatures(function) else []


def other_options_of(function: Any) -> dict[str, str]:
    """Return what was declared, beside ``fastmath`` and argument types, that may affect values."""
    dispatcher = dispatcher_of(function)
    options = dispatcher.targetoptions
    declared = {
        "error_model": options.get("error_model") if is_jitted(function) else None,
        "parallel": options.get("parallel"),
        "boundscheck": options.get("boundscheck"),
        "locals": sorted(dispatcher.locals.items()),
        "returns": [signature.return_type for signature in declared_signatures(function)],
    }
    return {name: str(value) for name, value in declared.items() if value}


def templates_of(function: types.FunctionType) -> list[Any]:
    """Return what ``overload`` or ``register_jitable`` has registered for a plain function."""
    templates = sys.modules.get("numba.core.typing.templates")
    if templates is None:
        return []
    return [
        template
        for target, numba_type in templates.builtin_registry.globals
        if target is function
        for template in numba_type.templates
    ]


def overloads_of(function: types.FunctionType) -> list[Overload]:
    """Return the arguments with which `templates_of` a function were registered."""
    return [
        Overload(each._overload_func, {"jit_options": each._jit_options, "strict": each._strict})
        for each in templates_of(function)
    ]


def is_pickling_wrapper(value: object) -> bool:
    """Whether a value is the wrapper in which numba hands its state to a pickler of its own."""
    kind = type(value)
    return kind.__name__ == "_CustomPickled" and kind.__module__ == "numba.core.serialize"


def plain_recipe(wrapper: Any) -> Any:
    """Return how to pickle such a wrapper with the pickler that is already at work."""
    return wrapper._reduce()


def is_typed_dict(value: object) -> bool:
    """Whether a value is a ``numba.typed.Dict``, as a dict from a numba function usually is."""
    kind = type(value)
    return kind.__name__ == "Dict" and kind.__module__ == "numba.typed.typeddict"


def as_plain_dict(typed_dict: Any) -> dict[Any, Any]:
    """Return the keys and values of a ``numba.typed.Dict``, in their order."""
    from simkit._compiled.dicts import entries

    return dict(entries(typed_dict))


def returns_dicts_of_booleans(function: Any) -> bool:
    """Whether a jitted function has been compiled to return a typed dict that holds only those."""
    from numba.core.types import DictType, boolean

    returned = (signature.return_type for signature in function.nopython_signatures)
    return any(isinstance(kind, DictType) and kind.value_type == boolean for kind in returned)


def runs_without_python(function: Any) -> bool:
    """Whether a value comes from ``numba.jit``, and is compiled to machine code throughout."""
    return is_jitted(function) and not function.targetoptions.get("forceobj")


def fill_gaps() -> None:
    """Mend what `numba_gaps` lists, before one of the user's functions is compiled."""
    importlib.import_module("simkit._engine.patches.numba_gaps")


def is_from_compiling(error: BaseException) -> bool:
    """Whether numba raised an error while it compiled a function, and not while it ran one."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_code.co_name == "_compile_for_args" for frame in frames)
