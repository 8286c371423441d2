"""Computes the chunks of an estimator that offers to, as `simkit._spec.chunked` describes."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from simkit._engine.isolation.copying import copy
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import Caller
from simkit._engine.replicate.stacking import UnstackableError, contiguous_block, form_of
from simkit._engine.replicate.values import StageValues
from simkit._spec.chunked import ChunkFunction, chunk_function


class OfferedChunks:
    """The chunks of one call. It is prepared once for each form that the data take."""

    def __init__(self, caller: Caller, call: Call) -> None:
        self._caller = caller
        self._call = call
        self._by_form: dict[Hashable, ChunkFunction | None] = {}
        self._has_declined = False

    def compute(self, data: StageValues) -> StageValues | None:
        """Return the results of the replicates that were completed, or None if there are none."""
        # Stacking takes time, and a refusal is nearly always due to the arguments.
        if self._has_declined or len(data.replicates) == 1:
            return None
        # A watch has to be told of each call, to pin a crash or a time-out to its replicate.
        if self._caller.watch is not None or self._caller.needs_ordinary_calls(self._call):
            return None
        try:
            stacked = contiguous_block(data.columns)
        except UnstackableError:
            return None
        function = self._prepared(data, form_of(stacked))
        if function is None:
            self._has_declined = True
            return None
        states = self._caller.streams.state_words(self._call.key, data.replicates)
        outcome = self._caller.attempt(self._call, lambda: function(stacked, states))
        if outcome is None:
            return None
        results, is_complete = outcome
        values = StageValues(data.replicates, stacked=results)
        if is_complete.all():
            return values
        completed = np.compress(is_complete, data.replicates).tolist()
        return values.only(completed) if completed else None

    def _prepared(self, data: StageValues, form: Hashable) -> ChunkFunction | None:
        if form not in self._by_form:
            call, example = self._call, copy(data.row(data.replicates[0]))
            self._by_form[form] = self._caller.attempt(
                call, lambda: chunk_function(call.component.function, example, call.arguments)
            )
        return self._by_form[form]
