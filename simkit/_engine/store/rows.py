"""Turns a piece into a row of the journal's table ``blocks``, and such a row back into a piece."""

from __future__ import annotations

import functools
import json
import math
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from simkit._engine.plan.work import Incident, Output, Piece
from simkit._spec.outputs.volatile import SECONDS
from simkit._spec.record import Status

_NUMBER_TYPE = np.dtype("<f8")
# Format 1 has no flag for an incident in the dgp. The messages of those, and no others, begin so.
_FORMAT_1_DGP_PREFIX = "in dgp"
# Nearly all the rows of a journal have one of a few lists of outputs, and JSON is slow.
_OUTPUT_LISTS_CACHED = 1024
# A row keeps its times as its last output, under a name that no other can have.
_TIMES = Output("_seconds", shape=(), labels=None)


class StoredPiece(NamedTuple):
    """What is known of a piece in the journal without reading its values."""

    id: int
    series: int
    """The id of its series in the journal."""
    start: int
    stop: int
    completed: int
    seconds: float
    origin: int
    """The id of the origin that it was last verified in, or else of the one that computed it."""
    is_confirmed: bool
    """Whether it has passed the checks that new results go through."""
    outputs: tuple[Output, ...]
    is_timed: bool = False
    """Whether it has `Piece.times`."""
    checksum: int = 0
    """That of its row. An id may be used again after pruning, and this tells the two apart."""

    @property
    def replicates(self) -> int:
        """How many it holds, including those that failed."""
        return self.stop - self.start

    @property
    def has_failures(self) -> bool:
        return self.completed < self.stop - self.start


class Contents(NamedTuple):
    """The columns of a row that its checksum covers, together with the row's place."""

    outputs: str
    notes: str
    """The incidents and the shared seconds, as JSON. Earlier formats have "" or the incidents."""
    status: bytes
    data: bytes


def checksum_of(series: int, start: int, stop: int, contents: Contents) -> int:
    """Return a row's CRC-32, so that damage to the file raises an error and gives no wrong results.

    SQLite does not notice changed bytes within a value, as from a failing disk or a bad copy. The
    row's place is covered too, so that sound values cannot pass for those of another series or
    other replicates. It is no protection against deliberate changes.
    """
    text = f"({series}, {start}, {stop}){contents.outputs}{contents.notes}"
    return zlib.crc32(contents.data, zlib.crc32(contents.status, zlib.crc32(text.encode())))


def row_of(series_id: int, piece: Piece) -> tuple[object, ...]:
    """Return the columns of a piece's row, from ``series`` to ``checksum`` and then `Contents`."""
    contents = encode(piece)
    status = contents.status
    completed = status.count(Status.OK) + status.count(Status.WARNED)
    retryable = status.count(Status.TIMEOUT) + status.count(Status.CRASH)
    place = series_id, piece.start, piece.stop
    return *place, completed, retryable, piece.seconds, checksum_of(*place, contents), *contents


def encode(piece: Piece) -> Contents:
    """Return a piece as the journal stores it."""
    if piece.times is not None:
        piece = piece._replace(
            outputs=(*piece.outputs, _TIMES), values=(*piece.values, piece.times)
        )
    incidents = [
        [incident.status, incident.message, incident.traceback, replicates, incident.in_dgp]
        for incident, replicates in piece.incidents.items()
    ]
    return Contents(
        outputs=_encode_outputs(piece.outputs),
        notes=json.dumps({"incidents": incidents, "shared_seconds": piece.shared_seconds}),
        status=piece.status.tobytes(),
        data=b"".join([np.ascontiguousarray(values, _NUMBER_TYPE).data for values in piece.values]),
    )


def _encode_outputs(outputs: tuple[Output, ...]) -> str:
    # The labels 1 and 1.0 are equal, so a cache would write one for the other.
    if any(output.labels for output in outputs):
        return _outputs_as_json.__wrapped__(outputs)
    return _outputs_as_json(outputs)


@functools.lru_cache(maxsize=_OUTPUT_LISTS_CACHED)
def _outputs_as_json(outputs: tuple[Output, ...]) -> str:
    return json.dumps([_listed(output) for output in outputs])


def _listed(output: Output) -> tuple[object, ...]:
    """Return an output as a row lists it: without the fields of format 3, unless it needs them."""
    if output.categories is None and output.shortest is None:
        return output.name, output.shape, output.labels
    return output


