"""Expands ``~`` and ``$NAME`` in a profile's paths, and leaves every other character as text."""

from __future__ import annotations

import os
import re
import shlex

_VARIABLE = re.compile(r"(\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*(?::-[\w/.-]*)?\})", re.ASCII)
_HOME = re.compile(r"~[\w.-]*(/|$)")


def unset_variables(path: str) -> list[str]:
    """Return the variables in a path that this process cannot expand."""
    return [name for name in _VARIABLE.findall(path) if os.path.expandvars(name) == name]


def expanded_here(path: str) -> str:
    """Return a path with this process's home and variables."""
    return os.path.expandvars(os.path.expanduser(path))  # noqa: PTH111 - pathlib would drop a "./".


def expanded_in_job(path: str) -> str:
    """Return one word for a shell, which makes it a path with the job's home and variables."""
    home = _HOME.match(path)
    word = home.group() if home else ""
    for part in _VARIABLE.split(path.removeprefix(word)):
        if _VARIABLE.fullmatch(part):
            word += f'"{part}"'
        elif part:
            word += shlex.quote(part)
    return word
