"""Gathers the chunks of a work into the pieces that are handed back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from simkit._engine.plan.work import Incident, Output, Piece, Work
from simkit._engine.replicate.groups import Group
from simkit._engine.replicate.incidents import Incidents
from simkit._engine.replicate.outputs import Computed, Numbers, replicates_differ


class PendingChunks:
    """The chunks of one work, from replicate `start` on, that have not been handed over yet."""

    def __init__(self, work: Work, start: int) -> None:
        self.began = perf_counter()
        self.bytes = 0
        self._start = start
        self._tag = work.tag
        self._chunks_by_series: dict[int, list[Numbers]] = {
            series.number: [] for series in work.series
        }
        self._incidents: dict[int, Incidents] = {series.number: [] for series in work.series}

    def add(self, computed: Computed, draw_incidents: Incidents) -> None:
        """Add one chunk of one series."""
        number = computed.series.number
        self._incidents[number] += draw_incidents + computed.incidents
        if computed.numbers is not None:
            self._chunks_by_series[number].append(computed.numbers)
            self.bytes += sum(array.nbytes for array in computed.numbers.arrays.values())

    def pieces(self, stops: Mapping[Group, int]) -> list[Piece]:
        """Return a piece for each series, up to the replicate that its group has reached."""
        spans = {g: range(self._start, stop) for g, stop in stops.items() if stop > self._start}
        results = sum(len(group.series) * len(span) for group, span in spans.items())
        seconds_per_result = (perf_counter() - self.began) / results
        return [
            self._piece(series.number, group.title, span, seconds_per_result * len(span))
            for group, span in spans.items()
            for series in group.series
        ]

    def _piece(self, number: int, title: str, span: range, seconds: float) -> Piece:
        """Join one series' chunks into a piece. A replicate's status is its worst incident's."""
        status = np.zeros(len(span), dtype=np.int8)
        incidents: dict[Incident, list[int]] = {}
        for replicate, incident in dict.fromkeys(self._incidents[number]):
            if replicate in span:
                row = replicate - span.start
                status[row] = max(status[row], incident.status)
                incidents.setdefault(incident, []).append(replicate)
        outputs, values = _joined(self._chunks_by_series[number], span, title)
        return Piece(number, span.start, status, outputs, values, incidents, seconds, self._tag)


def _outputs_of(chunk: Numbers) -> tuple[Output, ...]:
    return tuple(
        Output(name, array.shape[1:], chunk.labels.get(name))
        for name, array in chunk.arrays.items()
    )


def _joined(
    chunks: list[Numbers], span: range, title: str
) -> tuple[tuple[Output, ...], tuple[NDArray[np.float64], ...]]:
    """Return the outputs of some chunks, and their arrays, with NaN where a replicate failed."""
    if not chunks:
        return (), ()
    outputs = _outputs_of(chunks[0])
    joined = tuple(np.full((len(span), *output.shape), np.nan) for output in outputs)
    for chunk in chunks:
        check_alike(
            title, (chunks[0].replicates[0], outputs), (chunk.replicates[0], _outputs_of(chunk))
        )
        rows = _rows_of(chunk.replicates, span)
        for output, target in zip(outputs, joined, strict=True):
            array, labels = chunk.arrays[output.name], chunk.labels.get(output.name)
            if output.labels is not None and labels is not None and labels != output.labels:
                array = array[..., [labels.index(label) for label in output.labels]]
            target[rows] = array
    return outputs, joined


def _rows_of(replicates: Sequence[int], span: range) -> slice | NDArray[np.int64]:
    """Return where some replicates lie in a span. Without gaps that is a slice, for speed."""
    first, last = replicates[0] - span.start, replicates[-1] - span.start
    if last - first + 1 == len(replicates):
        return slice(first, last + 1)
    return np.array([replicate - span.start for replicate in replicates])


def check_alike(
    title: str, one: tuple[int, Sequence[Output]], other: tuple[int, Sequence[Output]]
) -> None:
    """Refuse two replicates of a series, each with its outputs, unless those match in any order."""
    (replicate, outputs), (other_replicate, other_outputs) = one, other
    if outputs == other_outputs:
        return
    forms, other_forms = _forms(outputs), _forms(other_outputs)
    if forms.keys() != other_forms.keys():
        raise replicates_differ(
            f"{title} returned", replicate, list(forms), other_replicate, list(other_forms)
        )
    for name, form in forms.items():
        if form != other_forms[name]:
            what = f"output {name!r} of {title} has shape or labels"
            raise replicates_differ(what, replicate, form, other_replicate, other_forms[name])


def _forms(outputs: Sequence[Output]) -> dict[str, object]:
    return {
        output.name: output.shape if output.labels is None else sorted(output.labels)
        for output in outputs
    }
