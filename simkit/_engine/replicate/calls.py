"""Calls a component on each replicate, so that no call can affect another.

Full protection would cost more than a small replicate does. So a component starts without it, and
three cheap checks show whether it needs any. When one does, the component is given that precaution
from then on, and the chunk is computed again.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np

from simkit._engine.isolation.copying import copy, is_container, lend
from simkit._engine.isolation.global_state import GlobalState
from simkit._engine.isolation.loans.lender import Lender, Loan
from simkit._engine.isolation.sharing import SCALARS, is_immutable
from simkit._engine.isolation.streams import Streams
from simkit._engine.patches import numba_internals
from simkit._engine.plan.work import Incident
from simkit._engine.replicate.call import Call
from simkit._engine.replicate.incidents import Incidents, IncidentWriter
from simkit._engine.replicate.stopwatch import Stopwatch
from simkit._engine.replicate.values import StageValues, block_of, check_block
from simkit._engine.tracking.tracker import Tracker
from simkit._spec import roles
from simkit._spec.context import in_a_study
from simkit._spec.errors import StudyError, describe

# numpy, numba and Cython have no exception of their own for a write to a read-only array, so only
# these words tell it from other errors. A false match costs no more than some copying.
_READ_ONLY_WORDS = ("read-only", "readonly", "writeable", "writable", "own its data")
_FLOAT = np.dtype(np.float64)

_Result = TypeVar("_Result")


class Watch(Protocol):
    """Is told of each call, so that another process can time it and see where a crash was."""

    def enter(self, identity: object, replicate: int) -> None: ...
    def leave(self) -> None: ...
    def will_fail(self, identity: object, replicates: Sequence[int]) -> bool: ...
    def words_for_a_loop(self) -> tuple[memoryview, memoryview]: ...


class RedoError(Exception):
    """A component turned out to need a precaution, so the chunk must be computed again."""


@dataclass
class _Learned:
    """What the calls so far have shown about one component."""

    incidents: IncidentWriter
    uses_global_state: bool = False
    """It draws from a global generator or changes a setting, so each call gets those afresh."""
    writes_to_arguments: bool = False
    """It gets copies, and not read-only views."""
    needs_own_setup: bool = False
    """It altered or refused the parts of a setup that a loan shares, so it gets no loans."""
    returns_flat_dicts: bool = False
    """Its dicts hold only numbers and strings, so a shallow copy of each is enough."""
    has_returned_deep_dict: bool = False
    """One of its dicts held something else, so they are never taken to be flat again."""
    has_warmed_up: bool = False
    """A timed call of it that mostly imported or compiled has been made again."""


class Caller:
    """Makes calls, and remembers which precautions each component needs.

    With `raising`, as for a replay, it takes every precaution at once and lets errors through.
    With `timed`, it times each call of a step or an estimator.
    """

    def __init__(
        self, tracker: Tracker | None = None, *, raising: bool = False, timed: bool = False
    ) -> None:
        self.timed = timed
        self._stopwatch = Stopwatch()
        self.streams = Streams()
        self.lender = Lender()
        self.tracker = tracker or Tracker()
        self.watch: Watch | None = None
        self.replicates_ahead = 0
        """How many the task had left when its current work began."""
        self.always_copies = raising
        """Pass copies, not read-only views: a function that catches the write error hides it."""
        self._raising = raising
        self._global_state = GlobalState()
        self._learned: dict[str, _Learned] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Return the context in which calls are made."""
        token = in_a_study.set(True)
        try:
            with (
                self._stopwatch.running() if self.timed else nullcontext(),
                self._global_state.entered(record=not self._raising),
                self.tracker.active(),
            ):
                yield
        finally:
            in_a_study.reset(token)

    def protector(self, call: Call) -> Callable[[Any], Any]:
        """Return the function that protects a value which a call shares with others."""
        # numba refuses a write when it compiles, where no function can hide it. A copy would also
        # be of another type than a view, and so have the function compiled again.
        could_hide_a_write = self.always_copies and (self._raising or not call.is_compiled)
        if could_hide_a_write or self._learned_of(call).writes_to_arguments:
            return copy
        return lend

    def run(
        self,
        call: Call,
        replicates: Sequence[int],
        first: Iterable[Any] | None = None,
        keywords: Iterable[dict[str, Any]] | None = None,
    ) -> tuple[StageValues, Incidents]:
        """Return the results of the calls that completed, and what happened on any replicate.

        `first`, the positional argument, and `keywords` have an item for each call: one for each
        replicate, or a single one if the component is batched.
        """
        if not replicates:
            return StageValues(replicates=[], rows=[]), []
        if call.stands_for is not None:
            return call.stands_for(call, replicates, first, keywords), []
        if not call.component.batched:
            return self._call_each(call, replicates, first, keywords)
        # A block is one call, on the stream of its first replicate.
        block_start = block_of(replicates[0]).start
        results, of_the_block = self._call_each(call, [block_start], first, keywords)
        incidents = [(r, incident) for _, incident in of_the_block for r in replicates]
        if not results.replicates:
            return results, incidents
        [stacked] = results.rows()
        check_block(stacked, len(replicates), call.component.title)
        if self._is_timed(call):
            call.seconds = dict.fromkeys(replicates, call.seconds[block_start] / len(replicates))
        return StageValues(replicates, stacked=stacked), incidents

    def needs_ordinary_calls(self, call: Call) -> bool:
        """Whether no loop may stand for a component's calls on many replicates.

        None may where each call is timed or has the global generators seeded. Replays and repeat
        checks make the ordinary calls too, which is how a loop with other numbers would be caught.
        """
        uses_global_state = self._learned_of(call).uses_global_state
        return self.always_copies or uses_global_state or self._is_timed(call)

    def attempt(self, call: Call, shortcut: Callable[[], _Result]) -> _Result | None:
        """Return what a shortcut past a component's calls gives, or None if it raises or warns.

        The ordinary calls then meet the same trouble, and pin it to its replicate.
        """
        caught_warnings = self._global_state.caught
        caught_warnings.clear()
        self.tracker.begin(call.component.title, call)
        try:
            result = shortcut()
        except Exception:
            result = None
        self.tracker.end()
        self._check_global_state(self._learned_of(call))
        return None if caught_warnings else result

    def _is_timed(self, call: Call) -> bool:
        return self.timed and call.role in (roles.STEP, roles.ESTIMATOR)

    def _learned_of(self, call: Call) -> _Learned:
        title = call.component.title
        if title not in self._learned:
            if call.is_compiled:
                numba_internals.fill_gaps()
            incidents = IncidentWriter(call.component, call.role)
            self._learned[title] = _Learned(incidents, uses_global_state=self._raising)
        return self._learned[title]

    def _loan_for(self, call: Call) -> Loan | None:
        """Return the loan of a call's setup, if that is large and the component only reads it."""
        if "setup" not in call.arguments or self._learned_of(call).needs_own_setup:
            return None
        if call.is_compiled:  # It takes only arrays and tuples, of which views cost nothing.
            return None
        # A loan's arrays are paged in by the call, which would count toward its time.
        if self.protector(call) is copy or self._is_timed(call):
            return None
        return self.lender.loan_of(call.arguments["setup"])

    def shared_arguments(
        self, call: Call, loan: Loan | None = None
    ) -> tuple[dict[str, Any], dict[str, Callable[[], Any]]]:
        """Return the arguments that calls can share, and what makes each of the others anew."""
        protect = self.protector(call)
        same_for_all: dict[str, Any] = {}
        protected_each_time: dict[str, Callable[[], Any]] = {}
        for name, value in call.arguments.items():
            if name == "rng" or type(value) in SCALARS:
                same_for_all[name] = value
                continue
            # A level that is an object of its own kind keeps its identity, for `is` and `==`.
            is_object_level = name in call.component.factors and not is_container(value)
            if name == "setup" and loan is not None:
                protected_each_time[name] = loan.lend
            elif is_object_level or is_immutable(value):
                same_for_all[name] = value
            elif is_immutable(protected := protect(value)):
                same_for_all[name] = protected
            else:
                protected_each_time[name] = functools.partial(protect, value)
        return same_for_all, protected_each_time

    def _all_keywords(
        self, call: Call, varying: Iterable[dict[str, Any]] | None, loan: Loan | None
    ) -> Iterable[dict[str, Any]]:
        """Return each call's keywords: the shared ones, protected, and those that vary."""
        same_for_all, protected_each_time = self.shared_arguments(call, loan)
        if protected_each_time:
            return (
                same_for_all
                | of_this_call
                | {name: fresh() for name, fresh in protected_each_time.items()}
                for of_this_call in (itertools.repeat({}) if varying is None else varying)
            )
        if varying is None:
            return itertools.repeat(same_for_all)
        if not same_for_all:
            return varying
        return (same_for_all | of_this_call for of_this_call in varying)

    def _call_each(
        self,
        call: Call,
        replicates: Sequence[int],
        first: Iterable[Any] | None,
        varying: Iterable[dict[str, Any]] | None,
    ) -> tuple[StageValues, Incidents]:
        """Call a component once for each replicate, on that replicate's own random stream.

        An error or warning becomes an incident, and the other replicates go on. Raise `RedoError`
        if the calls show that the component needed a precaution which it did not have.
        """
        learned = self._learned_of(call)
        # This loop is all that simkit adds to a replicate, so what it uses is looked up once.
        function = call.function
        if self._is_timed(call):
            function = self._stopwatch.timing(function)
        reseeds, flat = learned.uses_global_state, learned.returns_flat_dicts
        generator_memory, seed = self.streams.memory, self.streams.seed
        watch, caught_warnings = self.watch, self._global_state.caught
        results: list[Any] = []
        incidents: Incidents = []
        failed = set()
        loan = self._loan_for(call)
        caught_warnings.clear()
        self.tracker.begin(call.component.title, call)
        for replicate, stream_start, positional, keywords in zip(
            replicates,
            self.streams.states(call.key, replicates),
            itertools.repeat(()) if first is None else zip(first),
            self._all_keywords(call, varying, loan),
            strict=False,
        ):
            generator_memory[:] = stream_start
            seed.state = stream_start
            try:
                if reseeds:
                    self._global_state.prepare(stream_start)
                if watch:
                    watch.enter(call.identity, replicate)
                result = function(*positional, **keywords)
            except (Exception, SystemExit) as error:
                if self._raising or isinstance(error, StudyError):
                    raise
                incidents.append((replicate, self._failure(call, error, loan)))
                failed.add(replicate)
            else:
                # The result is copied, since the function may fill the same array or dict again.
                # The usual cases are spelt out: a call of `copy` is a tenth of a small replicate.
                kind = type(result)
                if kind in SCALARS:
                    results.append(result)
                elif kind is np.ndarray and result.dtype is _FLOAT:
                    results.append(result.__copy__())
                elif flat and kind is dict:
                    results.append(result.copy())
                else:
                    results.append(_kept(result, call))
            if caught_warnings:
                incidents += [(replicate, learned.incidents.of_warning(w)) for w in caught_warnings]
                caught_warnings.clear()
        self.tracker.end()
        if watch:
            watch.leave()
        if loan is not None and not self.lender.is_intact(loan):
            self._redo_without_loans(learned)
        self._check_global_state(learned)
        if results and type(results[-1]) is dict:
            _check_flatness(learned, results[-1])
        if failed:
            replicates = [replicate for replicate in replicates if replicate not in failed]
        if self._is_timed(call):
            self._check_warm_up(learned)
            call.seconds = dict(zip(replicates, self._stopwatch.laps, strict=True))
        return StageValues(replicates, results), incidents

    def _check_warm_up(self, learned: _Learned) -> None:
        """Redo quick calls that had to import or compile, once.

        That time is left out, but such a call also fills a library's caches, which can take many
        times as long as an ordinary call.
        """
        if self._stopwatch.was_mostly_loading and not learned.has_warmed_up:
            learned.has_warmed_up = True
            raise RedoError

    def _check_global_state(self, learned: _Learned) -> None:
        """Watch the global state anew if calls used it, and redo them if that was not expected."""
        if learned.uses_global_state:
            self._global_state.start_watching()
        elif self._global_state.disturbed():
            self._global_state.start_watching()
            learned.uses_global_state = True
            raise RedoError

    def _redo_without_loans(self, learned: _Learned) -> NoReturn:
        learned.needs_own_setup = True
        self.lender.forget()
        self._global_state.start_watching()
        raise RedoError

    def _failure(self, call: Call, error: BaseException, loan: Loan | None) -> Incident:
        """Describe an error, unless it may have come from simkit's own views and loans."""
        learned, text = self._learned_of(call), describe(error)
        # Compiled code may insist on a plain list or dict, and a loan has subclasses of them.
        if loan is not None and isinstance(error, TypeError):
            self._redo_without_loans(learned)
        # For ``x += 1``, numba's compiler fails without saying why.
        may_be_a_write = any(word in text for word in _READ_ONLY_WORDS) or (
            numba_internals.is_from_compiling(error)
        )
        if may_be_a_write and not learned.writes_to_arguments:
            learned.writes_to_arguments = True
            self.lender.forget()  # The calls so far may have altered the loan.
            self._global_state.start_watching()
            raise RedoError
        return learned.incidents.of_error(error, call.arguments)


def _kept(result: Any, call: Call) -> Any:
    """Return a copy of a result. Python is slow to read numba's dicts, so outputs leave theirs."""
    if call.returns_outputs and numba_internals.is_typed_dict(result):
        result = numba_internals.as_plain_dict(result)
    return copy(result)


def _check_flatness(learned: _Learned, result: dict[str, Any]) -> None:
    """Learn whether a component's dicts are flat, and redo calls that wrongly took them to be."""
    was_flat = learned.returns_flat_dicts
    if not SCALARS.issuperset(map(type, result.values())):
        learned.has_returned_deep_dict = True
    learned.returns_flat_dicts = not learned.has_returned_deep_dict
    if was_flat and not learned.returns_flat_dicts:
        raise RedoError
