"""Tells when an import statement starts and ends, so that a timeout can leave that time out.

Python has an audit event for the start of an import, but none for its end. A finder on
``sys.meta_path`` could see both only by putting a loader of its own on every library's modules. So
``builtins.__import__`` is replaced, and only in the child process of a supervisor.
"""

import builtins
from collections.abc import Callable
from typing import Any


def report_imports(on_start: Callable[[], None], on_end: Callable[[], None]) -> None:
    """Call two functions around every import statement, for the rest of this process."""
    original = builtins.__import__

    def reporting_import(*positional: Any, **keywords: Any) -> Any:
        on_start()
        try:
            return original(*positional, **keywords)
        finally:
            on_end()

    builtins.__import__ = reporting_import
