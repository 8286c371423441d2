"""Does a task in this process, a chunk of replicates at a time. It knows nothing of dask."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from time import perf_counter
from typing import NamedTuple

from simkit._engine.isolation.threads import one_thread
from simkit._engine.plan.program import Program
from simkit._engine.plan.work import AGAIN, USUAL_COPY, Piece, Task, Work
from simkit._engine.replicate.arguments import Binder
from simkit._engine.replicate.calls import Caller, RedoError, Watch
from simkit._engine.replicate.drawing import DataSource
from simkit._engine.replicate.groups import groups_of, last_uses
from simkit._engine.replicate.ledger import Ledger
from simkit._engine.replicate.pieces import PendingChunks
from simkit._engine.replicate.returned.outputs import Computed
from simkit._engine.replicate.seeding import SeedingCheck
from simkit._engine.replicate.setups import DROPS_SETUPS
from simkit._engine.replicate.small_works.choosing import SmallWorks
from simkit._engine.replicate.steps import SharedSteps
from simkit._engine.replicate.values import block_of
from simkit._engine.tracking.reads import Read, TrackingHints
from simkit._engine.tracking.tracker import Tracker
from simkit._spec.allocator import keep_freed_memory

# A chunk is small enough that its data and results stay in the processor's cache between stages.
_CHUNK_SECONDS, _CHUNK_BYTES, _CHUNK_REPLICATES = 0.05, 2**21, 1024
# Quick replicates may be more than that, or the work that each chunk takes would outweigh them.
_SHORTEST_CHUNK_SECONDS = 0.005
# A chunk may take so many times as long as the check of a loan after it, if it fits in these bytes.
_CHUNK_TO_CHECK, _CHECKED_CHUNK_BYTES = 10, 2**26
_PIECE_BYTES = 2**25
# A watched process may be killed at any moment, so it hands over its results this often.
_WATCHED_INTERVAL = 0.1
# So many seconds past its time, a task stops between two estimators of one replicate.
_PATIENCE = 2.0
# The data then have to be drawn again, so it does that only if they are this much quicker.
_ESTIMATORS_TO_DRAW = 4


class Executor:
    """Runs the tasks of one program, and keeps what it learns about its components."""

    def __init__(self, program: Program, hints: TrackingHints) -> None:
        keep_freed_memory()
        self.tracker = Tracker(hints)
        self._caller = Caller(self.tracker, timed=program.timed)
        self._binder = Binder(program, self._caller)
        self._seeding = SeedingCheck()
        self._small_works = SmallWorks(self._binder)
        self._copy_name = USUAL_COPY

    def run(self, task: Task, watch: Watch | None = None) -> Iterator[list[Piece]]:
        """Yield pieces as they are finished. Stop early, after some progress, if time is up."""
        deadline = perf_counter() + task.seconds
        interval = _WATCHED_INTERVAL if watch else task.seconds
        self._caller.watch = watch
        self._binder.setups.memory_limit = task.memory_limit
        waiting = deque(task.works)
        self._caller.replicates_ahead = sum(work.stop - work.start for work in task.works)
        with one_thread(), self._caller.active():
            while waiting:
                self.tracker.take_reads()  # Whatever was read before belongs to an earlier work.
                self._stand_in_for(waiting[0].copy_name)
                self._caller.always_copies = waiting[0].tag == AGAIN
                pieces = self._small_works.take_jointly(
                    waiting, task.dgps_without_side_effects, self._run_to_the_end
                )
                if pieces:
                    yield pieces
                else:
                    yield from self._run_alone(waiting.popleft(), deadline, interval)
                if waiting and not waiting[0].follows_previous and perf_counter() > deadline:
                    return

    def _stand_in_for(self, copy_name: str) -> None:
        """Give a program that cannot be copied new setups at least, when work asks for a copy."""
        if copy_name != self._copy_name:
            self._copy_name = copy_name
            self._binder.setups.forget()

    def _run_alone(self, work: Work, deadline: float, interval: float) -> Iterator[list[Piece]]:
        began = perf_counter()
        own_deadline = math.inf if work.tag else deadline  # Tagged work is never split.
        yield from self._begin(work, self._binder, own_deadline).run(interval)
        if work.tag == DROPS_SETUPS:
            self._binder.setups.forget()
        self._caller.replicates_ahead -= work.stop - work.start
        self._small_works.note_done_alone(perf_counter() - began)

    def _run_to_the_end(self, work: Work, binder: Binder) -> list[Piece]:
        in_progress = self._begin(work, binder, deadline=math.inf)
        return [piece for pieces in in_progress.run(interval=math.inf) for piece in pieces]

    def _begin(self, work: Work, binder: Binder, deadline: float) -> _WorkInProgress:
        return _WorkInProgress(work, binder, self._seeding, deadline)


class _Chunk(NamedTuple):
    """How one chunk went."""

    groups_done: int
    """Fewer than all if time ran out."""
    bytes_per_replicate: int
    """Of the data, the steps and the largest result."""
    has_every_result: bool
    """Whether each series completed some replicate."""


class _WorkInProgress:
    """Takes one work through the stages."""

    def __init__(
        self,
        work: Work,
        binder: Binder,
        seeding: SeedingCheck,
        deadline: float,
    ) -> None:
        self._work = work
        self._program = binder.program
        self._seeding = seeding
        self._caller = binder.caller
        self._tracker = binder.caller.tracker
        self._lender = binder.caller.lender
        began = perf_counter()
        setup = binder.setup(work.cell)
        self._setup_seconds, self._snapshot = setup.seconds, setup.snapshot
        # The setup is off the clock, or a slow one would leave time for a single replicate.
        self._deadline = deadline + (perf_counter() - began)
        self._source = DataSource(binder, work.cell)
        self._steps = SharedSteps(binder, work.cell.dgp)
        self._groups = groups_of(binder, self._steps, work.cell.dgp, work.series)
        self._last_uses = last_uses(self._groups)
        self._needs_blocks = any(group.needs_blocks for group in self._groups)
        # A plain step that follows a batched one may be too large to hold for a whole block.
        self._chunks_are_blocks = any(group.runs_on_blocks for group in self._groups) or (
            self._needs_blocks and self._steps.are_all_on_whole_blocks
        )
        self._pending = PendingChunks(work, work.start, Ledger(self._steps))
        self._groups_begun = 0
        """The most groups that any attempt at the current chunk has come to."""
        self._read_for_all: set[Read] = set()
        self._read_for_series: dict[int, set[Read]] = {}

    def run(self, interval: float) -> Iterator[list[Piece]]:
        """Yield pieces at least every `interval` seconds, until the work is done or time is up."""
        start, size = self._work.start, 1
        while start < self._work.stop:
            span = self._span(start, size)
            began, lending_before = perf_counter(), self._lender.seconds
            checking_before = self._lender.checking_seconds
            try:
                chunk = self._compute(span)
            except RedoError:
                self._source.forget()
                self._steps.forget()
                continue
            now = perf_counter()
            was_cut_short = chunk.groups_done < len(self._groups)
            may_stop = now > self._deadline and not self._steps.holds_any
            if was_cut_short or span.stop == self._work.stop or may_stop:
                yield self._hand_over(span, chunk.groups_done)
                return
            if now > self._pending.ledger.began + interval or self._pending.bytes > _PIECE_BYTES:
                yield self._hand_over(span, chunk.groups_done)
                self._pending = PendingChunks(self._work, span.stop, Ledger(self._steps))
            lending = self._lender.seconds - lending_before
            checking = self._lender.checking_seconds - checking_before
            size = _next_size(size, (now - began - lending) / len(span), checking, chunk)
            start = span.stop

    def _span(self, start: int, size: int) -> range:
        """Return the next chunk, which lies within one block if any stage is batched."""
        if self._chunks_are_blocks:
            stop = block_of(start).stop
        elif self._needs_blocks or self._source.stage.batched:
            stop = min(start + size, block_of(start).stop)
        else:
            stop = start + size
        return range(start, min(stop, self._work.stop))

    def _compute(self, span: range) -> _Chunk:
        """Draw one chunk's data, run each group on them, and add the results to those pending.

        It stops between two groups if the task is well past its time. What it returns tells `run`
        whether to go on, and how large the next chunk may be.
        """
        began = perf_counter()
        if self._needs_blocks:
            data, draw_incidents = self._source.draw_block(span.start)
        else:
            data, draw_incidents = self._source.draw(span)
        drawn = perf_counter()
        self._read_for_all |= self._tracker.take_reads()
        self._seeding.examine(self._source, data)
        data_bytes = data.bytes_per_replicate()
        # Nothing is kept until the chunk is through, since any group may ask for it to be redone.
        computed: list[Computed] = []
        groups_done = 0
        block_stop = min(block_of(span.start).stop, self._work.stop)
        self._steps.begin(data, span, block_goes_on=span.stop < block_stop)
        for group in self._groups:
            # The last group may alter the data. But a row of a block lies in memory otherwise than
            # its copy does, which could change the last digits, so it is always copied.
            owns_data = group is self._groups[-1] and data.is_stacked == group.runs_on_blocks
            given = data if group.runs_on_blocks else data.within(span)
            self._groups_begun = max(self._groups_begun, groups_done + 1)
            results = group.compute(given, span, owns_data=owns_data)
            computed += self._pending.ledger.charged(group, results)
            self._steps.release(self._last_uses[group])
            groups_done += 1
            if reads := self._tracker.take_reads():
                for series in group.series:
                    self._read_for_series.setdefault(series.number, set()).update(reads)
            if self._should_stop(groups_done, began, drawn):
                break
        self._check_setup()
        self._groups_begun = 0
        for of_one_series in computed:
            self._pending.add(of_one_series, draw_incidents)
        largest_result = max(group.bytes_per_replicate for group in self._groups)
        return _Chunk(
            groups_done,
            bytes_per_replicate=data_bytes + self._steps.most_bytes_per_replicate + largest_result,
            has_every_result=all(of_one_series.numbers is not None for of_one_series in computed),
        )

    def _check_setup(self) -> None:
        """Undo any write that has reached the setup, and redo the chunk on copies of it."""
        if self._snapshot and self._snapshot.restore() and not self._caller.always_copies:
            self._caller.always_copies = True
            raise RedoError

    def _should_stop(self, groups_done: int, began: float, drawn: float) -> bool:
        """Whether to leave a chunk's other groups to a later task, given when it was drawn.

        That must not make a step run again. Nor may it leave out a group that has spent time on an
        earlier attempt, since no piece would account for that time.
        """
        now = perf_counter()
        if now <= self._deadline + _PATIENCE:
            return False
        is_cheap_to_resume = now - drawn > _ESTIMATORS_TO_DRAW * (drawn - began)
        return (
            is_cheap_to_resume and not self._steps.holds_any and groups_done == self._groups_begun
        )

    def _hand_over(self, last_span: range, groups_done: int) -> list[Piece]:
        """Return the pending chunks as pieces, each with the inputs that it depends on."""
        stops = dict.fromkeys(self._groups[:groups_done], last_span.stop)
        stops |= dict.fromkeys(self._groups[groups_done:], last_span.start)
        pieces = self._pending.pieces(stops)
        if self._setup_seconds:
            pieces = [piece._replace(setup_seconds=self._setup_seconds) for piece in pieces]
        if not self._tracker.has_seen_any:
            return pieces
        stages = self._program.stages[self._work.cell.dgp]
        by_number = {series.number: series for series in self._work.series}
        for index, piece in enumerate(pieces):
            series = by_number[piece.series]
            stage = stages.last_stage(series.estimator, series.known)
            reads = self._read_for_all | self._read_for_series.get(series.number, set())
            scratch, products = self._tracker.own_files()
            states = self._tracker.states(reads, [each.title for each in stage.lineage])
            pieces[index] = piece._replace(reads=states, scratch=scratch, products=products)
        return pieces


def _next_size(size: int, seconds_per_replicate: float, checking: float, latest: _Chunk) -> int:
    """Return how many replicates the next chunk may have.

    `checking` is the seconds that a chunk of any size spends on checking the loan of a large setup.
    """
    # Failures are often quick, and say little about how long a success takes.
    growth = 16 if latest.has_every_result else 2
    per_second = 1 / max(seconds_per_replicate, 1e-9)
    per_byte = 1 / max(latest.bytes_per_replicate, 1)
    by_count = max(_CHUNK_REPLICATES, _SHORTEST_CHUNK_SECONDS * per_second)
    for_the_cache = min(_CHUNK_SECONDS * per_second, _CHUNK_BYTES * per_byte, by_count)
    for_the_check = min(_CHUNK_TO_CHECK * checking * per_second, _CHECKED_CHUNK_BYTES * per_byte)
    most = growth * size
    if latest.has_every_result:  # Each step of a gradual growth would cost another check.
        most = max(most, int(checking * per_second))
    return max(1, int(min(most, max(for_the_cache, for_the_check))))