def decode(stored: StoredPiece, contents: Contents) -> Piece:
    """Undo `encode`. The piece has the id of its series in place of a number."""
    count = stored.replicates
    values = []
    offset = 0
    for output in stored.outputs:
        array = np.ndarray((count, *output.shape), _NUMBER_TYPE, contents.data, offset)
        values.append(array)
        offset += array.nbytes
    status = np.frombuffer(contents.status, np.int8)
    notes = _decode_notes(contents.notes)
    return Piece(
        stored.series,
        stored.start,
        status,
        stored.outputs,
        tuple(values),
        _decode_incidents(notes["incidents"]),
        stored.seconds,
        shared_seconds=notes["shared_seconds"],
        times=np.ndarray(count, _NUMBER_TYPE, contents.data, offset) if stored.is_timed else None,
    )


def decode_part(
    stored: StoredPiece,
    span: range,
    names: Collection[str],
    *,
    notes: str,
    status: sqlite3.Blob,
    data: sqlite3.Blob,
) -> Piece:
    """Return the replicates of a row that lie in a span, reading only the outputs with `names`.

    The other outputs are NaN, and take no memory. The times are read if `names` has `SECONDS`.
    """
    start, stop = max(span.start, stored.start), min(span.stop, stored.stop)
    skipped, count = start - stored.start, stop - start
    values = []
    offset = 0
    for output in (*stored.outputs, _TIMES) if stored.is_timed else stored.outputs:
        width = _NUMBER_TYPE.itemsize * math.prod(output.shape)
        if (SECONDS if output is _TIMES else output.name) in names:
            data.seek(offset + skipped * width)
            values.append(
                np.ndarray((count, *output.shape), _NUMBER_TYPE, data.read(count * width))
            )
        else:
            values.append(np.broadcast_to(np.nan, (count, *output.shape)))
        offset += stored.replicates * width
    times = values.pop() if stored.is_timed else None
    incidents = {
        incident: [replicate for replicate in replicates if start <= replicate < stop]
        for incident, replicates in _decode_incidents(_decode_notes(notes)["incidents"]).items()
    }
    status.seek(skipped)
    codes = np.frombuffer(status.read(count), np.int8)
    return Piece(
        stored.series, start, codes, stored.outputs, tuple(values), incidents, 0.0, times=times
    )


def _decode_notes(text: str) -> dict[str, Any]:
    notes: dict[str, Any] | list[Any] = json.loads(text or "[]")
    if isinstance(notes, list):  # Formats 1 and 2 have only the incidents.
        return {"incidents": notes, "shared_seconds": None}
    return notes


def _decode_incidents(listed: list[list[Any]]) -> dict[Incident, list[int]]:
    incidents = {}
    for status, message, traceback, replicates, *added_in_format_2 in listed:
        if added_in_format_2:
            (in_dgp,) = added_in_format_2
        else:
            in_dgp = message.startswith(_FORMAT_1_DGP_PREFIX)
        incidents[Incident(Status(status), message, traceback, in_dgp)] = replicates
    return incidents


@functools.lru_cache(maxsize=_OUTPUT_LISTS_CACHED)
def decode_layout(text: str) -> tuple[tuple[Output, ...], bool]:
    """Return the fields `outputs` and `is_timed` of a stored piece."""
    listed = decode_outputs(text)
    return tuple(output for output in listed if output != _TIMES), _TIMES in listed


def decode_outputs(text: str) -> tuple[Output, ...]:
    """Return the outputs that a row lists, with its times among them."""
    outputs = []
    for listed in json.loads(text):
        fields: list[Any] = [tuple(field) if isinstance(field, list) else field for field in listed]
        outputs.append(Output(*fields))
    return tuple(outputs)


def cut_to_size(piece: Piece, target_bytes: int) -> Iterator[Piece]:
    """Yield a piece whole, or in parts of about `target_bytes` if it is over twice that."""
    size = sum(values.nbytes for values in piece.values)
    if size <= 2 * target_bytes:
        yield piece
        return
    step = max(1, target_bytes * len(piece.status) // size)
    for start in range(piece.start, piece.stop, step):
        yield _part_of(piece, range(start, min(start + step, piece.stop)))


def _part_of(piece: Piece, span: range) -> Piece:
    """Return a span of a piece as a piece of its own, with its incidents and share of the time."""
    rows = slice(span.start - piece.start, span.stop - piece.start)
    incidents = {}
    for incident, replicates in piece.incidents.items():
        if within := [replicate for replicate in replicates if replicate in span]:
            incidents[incident] = within
    share, shared = len(span) / len(piece.status), piece.shared_seconds
    return piece._replace(
        start=span.start,
        status=piece.status[rows],
        values=tuple(values[rows] for values in piece.values),
        incidents=incidents,
        seconds=share * piece.seconds,
        shared_seconds=shared and {title: share * seconds for title, seconds in shared.items()},
        times=None if piece.times is None else piece.times[rows],
    )
