"""Calls a component on each replicate: on its own stream, with failures and warnings noted."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from simkit._engine.isolation.copying import SCALARS, copy, is_container, is_immutable, lend
from simkit._engine.isolation.global_state import GlobalState
from simkit._engine.isolation.streams import Key, Streams
from simkit._engine.plan.program import Component
from simkit._engine.plan.work import Incident
from simkit._engine.replicate.columns import StageValues, check_block
from simkit._engine.replicate.outputs import Incidents
from simkit._engine.replicate.tracking import Tracker
from simkit._spec.context import in_a_study
from simkit._spec.decorators import BLOCK
from simkit._spec.errors import StudyError, describe, printable, user_traceback
from simkit._spec.record import Status
from simkit._spec.whole_floats import explain_whole_floats

_READ_ONLY_HINTS = ("read-only", "readonly", "writeable", "writable")
_FLOAT = np.dtype(np.float64)
_LONGEST_MESSAGE = 1000


class Watch(Protocol):
    """Is told of each call, so that another process can time it and see where a crash was."""

    def enter(self, identity: object, replicate: int) -> None: ...
    def leave(self) -> None: ...


class KnownToCrashError(Exception):
    """Raised by a watch in place of a call that is known to hang or crash. It holds the Note."""


class RedoError(Exception):
    """A component turned out to need more care, so the chunk in hand must be computed again."""


@dataclass
class Call:
    """A component with the arguments that all replicates share."""

    component: Component
    arguments: dict[str, Any]
    key: Key
    identity: object
    """Plain values that tell this call from every other in the study."""
    prefix: str = ""
    """Starts the messages of a component that is not the estimator."""
    is_dgp: bool = False


class Caller:
    """Makes calls in the cheapest way that keeps replicates independent of each other.

    It starts by assuming that a component leaves its surroundings alone and writes to nothing that
    it is lent. When either proves false it remembers, and has the chunk done again.
    """

    def __init__(self, tracker: Tracker, *, raising: bool = False) -> None:
        self.streams, self.tracker = Streams(), tracker
        self.watch: Watch | None = None
        self.copies = raising
        """Whether to lend nothing. A component that hides its own errors would never object."""
        self._raising = raising
        self._global_state = GlobalState()
        self._reseeded: set[str] = set()
        self._writers: set[str] = set()
        self._flat: set[str] = set()
        self._tracebacks: dict[object, str] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        """Return the context in which calls are made."""
        token = in_a_study.set(True)
        try:
            with self._global_state.entered(record=not self._raising), self.tracker.active():
                yield
        finally:
            in_a_study.reset(token)

    def lender(self, component: Component) -> Callable[[Any], Any]:
        """Return how to protect a value that a component shares with others."""
        return copy if self.copies or component.title in self._writers else lend

    def run(
        self,
        call: Call,
        replicates: Sequence[int],
        data: Iterable[Any] | None = None,
        named: Iterable[dict[str, Any]] | None = None,
    ) -> tuple[StageValues, Incidents]:
        """Return the results of the calls that completed, and notes on every replicate.

        `data` (passed first) and `named` have an item for each call: one for each replicate,
        or a single one if the component is batched.
        """
        if not replicates:
            return StageValues([], []), []
        if not call.component.batched:
            return self._each(call, replicates, data, named)
        results, incidents = self._each(call, [replicates[0] - replicates[0] % BLOCK], data, named)
        incidents = [(replicate, incident) for _, incident in incidents for replicate in replicates]
        if not results.replicates:
            return results, incidents
        check_block(results.rows()[0], len(replicates), call.component.title)
        return StageValues(replicates, stacked=results.rows()[0]), incidents

    def _keywords(
        self, call: Call, named: Iterable[dict[str, Any]] | None
    ) -> Iterable[dict[str, Any]]:
        protect = self.lender(call.component)
        shared: dict[str, Any] = {}
        private: dict[str, Any] = {}
        for name, value in call.arguments.items():
            # A level that is an object of its own kind keeps its identity, for `is` and `==`.
            level = name in call.component.factors and not is_container(value)
            if name == "rng" or level or is_immutable(value):
                shared[name] = value
            elif is_immutable(lent := protect(value)):
                shared[name] = lent
            else:
                private[name] = value
        if named is None:
            if not private:
                return itertools.repeat(shared)
            named = itertools.repeat({})
        if not private:
            return (shared | own for own in named) if shared else named
        return (
            shared | own | {name: protect(value) for name, value in private.items()}
            for own in named
        )

    def _each(
        self,
        call: Call,
        replicates: Sequence[int],
        data: Iterable[Any] | None,
        named: Iterable[dict[str, Any]] | None,
    ) -> tuple[StageValues, Incidents]:
        title, function = call.component.title, call.component.function
        reseed = self._raising or title in self._reseeded
        flat = title in self._flat
        memory, seed, watch = self.streams.memory, self.streams.seed, self.watch
        global_state, caught = self._global_state, self._global_state.caught
        rows: list[Any] = []
        incidents: Incidents = []
        failed = set()
        caught.clear()
        self.tracker.begin(title, call)
        for replicate, state, positional, keywords in zip(
            replicates,
            self.streams.states(call.key, replicates),
            itertools.repeat(()) if data is None else zip(data),
            self._keywords(call, named),
            strict=False,
        ):
            memory[:] = seed.state = state
            try:
                if reseed:
                    global_state.prepare(state)
                if watch:
                    watch.enter(call.identity, replicate)
                result = function(*positional, **keywords)
            except (Exception, SystemExit) as error:
                if self._raising or isinstance(error, StudyError):
                    raise
                incidents.append((replicate, self._failure(call, error)))
                failed.add(replicate)
            else:
                # A copy, since the function may fill the same array or dict on its next call.
                # The usual cases are spelt out: a call of `copy` is a tenth of a small replicate.
                kind = type(result)
                if kind in SCALARS:
                    rows.append(result)
                elif kind is np.ndarray and result.dtype is _FLOAT:
                    rows.append(result.__copy__())
                elif flat and kind is dict:
                    rows.append(result.copy())
                else:
                    rows.append(copy(result))
            if caught:
                incidents += [(replicate, self._warning(call, warning)) for warning in caught]
                caught.clear()
        self.tracker.end()
        if watch:
            watch.leave()
        if reseed or global_state.disturbed():
            global_state.arm()
            if not reseed:
                self._reseeded.add(title)
                raise RedoError
        if rows and type(rows[-1]) is dict:
            if SCALARS.issuperset(map(type, rows[-1].values())):
                self._flat.add(title)
            elif flat:
                self._flat.discard(title)
                raise RedoError
        return StageValues(
            [r for r in replicates if r not in failed] if failed else replicates, rows
        ), incidents

    def _failure(self, call: Call, error: BaseException) -> Incident:
        if isinstance(error, KnownToCrashError):
            incident: Incident = error.args[0]
            return incident._replace(message=call.prefix + incident.message, in_dgp=call.is_dgp)
        message, title = describe(error), call.component.title
        if title not in self._writers and any(hint in message for hint in _READ_ONLY_HINTS):
            self._writers.add(title)
            self._global_state.arm()
            raise RedoError
        message = call.prefix + message[:_LONGEST_MESSAGE]
        levels = {n: v for n, v in call.arguments.items() if n in call.component.factors}
        if explanation := explain_whole_floats(error, levels):
            message = f"{message.rstrip('.')}. {explanation}"
        if (title, message) not in self._tracebacks:
            if len(self._tracebacks) > 1000:
                self._tracebacks.clear()
            self._tracebacks[title, message] = user_traceback(error)
        # Running out of memory depends on the machine, so like a crash it is worth a retry.
        status = Status.CRASH if isinstance(error, MemoryError) else Status.ERROR
        return Incident(
            status,
            message,
            self._tracebacks[title, message],
            call.is_dgp,
            isinstance(error, OSError),
        )

    @staticmethod
    def _warning(call: Call, warning: warnings.WarningMessage) -> Incident:
        message = f"{call.prefix}{warning.category.__name__}: {warning.message}"
        place = f"{warning.filename}:{warning.lineno}"
        return Incident(
            Status.WARNED, printable(message[:_LONGEST_MESSAGE]), printable(place), call.is_dgp
        )
