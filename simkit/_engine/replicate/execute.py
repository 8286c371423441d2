"""Does a task in this process, a chunk of replicates at a time. It knows nothing of dask."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from time import perf_counter

from threadpoolctl import threadpool_limits

from simkit._engine.isolation.copying import weight
from simkit._engine.plan.program import Program
from simkit._engine.plan.work import AGAIN, DataCell, Piece, Series, Task, Work
from simkit._engine.replicate.arguments import CellArguments, FixedValues
from simkit._engine.replicate.calls import Caller, RedoError, Watch
from simkit._engine.replicate.columns import StageValues
from simkit._engine.replicate.estimating import EstimatorGroup, groups_of
from simkit._engine.replicate.known import KnownGroup
from simkit._engine.replicate.outputs import Incidents, Measured, Table, gather
from simkit._engine.replicate.seeding import SeedingCheck, self_seeding
from simkit._engine.replicate.tracking import Read, Tracker, TrackingHints
from simkit._spec.decorators import BLOCK

_CHUNK_SECONDS = 0.05
_CHUNK_BYTES = 2**21  # Data and results stay in the cache between stages.
_CHUNK_REPLICATES = 1024
_PIECE_BYTES = 2**25
_PATIENCE = 2.0  # Seconds past a task's time, after which it returns even within a replicate.


class DataStage:
    """Draws the data of one cell."""

    def __init__(self, cell_arguments: CellArguments, caller: Caller) -> None:
        self._caller = caller
        self.call = cell_arguments.call(
            cell_arguments.source.draw, ("dgp", ""), cell_arguments.cell.levels
        )
        self._block: tuple[range, StageValues, Incidents] | None = None
        self.used_stream = False
        """Whether the latest call drew from its stream."""

    def _run(self, span: range) -> tuple[StageValues, Incidents]:
        drawn = self._caller.run(self.call, span)
        self.used_stream = not self._caller.streams.untouched
        return drawn

    def draw(self, span: range) -> tuple[StageValues, Incidents]:
        """Return the data of a span, which for a batched dgp lies within one block."""
        if not self.call.component.batched:
            return self._run(span)
        block = block_of(span.start)
        if self._block is None or self._block[0] != block:
            self._block = block, *self._run(block)
        _, data, incidents = self._block
        return data.between(span.start, span.stop), [
            incident for incident in incidents if incident[0] in span
        ]

    def forget(self) -> None:
        """Drop the block in hand, which an estimator may have altered."""
        self._block = None


def block_of(replicate: int) -> range:
    """Return the block of a batched component that holds a replicate."""
    start = replicate - replicate % BLOCK
    return range(start, start + BLOCK)


class Executor:
    """Runs the tasks of one program, and keeps what it learns about its components."""

    def __init__(self, program: Program, hints: TrackingHints) -> None:
        self.tracker = Tracker(hints)
        self._caller = Caller(self.tracker)
        self._fixed_values = FixedValues(program, self.tracker, self._caller.streams.rng)
        self._seeding = SeedingCheck()

    def run(self, task: Task, watch: Watch | None = None) -> Iterator[list[Piece]]:
        """Yield pieces as they are finished. Stop early, after some progress, if time is up."""
        deadline = perf_counter() + task.seconds
        self._caller.watch, self._fixed_values.setups.memory_limit = watch, task.memory_limit
        # A watched process may be killed at any moment, so it hands over its results more often.
        interval = 0.1 if watch else task.seconds
        with threadpool_limits(1), self._caller.active():
            for number, work in enumerate(task.works):
                if number and not work.follows and perf_counter() > deadline:
                    return
                self._caller.copies = work.tag == AGAIN
                yield from self._work(work, math.inf if work.tag else deadline, interval)

    def _work(self, work: Work, deadline: float, interval: float) -> Iterator[list[Piece]]:
        self.tracker.take()
        began = perf_counter()
        setup_seconds = self._fixed_values.setup(work.cell).seconds
        deadline += perf_counter() - began  # Or a slow setup would leave time for one replicate.
        cell_arguments = CellArguments(self._fixed_values, work.cell)
        drawer, groups = (
            DataStage(cell_arguments, self._caller),
            groups_of(cell_arguments, self._caller, work.series),
        )
        whole_blocks = any(group.batched for group in groups)
        start, size = work.start, 1
        batch = _Batch(work, start)
        reads = _Reads(self.tracker, self._fixed_values.program, work)
        while start < work.stop:
            stop = min(work.stop, start + (BLOCK if whole_blocks else size))
            if whole_blocks or cell_arguments.source.draw.batched:
                stop = min(stop, block_of(start).stop)
            began = perf_counter()
            try:
                done, heft = self._chunk(batch, reads, drawer, groups, range(start, stop), deadline)
            except RedoError:
                drawer.forget()
                continue
            now = perf_counter()
            last = done < len(groups) or stop == work.stop or now > deadline
            if last or now > batch.began + interval or batch.bytes > _PIECE_BYTES:
                reached = [(g, stop if i < done else start) for i, g in enumerate(groups)]
                yield [reads.noted_on(piece, setup_seconds) for piece in batch.pieces(reached)]
                if last:
                    return
                batch = _Batch(work, stop)
            # Failures are often quick, and say little about how long a success takes.
            growth = 16 if heft else 2
            by_time = _CHUNK_SECONDS * (stop - start) / max(now - began, 1e-9)
            by_weight = _CHUNK_BYTES / max(heft, 1)
            size = max(1, int(min(growth * size, by_time, by_weight, _CHUNK_REPLICATES)))
            start = stop

    def _chunk(
        self,
        batch: _Batch,
        reads: _Reads,
        drawer: DataStage,
        groups: Sequence[KnownGroup | EstimatorGroup],
        span: range,
        deadline: float,
    ) -> tuple[int, int]:
        """Return how many groups were done, and a replicate's bytes (0 if any failed)."""
        began = perf_counter()
        block = block_of(span.start) if any(group.batched for group in groups) else span
        data, drawn_notes = drawer.draw(block)
        drawn = perf_counter()
        reads.take_for_all()
        if batch.work.cell not in self._seeding.cleared and data.replicates:
            self._refuse_self_seeding(batch.work.cell, drawer, data)
        heft = weight(data.between(0, data.replicates[0] + 1).rows()[0]) if data.replicates else 0
        measured: list[Measured] = []
        done = 0
        for done, group in enumerate(groups, start=1):
            given = data if group.batched else data.between(span.start, span.stop)
            # A row of a block is never handed over: its layout in memory is not a copy's.
            owns_data = done == len(groups) and data.is_stacked == group.batched
            measured += group.measure(given, span, owns_data=owns_data)
            reads.take_for(group.series)
            now = perf_counter()
            if now > deadline + _PATIENCE and now - drawn > 4 * (drawn - began):
                break
        for series, table, incidents in measured:
            batch.add(series.number, table, drawn_notes + incidents)
        failed = any(table is None for _, table, _ in measured)
        return done, 0 if failed else heft + max(group.weight for group in groups)

    def _refuse_self_seeding(self, cell: DataCell, drawer: DataStage, data: StageValues) -> None:
        if drawer.used_stream:
            self._seeding.clear(cell)
            return
        component, first = drawer.call.component, data.replicates[0]
        if component.batched:
            span = block_of(first)
            draws = {span.start: drawer.draw(span)[0].stacked()}
        else:
            span = range(first, first + 1)
            draws = dict(zip(data.replicates, data.rows(), strict=True))

        def again() -> object:
            return self._caller.run(drawer.call, span)

        if self._seeding.look(cell, draws, again, batched=component.batched):
            levels = self._fixed_values.program.keys(cell.levels)
            at = ", ".join(f"{name}={key!r}" for name, key in levels.items())
            raise self_seeding(f"{component.title} at {at}" if at else component.title)


