"""What the walk over a component meets, apart from the hash itself."""

from __future__ import annotations

import types
from collections.abc import Hashable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from simkit._engine.usercode.holders import StateHolder
from simkit._engine.usercode.project import Project


class Findings:
    """A hasher fills these in. The rest of the engine only reads them."""

    def __init__(self) -> None:
        self.parts: dict[str, str] = {}
        """A hash for each function and named value of the user's, to say what an edit changed."""
        self.project = Project(Path.cwd())
        """The folder of the first of the user's functions, or else the working directory."""
        self.made_portable = False
        """Whether the hash would be another if it were not portable."""

        self.libraries: set[str] = set()
        self.modules: set[str] = set()
        """The user's own. So are the functions, classes and caches below."""
        self.functions: list[types.FunctionType] = []
        self.classes: list[type] = []
        self.caches: list[Any] = []
        """Functions from ``functools.cache`` and ``functools.lru_cache``."""
        self.jitted: list[Any] = []
        """numba's functions, each after those that it calls."""
        self.arrays: list[NDArray[Any]] = []

        self.texts: set[str] = set()
        """The strings, paths and words of code, any of which may name a function or a file."""
        self.formula_names: set[str] = set()
        """The variables that model formulas and queries among those texts may look up."""
        self.uses_sets = False

        self.holders: dict[Hashable, StateHolder] = {}
        """Everything within reach that a call could change, by its key."""
        self.writable: set[Hashable] = set()
        """The keys of the holders in which the component's own code could keep something."""

    def add_holder(self, holder: StateHolder, *, writable: bool = True) -> None:
        self.holders[holder.key] = holder
        if writable:
            self.writable.add(holder.key)
