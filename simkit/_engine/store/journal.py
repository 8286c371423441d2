"""The record of a study: an SQLite file to which results are added, and never changed."""

from __future__ import annotations

import functools
import json
import math
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simkit._engine.fingerprints.inputs import States
from simkit._engine.plan.versions import Version
from simkit._engine.plan.work import Incident, Output, Piece
from simkit._engine.store import schema
from simkit._spec.errors import RunError
from simkit._spec.record import Status

FILE_NAME = "journal.sqlite"
_ROWS_A_QUERY = 256  # A reader blocks the writer, so it reads a little at a time.
_BLOCK_BYTES = 2**25  # Well below SQLite's limit of 10^9 bytes a row.
_PAGES_A_STEP = 16  # Pruning needs room on the disk for this many pages.

_ADVICE = {
    "SQLITE_FULL": "The disk is full. Free some space and run again: finished work is kept.",
    "SQLITE_IOERR": (
        "The disk failed, is full, is over its quota, or has no file locks. "
        "Finished work is kept: fix that and run again, or choose another --root."
    ),
    "SQLITE_READONLY": "It or its folder is read-only. Choose another --root.",
    "SQLITE_CANTOPEN": "It or its folder is read-only or cannot be read. Choose another --root.",
    "SQLITE_TOOBIG": "One replicate's outputs are over 1 GB. Reduce them with a score.",
    "SQLITE_BUSY": "Another program has it locked.",
}
_DAMAGED = "It is damaged, and is left as it is. Restore a backup, or move it away to start again."


class StoredPiece(NamedTuple):
    """What a block holds, short of its values."""

    id: int
    series: int
    start: int
    stop: int
    completed: int
    seconds: float
    origin: int
    """The id of the origin that it was last verified in, or else of the one that computed it."""
    checked: bool
    outputs: tuple[Output, ...]


class Entry(NamedTuple):
    """A piece to store, under a series' id."""

    series: int
    piece: Piece
    origin: States


@functools.lru_cache(maxsize=1024)
def _outputs(text: str) -> tuple[Output, ...]:
    return tuple(
        Output(name, tuple(shape), None if labels is None else tuple(labels))
        for name, shape, labels in json.loads(text)
    )


def _checksum(place: tuple[int, int, int], *parts: str | bytes) -> int:
    checksum = zlib.crc32(repr(place).encode())
    for part in parts:
        checksum = zlib.crc32(part.encode() if isinstance(part, str) else part, checksum)
    return checksum


def _in_blocks(piece: Piece) -> Iterator[Piece]:
    """Cut a piece that is too large for one row."""
    size = sum(values.nbytes for values in piece.values)
    if size <= 2 * _BLOCK_BYTES:
        yield piece
        return
    count = len(piece.status)
    step = max(1, _BLOCK_BYTES * count // size)
    for first in range(0, count, step):
        rows, span = slice(first, first + step), range(piece.start, piece.stop)[first:][:step]
        incidents = {
            incident: [r for r in at if r in span] for incident, at in piece.incidents.items()
        }
        yield piece._replace(
            start=span.start,
            status=piece.status[rows],
            values=tuple(values[rows] for values in piece.values),
            incidents={incident: at for incident, at in incidents.items() if at},
            seconds=piece.seconds * len(span) / count,
        )


@contextmanager
def open_journal(folder: Path, *, create: bool = False) -> Iterator[Journal]:
    """Open a folder's journal. Any fault of the file becomes a `RunError` that names it.

    Only a run, which may `create` one, changes the format of an earlier one.
    """
    path = folder / FILE_NAME
    uri = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        # The default rollback journal, since WAL is unsafe on network file systems.
        with ExitStack() as stack:
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True, timeout=120)))
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                if not create:  # A run is just making it, and a reader must not get in first.
                    connection = stack.enter_context(closing(sqlite3.connect(":memory:")))
                schema.create(connection)
            yield Journal(connection, path, migrate=create)
    except sqlite3.Error as error:
        name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise RunError(f"Cannot use {path}: {error}. {_ADVICE.get(name, _DAMAGED)}") from error


