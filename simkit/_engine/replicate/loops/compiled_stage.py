"""Decides when a numba function's calls are made by a loop, and hands back what that completed."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from simkit._engine.isolation.streams import STREAM_WORDS
from simkit._engine.patches.numba_internals import returns_dicts_of_booleans
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.loops.column_values import ColumnValues
from simkit._engine.replicate.stacking import UnstackableError, repeated
from simkit._engine.replicate.values import StageValues
from simkit._spec.chunked import unwrapped
from simkit._spec.errors import StudyError

if TYPE_CHECKING:
    from simkit._engine.replicate.loops.looping import Loop

COMPILING_SECONDS = 0.1
"""About how long a loop takes to compile."""
# About what a loop saves on each call. Most of it is numba's unpacking of the generator.
_SAVED_WITH_RNG, _SAVED_WITHOUT_RNG = 12e-6, 3e-6
# Short tasks never pay for a loop singly. They get one once they have lost so many times its cost.
_PATIENCE = 4
_FEWEST_ROWS = 16  # Starting a loop costs about as much as this many ordinary calls.

_seconds_lost: weakref.WeakKeyDictionary[Any, float] = weakref.WeakKeyDictionary()
"""For each function, what a loop would have saved in this process. Infinite once it has one."""

Varying = Callable[[], Mapping[str, Any]]
"""Returns the arguments that differ between replicates, by name."""


class CompiledStage:
    """The chunks of one call of a numba function that is not batched."""

    def __init__(self, caller: Caller, call: Call) -> None:
        self._caller = caller
        self._call = call
        self._function, self._fixed = unwrapped(call.component.function)
        if call.values_only is not None:
            self._function = call.values_only.function
        self._loop: Loop | None = None
        self._column_names: set[str] = set()
        """Those that the loop was made for. A score may get other outputs in another chunk."""
        self._copied: dict[str, Any] = {}
        """Those of the shared arguments that each call gets a copy of."""
        self._has_given_up = False

    def compute(
        self, replicates: Sequence[int], columns: Varying = dict, example: Varying = dict
    ) -> StageValues | None:
        """Return the values of the replicates that a loop completed, or None if there are none.

        `columns` may raise `UnstackableError`. `example` has those of the first ordinary call.
        """
        if not self._should_loop(replicates):
            return None
        try:
            by_name = dict(columns())
        except UnstackableError:
            return None
        values = self._caller.attempt(self._call, lambda: self._run(replicates, by_name, example))
        # A replicate that the loop does not complete is computed twice.
        if self._loop and (values is None or 2 * len(values.replicates) < len(replicates)):
            self._has_given_up = True
        return values

    def check_outputs(self, values: StageValues) -> None:
        """Refuse dicts in which numba may have silently turned numbers into booleans."""
        if not (self._call.returns_outputs and returns_dicts_of_booleans(self._function)):
            return
        for outputs in values.rows():
            if len(outputs) > 1:
                first = next(iter(outputs))
                raise StudyError(
                    f"{self._call.component.title} returns a dict in which numba has made each of "
                    f"{list(outputs)} True or False, because the first value was. Start with a "
                    f"float, as in outputs[{first!r}] = 1.0 if ... else 0.0, or use a NamedTuple."
                )

    def _should_loop(self, replicates: Sequence[int]) -> bool:
        """Whether a loop may make a chunk's calls, and would pay."""
        if len(replicates) < _FEWEST_ROWS or self._has_given_up:
            return False
        watch = self._caller.watch
        if watch is not None and watch.will_fail(self._call.identity, replicates):
            return False
        return not self._caller.needs_ordinary_calls(self._call) and self._pays(len(replicates))

    def _pays(self, calls: int) -> bool:
        """Count some calls, and return whether a loop is worth compiling for them and the rest."""
        saved = _SAVED_WITH_RNG if "rng" in self._call.arguments else _SAVED_WITHOUT_RNG
        lost = _seconds_lost.get(self._function, 0.0)
        pays_in_this_task = saved * self._caller.replicates_ahead >= COMPILING_SECONDS
        pays = pays_in_this_task or lost >= _PATIENCE * COMPILING_SECONDS
        _seconds_lost[self._function] = math.inf if pays else lost + saved * calls
        return pays

    @contextmanager
    def _watched(self, first_replicate: int) -> Iterator[list[NDArray[np.int64]]]:
        """Return a context for a loop, with the count of calls and the replicate that it writes."""
        watch = self._caller.watch
        if watch is None:
            yield [np.zeros(1, np.int64), np.zeros(1, np.int64)]
            return
        watch.enter(self._call.identity, first_replicate)
        try:
            yield [np.asarray(words) for words in watch.words_for_a_loop()]
        finally:
            watch.leave()

    def _run(
        self, replicates: Sequence[int], columns: dict[str, Any], example: Varying
    ) -> StageValues | None:
        from simkit._engine.replicate.loops.looping import Rows, loop_like  # It imports numba.

        caller, call = self._caller, self._call
        if self._loop is None or columns.keys() != self._column_names:
            self._column_names = set(columns)
            shared, made_anew = caller.shared_arguments(call)
            self._copied = {name: make() for name, make in made_anew.items()}
            varying = dict(example()) | self._copied
            self._loop = loop_like(self._function, self._fixed | shared | varying, varying)
        # A later stage may need a typed dict as it is, and a loop would give it a plain one.
        if self._loop is None or (self._loop.returns_typed_dicts and not call.returns_outputs):
            return None
        columns |= {name: repeated(v, len(replicates)) for name, v in self._copied.items()}
        numbers = _as_array(replicates)
        if "rng" in call.arguments:
            states = caller.streams.state_words(call.key, replicates)
        else:
            states = np.zeros((len(replicates), STREAM_WORDS), np.uint64)
        with self._watched(replicates[0]) as (calls_begun, current_replicate):
            generator = caller.streams.words_for_a_loop(last_state=states[-1])
            rows = Rows(numbers, states, generator, calls_begun, current_replicate)
            results, is_complete = self._loop.run(columns, rows)
        if not is_complete.any():
            return None
        if call.values_only is not None:
            results = dict(zip(call.values_only.keys, results, strict=True))
        completed = replicates if is_complete.all() else numbers[is_complete].tolist()
        return ColumnValues(completed, results, are_outputs=call.returns_outputs)


def _as_array(replicates: Sequence[int]) -> NDArray[np.int64]:
    if isinstance(replicates, range):  # numpy would read it one number at a time.
        return np.arange(replicates.start, replicates.stop, dtype=np.int64)
    return np.array(replicates, dtype=np.int64)
