"""Refuses a dgp that seeds itself, so that all its replicates have the same data."""

from __future__ import annotations

import dis
import pickle
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from simkit._engine.plan.work import DataCell
from simkit._engine.usercode.modules import is_user_module
from simkit._spec.errors import StudyError

_SEEDERS = {
    *("seed", "manual_seed", "PRNGKey", "default_rng", "RandomState", "Random", "SeedSequence"),
    *("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"),
}
_SEED_PARAMETERS = ("seed", "random_state", "rng")
_SAME_DRAWS, _SAME_BLOCKS = 4, 2


def _seeds(call: Callable[[], object]) -> bool:
    """Whether a call runs a line that seeds a generator, or passes a number as a seed."""
    found = False

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal found
        if frame.f_globals.get("__name__", "").startswith("simkit._engine"):
            return None
        if event == "call":
            found |= any(type(frame.f_locals.get(name)) is int for name in _SEED_PARAMETERS)
            return trace if is_user_module(frame.f_globals.get("__name__")) else None
        if event == "line":
            found |= any(
                isinstance(step.argval, str) and step.argval in _SEEDERS
                for step in dis.get_instructions(frame.f_code)
                if step.positions and step.positions.lineno == frame.f_lineno
            )
        return trace

    tracing = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(tracing)
    return found


class SeedingCheck:
    """Watches the first draws in each data cell.

    Equal data alone prove nothing, since a cell may be degenerate or an event rare.
    """

    def __init__(self) -> None:
        self.cleared: set[DataCell] = set()
        self._first: dict[DataCell, tuple[bytes, set[int]]] = {}

    def clear(self, cell: DataCell) -> None:
        """Stop watching a cell."""
        self.cleared.add(cell)
        self._first.pop(cell, None)

    def look(
        self, cell: DataCell, draws: dict[int, Any], again: Callable[[], object], *, batched: bool
    ) -> bool:
        """Take some draws that left their stream alone. Return whether the dgp seeds itself."""
        for replicate, data in draws.items():
            try:
                drawn = pickle.dumps(data)
            except (pickle.PicklingError, TypeError, AttributeError):
                break
            first, replicates = self._first.setdefault(cell, (drawn, set()))
            if drawn != first:
                break
            replicates.add(replicate)
            if len(replicates) >= (_SAME_BLOCKS if batched else _SAME_DRAWS):
                self.clear(cell)
                return _seeds(again)
        else:
            return False
        self.clear(cell)
        return False


def self_seeding(title: str) -> StudyError:
    """Return the refusal."""
    return StudyError(
        f"{title} seeds itself, so every replicate has the same data. Draw from its 'rng' "
        "parameter. If the data are meant to stay fixed, make them in sk.DGP(..., setup=...)."
    )
