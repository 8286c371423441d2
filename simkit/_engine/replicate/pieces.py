"""Gathers the chunks of a work into the pieces that are handed back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Incident, Piece, Work
from simkit._engine.replicate.groups import Group
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.ledger import Cost, Ledger
from simkit._engine.replicate.returned.joining import join_chunks
from simkit._engine.replicate.returned.outputs import Computed, Numbers, Times
from simkit._spec.record import Status


class PendingChunks:
    """The chunks of one work, from replicate `start` on, that have not been handed over yet."""

    def __init__(self, work: Work, start: int, ledger: Ledger) -> None:
        self.ledger = ledger
        self.bytes = 0
        self._start = start
        self._tag = work.tag
        self._chunks_by_series: dict[int, list[Numbers]] = defaultdict(list)
        self._incidents: dict[int, Incidents] = defaultdict(list)
        self._times: dict[int, list[Times]] = {}

    def add(self, computed: Computed, draw_incidents: Incidents) -> None:
        """Add one chunk of one series."""
        number = computed.series.number
        if draw_incidents or computed.incidents:
            self._incidents[number] += draw_incidents + computed.incidents
        if computed.times is not None:
            self._times.setdefault(number, []).append(computed.times)
        if computed.numbers is not None:
            self._chunks_by_series[number].append(computed.numbers)
            for array in computed.numbers.arrays.values():
                self.bytes += array.nbytes

    def pieces(self, stops: Mapping[Group, int]) -> list[Piece]:
        """Return a piece for each series, up to the replicate that its group has reached."""
        spans = {g: range(self._start, stop) for g, stop in stops.items() if stop > self._start}
        costs = self.ledger.costs(spans)
        return [
            self._piece(series.number, group.title, span, costs[series.number])
            for group, span in spans.items()
            for series in group.series
        ]

    def _piece(self, number: int, title: str, span: range, cost: Cost) -> Piece:
        """Join one series' chunks into a piece. A replicate's status is its worst incident's."""
        status = np.zeros(len(span), np.int8)
        incidents: dict[Incident, list[int]] = {}
        for replicate, incident in dict.fromkeys(self._incidents.get(number, ())):
            if replicate in span:
                row = replicate - span.start
                status[row] = max(status[row], incident.status)
                incidents.setdefault(incident, []).append(replicate)
        outputs, values = join_chunks(self._chunks_by_series[number], span, title)
        return Piece(
            number,
            span.start,
            status,
            outputs,
            values,
            incidents,
            cost.seconds,
            self._tag,
            shared_seconds=cost.shared_seconds,
            times=self._joined_times(number, span, status),
            table_axes={
                name: axes
                for chunk in self._chunks_by_series[number]
                for name, axes in chunk.axes.items()
            },
        )

    def _joined_times(
        self, number: int, span: range, status: NDArray[np.int8]
    ) -> NDArray[np.float64] | None:
        """Return a series' time on each replicate, with NaN where it failed; None if not timed."""
        if number not in self._times:
            return None
        joined = np.full(len(span), np.nan)
        for replicates, seconds in self._times[number]:
            joined[replicates - span.start] = seconds
        joined[status > Status.WARNED] = np.nan
        return joined
