"""One work that stands for several. Its replicates are all of theirs, numbered from 0."""

from __future__ import annotations

import functools
import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from time import perf_counter
from typing import Any

from simkit._engine.plan.stages import Stage
from simkit._engine.plan.work import Piece, Work
from simkit._engine.replicate.arguments import Binder, Coordinates
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.calls import RedoError
from simkit._engine.replicate.small_works.forms import Form, form_of
from simkit._engine.replicate.sweeps import Sweep
from simkit._engine.replicate.values import StageValues
from simkit._spec import roles
from simkit._spec.chunked import is_chunked

# A cell may be far larger than those before it, so that a chunk of its data would not fit in
# memory. A stage can fill little in this time.
_MOST_STAGE_SECONDS = 0.15
_MOST_SECONDS = 1.0  # For all the stages, whose results are not saved meanwhile.


class NotJointlyError(Exception):
    """Some works have to be done one at a time."""


class JointWork(Binder):
    """Binds the stages of `work`, which has the first one's cell and series, for all the works.

    They must have the same series, but for the levels of their data cells.
    """

    def __init__(self, binder: Binder, works: Sequence[Work]) -> None:
        super().__init__(binder.program, binder.caller)
        self._works = works
        self._starts = [0, *itertools.accumulate(work.stop - work.start for work in works)]
        """Where each work's replicates begin among all, and where the last one's end."""
        self._data_levels = [dict(work.cell.levels) for work in works]
        self._deadline = perf_counter() + _MOST_SECONDS
        self.work = works[0]._replace(start=0, stop=self._starts[-1])
        self.latest_work = 0
        """The index of the work for which a function was last called."""

    def call(self, stage: Stage, at: Coordinates, sweep: Sweep | None = None) -> Call:
        """Return the first work's call, which hands each replicate on to its own work's call."""
        self.latest_work = 0
        joint = super().call(stage, at, sweep)
        if joint.is_compiled or is_chunked(joint.component.function):  # Those need no help.
            raise NotJointlyError
        calls = []
        for index, data_levels in enumerate(self._data_levels):
            self.latest_work = index
            levels = tuple([(name, data_levels.get(name, code)) for name, code in at.levels])
            calls.append(super().call(stage, Coordinates(at.dgp, levels, at.estimator), sweep))
            # That has computed any exact values that the stage takes, which may be slow.
            if self.caller.tracker.has_seen_reads or perf_counter() > self._deadline:
                raise NotJointlyError
        joint.stands_for = functools.partial(self._run, calls)
        return joint

    def _run(
        self,
        calls: list[Call],
        joint: Call,
        replicates: Sequence[int],
        first: Iterable[Any] | None,
        keywords: Iterable[dict[str, Any]] | None,
    ) -> StageValues:
        """Do as `Caller.run` does. The replicates are consecutive, since none has failed."""
        positional = None if first is None else iter(first)
        varying = self._while_there_is_time(itertools.repeat({}) if keywords is None else keywords)
        is_draw = joint.role == roles.DRAW
        rows: list[Any] = []
        forms: set[Form] = set()
        for index, own in self._parts_of(range(replicates[0], replicates[-1] + 1)):
            calls[index].returns_outputs = joint.returns_outputs
            self.latest_work = index
            own_rows = self._run_part(calls[index], own, positional, varying)
            if is_draw and self.caller.streams.untouched:  # It may seed itself.
                raise NotJointlyError
            forms.add(form_of(own_rows[0]))
            rows += own_rows
        # A chunk is read as its first value suggests. And code in a cell's data could read a
        # variable that the dgp has since set for another cell.
        if len(forms) > 1 or (is_draw and forms.pop().may_hold_code):
            raise NotJointlyError
        return StageValues(replicates, rows)

    def _run_part(
        self,
        call: Call,
        replicates: range,
        positional: Iterator[Any] | None,
        varying: Iterator[dict[str, Any]],
    ) -> list[Any]:
        """Make one work's calls with the next few arguments, and return their results."""
        count = len(replicates)
        try:
            values, incidents = self.caller.run(
                call,
                replicates,
                None if positional is None else itertools.islice(positional, count),
                itertools.islice(varying, count),
            )
        except RedoError:  # Going on would lose track of which work has read a file.
            raise NotJointlyError from None
        if incidents or len(values.rows()) < count or self.caller.tracker.has_seen_reads:
            raise NotJointlyError
        return values.rows()

    def _while_there_is_time(self, keywords: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Yield the keywords of a stage's calls. Ending early ends its calls."""
        deadline = min(perf_counter() + _MOST_STAGE_SECONDS, self._deadline)
        for of_one_call in keywords:
            if perf_counter() > deadline:
                return
            yield of_one_call

    def _parts_of(self, span: range) -> Iterator[tuple[int, range]]:
        """Yield the index of each work that has a part of a span, and its own numbers for that."""
        index = bisect_right(self._starts, span.start) - 1
        while self._starts[index] < span.stop:
            start, stop = self._starts[index], self._starts[index + 1]
            shift = self._works[index].start - start
            yield index, range(max(start, span.start) + shift, min(stop, span.stop) + shift)
            index += 1

    def shared_out(self, pieces: list[Piece]) -> list[Piece]:
        """Turn the pieces of the joint work into those that the works would have given."""
        if not all(map(self._is_whole_and_plain, pieces)):
            raise NotJointlyError
        by_number = {piece.series: piece for piece in pieces}
        joint_pieces = [by_number[series.number] for series in self.work.series]
        return [
            _part_of(piece, series.number, work, start)
            for work, start in zip(self._works, self._starts, strict=False)
            for series, piece in zip(work.series, joint_pieces, strict=True)
        ]

    def _is_whole_and_plain(self, piece: Piece) -> bool:
        """Whether a piece is complete, and has no label, text or padding from other cells."""
        is_plain = all(
            output.labels is None and output.categories is None and output.shortest is None
            for output in piece.outputs
        )
        return is_plain and bool(piece.outputs) and len(piece.status) == self.work.stop


def _part_of(piece: Piece, number: int, work: Work, first_row: int) -> Piece:
    """Return one work's rows of a joint piece, with its share of the time."""
    count = work.stop - work.start
    rows, share = slice(first_row, first_row + count), count / len(piece.status)
    shared = piece.shared_seconds or {}
    return Piece(
        number,
        work.start,
        piece.status[rows],
        piece.outputs,
        tuple([values[rows] for values in piece.values]),
        incidents={},
        seconds=share * piece.seconds,
        reads=piece.reads,
        scratch=piece.scratch,
        products=piece.products,
        shared_seconds={title: share * seconds for title, seconds in shared.items()},
        table_axes=piece.table_axes,
    )