class _Reads:
    """What the calls of one work have read, by the series that depend on it."""

    def __init__(self, tracker: Tracker, program: Program, work: Work) -> None:
        self._tracker, self._program, self._dgp = tracker, program, work.cell.dgp
        self._series = {series.number: series for series in work.series}
        self._shared: set[Read] = set()
        self._own: dict[int, set[Read]] = {}

    def take_for_all(self) -> None:
        self._shared |= self._tracker.take()

    def take_for(self, some: Sequence[Series]) -> None:
        if reads := self._tracker.take():
            for series in some:
                self._own.setdefault(series.number, set()).update(reads)

    def noted_on(self, piece: Piece, setup_seconds: float) -> Piece:
        if not self._tracker.has_seen_any:
            return piece._replace(setup_seconds=setup_seconds) if setup_seconds else piece
        _, estimator, levels, known = self._series[piece.series]
        titles = self._program.titles(self._dgp, estimator, known, levels)
        scratch, products = self._tracker.own_files()
        return piece._replace(
            reads=self._tracker.states(self._shared | self._own.get(piece.series, set()), titles),
            scratch=scratch,
            products=products,
            setup_seconds=setup_seconds,
        )


class _Batch:
    """The chunks of one work that have not been handed over yet."""

    def __init__(self, work: Work, start: int) -> None:
        self.work, self._start, self.began, self.bytes = work, start, perf_counter(), 0
        self._tables: dict[int, list[Table]] = {series.number: [] for series in work.series}
        self._notes: dict[int, Incidents] = {series.number: [] for series in work.series}

    def add(self, series: int, table: Table | None, incidents: Incidents) -> None:
        self._notes[series] += incidents
        if table is not None:
            self._tables[series].append(table)
            self.bytes += sum(array.nbytes for array in table.arrays.values())

    def pieces(self, reached: list[tuple[KnownGroup | EstimatorGroup, int]]) -> list[Piece]:
        spans = [(g, range(self._start, stop)) for g, stop in reached if stop > self._start]
        each = (perf_counter() - self.began) / sum(len(g.series) * len(span) for g, span in spans)
        return [
            gather(
                n, g.title, span, self._tables[n], self._notes[n], each * len(span), self.work.tag
            )
            for g, span in spans
            for n in (series.number for series in g.series)
        ]