class Journal:
    """Reads and appends. A later block overrides an earlier one where both hold a replicate."""

    def __init__(self, connection: sqlite3.Connection, path: Path, *, migrate: bool) -> None:
        self._db, self.path = connection, path
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application != schema.APPLICATION_ID:
            raise RunError(
                f"{path} is not a simkit journal. Move it away, or choose another --root."
            )
        if version > schema.FORMAT:
            raise RunError(
                f"{path} has format {version}, written by a newer simkit; this one reads format "
                f"{schema.FORMAT}. Upgrade simkit. The journal is left as it is."
            )
        if version < schema.FORMAT:
            schema.migrate(connection, for_good=migrate)
        self._origin_ids: dict[States, int] = {}

    def _damaged(self, what: str) -> RunError:
        return RunError(f"Cannot use {self.path}: {what} fails its checksum. {_DAMAGED}")

    def series(self) -> list[tuple[int, str, str, int | None]]:
        """Return each series' id, key and version, and the batch that it was retired in."""
        return self._db.execute(
            "SELECT id, key, version, batch FROM series LEFT JOIN retired ON series = id "
            "ORDER BY id"
        ).fetchall()

    def ids_of(self, wanted: Sequence[tuple[str, Version]]) -> list[int]:
        """Return the id of each key at its version, or 0 if there is no such series in use."""
        ids = {(key, version): id_ for id_, key, version, batch in self.series() if not batch}
        aliases: dict[str, list[str]] = {}
        for located, digest in self._db.execute("SELECT located, digest FROM aliases").fetchall():
            aliases.setdefault(located, []).append(digest)
        found = []
        for key, (digest, _, located) in wanted:
            names = (digest, located, *aliases.get(located, ()))
            found.append(next((ids[key, name] for name in names if (key, name) in ids), 0))
        return found

    def register(self, wanted: Sequence[tuple[str, Version]]) -> list[int]:
        """Return the id of each key at its version, adding those that are new."""
        ids, stored = self.ids_of(wanted), {id_: version for id_, _, version, _ in self.series()}
        with self._db:
            versions = {version.digest: version.parts for _, version in wanted}
            self._db.executemany(
                "INSERT OR IGNORE INTO versions VALUES (?, ?)",
                [(digest, json.dumps(parts)) for digest, parts in versions.items()],
            )
            aliases = {(v.located, v.digest) for _, v in wanted if v.located != v.digest}
            self._db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases)
            for place, (key, (digest, _, _)) in enumerate(wanted):
                if not ids[place]:
                    query = "INSERT INTO series (key, version) VALUES (?, ?)"
                    ids[place] = self._db.execute(query, (key, digest)).lastrowid or 0
                elif stored[ids[place]] != digest:
                    query = "UPDATE series SET version = ? WHERE id = ?"
                    self._db.execute(query, (digest, ids[place]))
        return ids

    def parts_of(self, version: str) -> dict[str, dict[str, str]]:
        """Return the hashes that a version is made of."""
        query = "SELECT parts FROM versions WHERE digest = ?"
        parts: dict[str, dict[str, str]] = json.loads(
            self._db.execute(query, (version,)).fetchone()[0]
        )
        return parts

    def retire(self, series: Iterable[int], *, reviving: Iterable[int] = ()) -> None:
        """Stop using some series, as one batch, and use some others again."""
        with self._db:
            (last,) = self._db.execute("SELECT coalesce(max(batch), 0) FROM retired").fetchone()
            self._db.executemany("DELETE FROM retired WHERE series = ?", [(s,) for s in reviving])
            self._db.executemany(
                "INSERT INTO retired VALUES (?, ?)", [(s, last + 1) for s in series]
            )

    def add_manifest(self, manifest: dict[str, Any]) -> None:
        text = json.dumps(manifest, default=lambda number: number.item())
        with self._db:
            query = "INSERT INTO runs (manifest, checksum) VALUES (?, ?)"
            self._db.execute(query, (text, zlib.crc32(text.encode())))

    def run_count(self) -> int:
        """Return a number that each run raises."""
        return int(self._db.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()[0])

    def manifest(self) -> dict[str, Any] | None:
        """Return the latest run's description of itself."""
        query = "SELECT CAST(manifest AS BLOB), checksum FROM runs ORDER BY id DESC LIMIT 1"
        rows = self._db.execute(query).fetchall()
        if rows and zlib.crc32(rows[0][0]) != rows[0][1]:
            raise self._damaged("the latest run's manifest")
        return json.loads(rows[0][0]) if rows else None

    def _origin_id(self, origin: States) -> int:
        if origin not in self._origin_ids:
            text = schema.origin_text(origin)
            self._db.execute("INSERT OR IGNORE INTO origins (inputs) VALUES (?)", (text,))
            query = "SELECT id FROM origins WHERE inputs = ?"
            self._origin_ids[origin] = self._db.execute(query, (text,)).fetchone()[0]
        return self._origin_ids[origin]

    @contextmanager
    def _with_origins(self) -> Iterator[None]:
        """Return a transaction that may add origins, whose ids are void if it is rolled back."""
        try:
            with self._db:
                yield
        except BaseException:
            self._origin_ids.clear()
            raise

    def origins(self) -> dict[int, States]:
        """Return the origins by which blocks are judged, by id."""
        query = (
            "SELECT id, inputs FROM origins "
            "WHERE id IN (SELECT coalesce(verified, computed) FROM provenance)"
        )
        try:
            return {id_: schema.origin_from(text) for id_, text in self._db.execute(query)}
        except (ValueError, TypeError):
            raise self._damaged("the origin of a block") from None

    def append(self, entries: Iterable[Entry]) -> None:
        """Store pieces, all or none."""
        encode = functools.cache(json.dumps)

        def row(series: int, piece: Piece) -> tuple[Any, ...]:
            noted = [[n.status, n.message, n.traceback, at] for n, at in piece.incidents.items()]
            incidents = json.dumps(noted) if noted else ""
            data = b"".join(values.astype("<f8", copy=False).tobytes() for values in piece.values)
            place, outputs = (series, piece.start, piece.stop), encode(piece.outputs)
            status = piece.status.tobytes()
            retryable = status.count(Status.TIMEOUT) + status.count(Status.CRASH)
            checksum = _checksum(place, outputs, incidents, status, data)
            counts = piece.completed, retryable, piece.seconds
            return *place, *counts, outputs, checksum, incidents, status, data

        with self._with_origins():
            for series, piece, origin in entries:
                for part in _in_blocks(piece):
                    query = "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
                    block = self._db.execute(query, row(series, part)).lastrowid
                    query = "INSERT OR REPLACE INTO provenance VALUES (?, ?, NULL)"
                    self._db.execute(query, (block, self._origin_id(origin)))

    def mark_verified(self, blocks: Iterable[tuple[StoredPiece, States]]) -> None:
        """Record that some blocks have passed their checks, and in which origins."""
        with self._with_origins():
            query = "UPDATE provenance SET verified = ? WHERE block = ?"
            self._db.executemany(query, [(self._origin_id(o), block.id) for block, o in blocks])

    def blocks(self) -> dict[int, list[StoredPiece]]:
        """Return each series' blocks, oldest first."""
        found: dict[int, list[StoredPiece]] = {}
        query = (
            "SELECT id, series, start, stop, completed, seconds, coalesce(verified, computed), "
            "verified IS NOT NULL, outputs FROM blocks LEFT JOIN provenance ON block = id "
            "ORDER BY id"
        )
        for *row, outputs in self._db.execute(query).fetchall():
            if row[6] is None:
                raise self._damaged(f"block {row[0]}")
            try:
                found.setdefault(row[1], []).append(StoredPiece(*row, _outputs(outputs)))  # type: ignore[call-arg]
            except (ValueError, TypeError):
                raise self._damaged(f"block {row[0]}") from None
        return found

    def pieces(self, blocks: Sequence[StoredPiece]) -> Iterator[Piece]:
        """Read blocks in the order given. Each piece has its series' id."""
        at = 0
        while at < len(blocks):
            batch: list[StoredPiece] = []
            numbers = 0
            while at < len(blocks) and len(batch) < _ROWS_A_QUERY and numbers < 2**22:
                batch.append(block := blocks[at])
                numbers += (block.stop - block.start) * sum(
                    math.prod(o.shape) for o in block.outputs
                )
                at += 1
            query = (
                "SELECT id, checksum, outputs, notes, status, data FROM blocks "
                f"WHERE id IN ({', '.join('?' * len(batch))})"
            )
            rows = {
                row[0]: row[1:] for row in self._db.execute(query, [b.id for b in batch]).fetchall()
            }
            for block in batch:
                yield self._piece(block, *rows[block.id])

    def _piece(
        self,
        block: StoredPiece,
        checksum: int,
        outputs: str,
        incidents: str,
        status: bytes,
        data: bytes,
    ) -> Piece:
        if checksum != _checksum(
            (block.series, block.start, block.stop), outputs, incidents, status, data
        ):
            raise self._damaged(f"block {block.id}")
        numbers, values, count = np.frombuffer(data, dtype="<f8"), [], block.stop - block.start
        for output in block.outputs:
            size = count * math.prod(output.shape)
            values.append(numbers[:size].reshape(count, *output.shape))
            numbers = numbers[size:]
        noted = {
            Incident(Status(s), text, trace): at
            for s, text, trace, at in json.loads(incidents or "[]")
        }
        codes = np.frombuffer(status, dtype=np.int8)
        return Piece(
            block.series, block.start, codes, block.outputs, tuple(values), noted, block.seconds
        )

    def delete(self, series: Iterable[int]) -> None:
        """Remove some series and every manifest but the latest, and give the space back.

        It goes in small steps, each of which needs little room, since the disk may be nearly full.
        """
        # Wiping the pages that are freed would first copy every one of them to the rollback file.
        self._db.execute("PRAGMA secure_delete = OFF")
        stored = self.blocks()
        series = list(series)
        blocks = [block.id for id_ in series for block in stored.get(id_, ())]
        self._delete_rows(blocks, ("blocks", "id"), ("provenance", "block"))
        self._delete_rows(series, ("series", "id"), ("retired", "series"))
        with self._db:
            self._db.execute(
                "DELETE FROM versions WHERE digest NOT IN (SELECT version FROM series)"
            )
            self._db.execute(
                "DELETE FROM origins WHERE id NOT IN (SELECT computed FROM provenance) "
                "AND id NOT IN (SELECT coalesce(verified, computed) FROM provenance)"
            )
            self._db.execute("DELETE FROM runs WHERE id < (SELECT max(id) FROM runs)")
        self._shrink()

    def _delete_rows(self, ids: list[int], *places: tuple[str, str]) -> None:
        """Delete rows from some tables at once, in steps as large as the disk allows."""
        done, step = 0, len(ids)
        while done < len(ids):
            some = [(id_,) for id_ in ids[done : done + step]]
            try:
                with self._db:
                    for table, column in places:
                        self._db.executemany(f"DELETE FROM {table} WHERE {column} = ?", some)
                done += len(some)
            except sqlite3.OperationalError as error:
                if step == 1 or not _is_out_of_room(error):
                    raise
                step //= 2

    def free_bytes(self) -> int:
        """Return the room within the file that holds nothing."""
        query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
        return int(self._db.execute(query).fetchone()[0])

    def _shrink(self) -> None:
        if not self._db.execute("PRAGMA auto_vacuum").fetchone()[0]:
            # A journal that began in format 1 can shrink only through a copy. If there is no room
            # for one, later results fill the space that has been freed within it.
            try:
                self._db.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM;")
            except sqlite3.OperationalError as error:
                if not _is_out_of_room(error):
                    raise
            return
        pages = _PAGES_A_STEP
        while self.free_bytes():
            self._db.executescript(f"PRAGMA incremental_vacuum({pages});")
            pages += pages // 4  # Each step has made room for a larger one.


def _is_out_of_room(error: sqlite3.Error) -> bool:
    return error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE"))
