"""What the client asks a worker for, and what comes back.

These travel apart from the program, so they hold none of the user's classes. A name that is a
member of a string enum is its plain string here.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simkit._engine.fingerprints.inputs import States
from simkit._engine.plan.cells import Levels
from simkit._spec.declaring.grid import Label
from simkit._spec.record import Status

USUAL_COPY = ""
"""The name of the program that a pool does its ordinary work in."""

AGAIN = "again"
"""The tag of work that repeats the work before it, with a copy of every argument.

The first time, shared arguments were lent as read-only views. A function that hides the error from
writing to one gives another result on a copy, which is how it is caught.
"""

THE_DGP = "the dgp"
"""In `Piece.shared_seconds`, the time of drawing the data."""


class DataCell(NamedTuple):
    """A dgp, at levels of the factors that its data depend on."""

    dgp: str
    levels: Levels


class Series(NamedTuple):
    """What is stored for each replicate of a data cell: outputs, or a known value."""

    number: int
    """Its index in `Plan.wanted`."""
    estimator: str
    levels: Levels
    """Of the factors that it depends on."""
    known: str | None = None
    """The name of the exact value that it holds, or None if it holds outputs."""


class Work(NamedTuple):
    """A range of replicates, for some series that share their data."""

    cell: DataCell
    series: tuple[Series, ...]
    start: int
    stop: int
    tag: str = ""
    """Tells apart checks that compute the same replicate. Tagged work is never split."""
    copy_name: str = USUAL_COPY
    """Names the load of the program to run in. A process loads it afresh when this changes."""
    follows_previous: bool = False
    """Whether it must run straight after the work before it, in the same process."""


class Incident(NamedTuple):
    """An error, time-out, crash or warning in a call."""

    status: Status
    message: str
    traceback: str = ""
    in_dgp: bool = False
    """Whether it came from drawing the data, so that every series of the data cell has it."""
    from_system: bool = False
    """Whether it is an OSError, which may well pass. The journal does not keep this."""


class Output(NamedTuple):
    """The shape of one output on one replicate, and its labels if it came as a pandas Series."""

    name: str
    shape: tuple[int, ...]
    labels: tuple[Label, ...] | None
    categories: tuple[str, ...] | None = None
    """If it is text, the sorted texts among which its values are positions."""
    shortest: tuple[int, ...] | None = None
    """None unless some values are `LACKING`. It is then the least length that a plain array had
    along each axis before it was padded, and otherwise `shape`."""


class Piece(NamedTuple):
    """Consecutive replicates of one series."""

    series: int
    """Its number in the plan, or its id in the journal if it was read from there."""
    start: int
    status: NDArray[np.int8]
    outputs: tuple[Output, ...]
    """Empty if every replicate failed."""
    values: tuple[NDArray[np.float64], ...]
    """An array for each output, with a row for each replicate."""
    incidents: dict[Incident, list[int]]
    """The replicates that each incident happened on."""
    seconds: float
    """Its own time, with its share of the time of what several series need."""
    tag: str = ""
    """That of the work which it came from."""
    reads: States = frozenset()
    """The inputs that its calls were seen to use."""
    scratch: frozenset[str] = frozenset()
    """Files that were taken for inputs, until the components turned out to keep writing them."""
    products: frozenset[str] = frozenset()
    """Files that the components have written once, and read since."""
    setup_seconds: float = 0.0
    shared_seconds: dict[str, float] | None = None
    """The parts of `seconds` that are `THE_DGP`'s and each step's. Earlier formats lack them."""
    times: NDArray[np.float64] | None = None
    """If it was timed, the seconds of its estimator and that one's steps, on each replicate."""
    table_axes: dict[str, tuple[tuple[int, tuple[str, ...]], ...]] | None = None
    """The labels of each output that came as a table. The journal does not keep them."""

    @property
    def stop(self) -> int:
        return self.start + len(self.status)

    @property
    def completed(self) -> int:
        return int(np.count_nonzero(self.status <= Status.WARNED))


class CallId(NamedTuple):
    """Identifies one call, so that a process can say in which call it crashed."""

    call: int
    """A hash of the function and the arguments that its replicates share."""
    replicate: int


class Task(NamedTuple):
    """Work to do in order, until it is done or the time is up."""

    works: tuple[Work, ...]
    seconds: float
    known_to_crash: dict[CallId, Incident]
    """Calls that are known to hang or crash: they are recorded as failed, and not made."""
    dgps_without_side_effects: frozenset[str] = frozenset()
    """Only the works of these may go through the stages together."""
    memory_limit: int | None = None
    """That of the worker, which is filled in where the task is opened."""

    def by_copy(self) -> Iterator[tuple[str, Task]]:
        """Yield each run of works that are for one copy of the program, with the copy's name."""
        for name, works in itertools.groupby(self.works, key=lambda work: work.copy_name):
            yield name, self._replace(works=tuple(works))


class Death(NamedTuple):
    """Why the process that ran a task ended, and in which call, if in any."""

    call_id: CallId | None
    incident: Incident


class Outcome(NamedTuple):
    """What a task finished."""

    pieces: list[Piece]
    death: Death | None = None


def results_in(works: Iterable[Work]) -> int:
    """Count each series on each replicate."""
    return sum(len(work.series) * (work.stop - work.start) for work in works)


def bytes_in(pieces: Iterable[Piece]) -> int:
    """Return the size of some pieces' results."""
    return sum(
        piece.status.nbytes + sum(array.nbytes for array in piece.values) for piece in pieces
    )


def remainder(works: Iterable[Work], pieces: Iterable[Piece]) -> list[Work]:
    """Return the parts of a task's works that its pieces do not cover."""
    stop_of_piece = {(piece.tag, piece.series, piece.start): piece.stop for piece in pieces}

    def first_missing(work: Work, series: Series) -> int:
        replicate = work.start
        while replicate < work.stop and (work.tag, series.number, replicate) in stop_of_piece:
            replicate = stop_of_piece[work.tag, series.number, replicate]
        return replicate

    left = []
    for work in works:
        by_start: dict[int, list[Series]] = {}
        for series in work.series:
            by_start.setdefault(first_missing(work, series), []).append(series)
        if by_start.keys() == {work.stop}:
            continue
        # Series that are behind catch up first, so that from there on all share their data again.
        behind: tuple[Series, ...] = ()
        for start, stop in itertools.pairwise(sorted(by_start.keys() | {work.stop})):
            behind += tuple(by_start[start])
            left.append(work._replace(series=behind, start=start, stop=stop))
    return left
