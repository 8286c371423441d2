"""The one way that simkit compiles a loop."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """Return ``numba.njit`` with simkit's defaults, keeping the function's type.

    numba's cache notices edits to a kernel's own file only. After editing a kernel that other
    files call, delete ``simkit/_compiled/__pycache__``.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", **options}

    def compile_lazily(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(**options)(function))
        except RuntimeError:  # A read-only install, and no home folder to cache in.
            return cast(Function, numba.njit(**options | {"cache": False})(function))

    return compile_lazily
