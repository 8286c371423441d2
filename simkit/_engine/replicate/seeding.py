"""Refuses a dgp that seeds itself, so that all its replicates have the same data.

Equal data alone prove nothing, since a cell may be degenerate or an event rare. So a dgp is refused
only if it leaves its ``rng`` alone, returns the same data several times, and is then seen to seed a
generator.
"""

from __future__ import annotations

import dis
import pickle
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

from simkit._engine.plan.work import DataCell
from simkit._engine.replicate.drawing import DataSource
from simkit._engine.replicate.values import StageValues, block_of
from simkit._engine.usercode.modules import is_user_module
from simkit._spec.errors import StudyError

_NAMES_THAT_SEED = {
    *("seed", "manual_seed", "PRNGKey", "default_rng", "RandomState", "Random", "SeedSequence"),
    *("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"),
}
_SEED_PARAMETERS = ("seed", "random_state", "rng")
_EQUAL_DRAWS_TO_SUSPECT, _EQUAL_BLOCKS_TO_SUSPECT = 4, 2


class _EqualDraws(NamedTuple):
    pickled: bytes
    replicates: set[int]


class SeedingCheck:
    """Watches the first draws in each data cell, until they settle the matter."""

    def __init__(self) -> None:
        self._settled: set[DataCell] = set()
        self._suspects: dict[DataCell, _EqualDraws] = {}

    def examine(self, source: DataSource, data: StageValues) -> None:
        """Look at the data that a source has just drawn, and raise if its dgp seeds itself."""
        cell = source.cell
        if cell in self._settled or not data.replicates:
            return
        if source.used_stream:
            self._settle(cell)
            return
        first = data.replicates[0]
        if source.stage.batched:
            one_call, enough = block_of(first), _EQUAL_BLOCKS_TO_SUSPECT
            draws = {one_call.start: source.draw(one_call)[0].stacked()}
        else:
            one_call, enough = range(first, first + 1), _EQUAL_DRAWS_TO_SUSPECT
            draws = dict(zip(data.replicates, data.rows(), strict=True))
        for replicate, drawn in draws.items():
            if not self._equals_the_first(cell, replicate, drawn):
                self._settle(cell)
                return
            if len(self._suspects[cell].replicates) >= enough:
                self._settle(cell)
                if _seeds_a_generator(lambda: source.call(one_call)):
                    raise StudyError(
                        f"{source.title} seeds itself, so every replicate has the same data. Draw "
                        "from its 'rng' parameter. If the data are meant to stay fixed, make them "
                        "in sk.DGP(..., setup=...)."
                    )
                return

    def _settle(self, cell: DataCell) -> None:
        self._settled.add(cell)
        self._suspects.pop(cell, None)

    def _equals_the_first(self, cell: DataCell, replicate: int, drawn: Any) -> bool:
        """Compare a draw with its cell's first, and count it if they are equal."""
        try:
            pickled = pickle.dumps(drawn)
        except (pickle.PicklingError, TypeError, AttributeError):
            return False
        equal = self._suspects.setdefault(cell, _EqualDraws(pickled, set()))
        if pickled != equal.pickled:
            return False
        equal.replicates.add(replicate)
        return True


def _seeds_a_generator(call: Callable[[], object]) -> bool:
    """Trace a call, and return whether it passes a number as a seed or runs a line that seeds."""
    seeds = False

    def trace(frame: FrameType, event: str, _: object) -> Any:
        nonlocal seeds
        module = frame.f_globals.get("__name__", "")
        if module.startswith("simkit._engine"):
            return None
        if event == "call":
            if any(type(frame.f_locals.get(name)) is int for name in _SEED_PARAMETERS):
                seeds = True
            # Only the user's own functions are followed line by line.
            return trace if is_user_module(frame.f_globals.get("__name__")) else None
        if event == "line" and not _NAMES_THAT_SEED.isdisjoint(_names_on_the_line(frame)):
            seeds = True
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    finally:
        sys.settrace(previous)
    return seeds


def _names_on_the_line(frame: FrameType) -> set[str]:
    return {
        instruction.argval
        for instruction in dis.get_instructions(frame.f_code)
        if isinstance(instruction.argval, str)
        and instruction.positions is not None
        and instruction.positions.lineno == frame.f_lineno
    }
