"""The record of a study: an SQLite file to which results are added, and never changed."""

from __future__ import annotations

import json
import math
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from simkit._engine.fingerprints.inputs import States
from simkit._engine.garbage import collector_paused
from simkit._engine.plan.work import Piece
from simkit._engine.store import pruning, rows, schema
from simkit._engine.store.lock import locked
from simkit._engine.store.manifest import Manifest
from simkit._engine.store.rows import StoredPiece
from simkit._engine.store.series_table import SeriesTable
from simkit._spec.errors import RunError
from simkit._spec.files import require_own_name
from simkit._spec.lazy import replicates_are_gone
from simkit._spec.platforms import sqlite_uri

FILE_NAME = "journal.sqlite"
_IN_MEMORY = Path(":memory:")
_ROW_BYTES = 2**22  # For a row of the table `blocks`, which is copied as it is written or read.
# A reader makes the writer wait, so one query reads at most about this much.
_ROWS_PER_QUERY = 256
_NUMBERS_PER_QUERY = 2**22
_SECONDS_TO_WAIT_FOR_A_LOCK = 120
# More would not fit in SQLite's cache, which then locks readers out until the commit.
_MOST_PAGES_UNCOMMITTED = 32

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


class NewPiece(NamedTuple):
    """A piece to store."""

    series_id: int
    piece: Piece
    origin: States


@contextmanager
def open_journal(folder: Path, *, create: bool = False) -> Iterator[Journal]:
    """Open a folder's journal. Any fault of the file becomes a `RunError` that names it.

    Only a run, which may `create` a journal, changes one that is in an earlier format. SQLite's
    default rollback journal is used, since write-ahead logging is unsafe on network file systems.
    """
    path = folder / FILE_NAME
    uri = f"{sqlite_uri(path.absolute())}?mode={'rwc' if create else 'rw'}"
    try:
        with ExitStack() as stack:
            connection = sqlite3.connect(uri, uri=True, timeout=_SECONDS_TO_WAIT_FOR_A_LOCK)
            stack.callback(connection.close)
            if schema.is_blank(connection):
                if not create:
                    # A run is about to make the tables, so a reader gets empty ones of its own.
                    connection = stack.enter_context(closing(sqlite3.connect(":memory:")))
                # Until it has results there is nothing to lose, so no commit waits for the disk.
                connection.execute("PRAGMA synchronous = OFF")
                schema.create(connection)
            schema.bring_up_to_date(connection, path, in_the_file=create)
            yield Journal(connection, path)
    except sqlite3.Error as error:
        # An extended code, such as SQLITE_IOERR_WRITE, begins with the primary one.
        code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        raise RunError(f"Cannot use {path}: {error}. {_ADVICE.get(code, _DAMAGED)}") from error


@contextmanager
def journal_for_a_run(folder: Path | None) -> Iterator[Journal]:
    """Lock a folder and open its journal. With no folder, yield an empty one in memory."""
    if folder is not None:
        require_own_name(folder, "study")
        with locked(folder), open_journal(folder, create=True) as journal:
            try:
                yield journal
            finally:
                journal.commit()
        return
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("PRAGMA temp_store = MEMORY")  # A large sort would go through a file.
        schema.create(connection)
        yield Journal(connection, _IN_MEMORY)


class Journal:
    """An open journal. Where two stored pieces hold the same replicate, the later one counts."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self.path = path
        self.series = SeriesTable(connection)
        self._db = connection
        self._origin_ids: dict[States, int] = {}
        self._pages_committed = 0
        self._listed: dict[int, list[StoredPiece]] = {}
        self._listed_at: int | None = None
        """SQLite's count of other connections' commits, or None once this one changes a piece."""

    @property
    def is_on_disk(self) -> bool:
        """Whether it can be opened again."""
        return self.path != _IN_MEMORY

    def _damaged(self, what: str) -> RunError:
        return RunError(f"Cannot use {self.path}: {what} fails its checksum. {_DAMAGED}")

    def add_manifest(self, manifest: Manifest) -> None:
        """Store a manifest, which becomes the latest."""
        text = json.dumps(manifest, default=lambda numpy_number: numpy_number.item())
        with self._db:
            query = "INSERT INTO runs (manifest, checksum) VALUES (?, ?)"
            self._db.execute(query, (text, zlib.crc32(text.encode())))

    def manifest(self) -> Manifest | None:
        """Return the latest run's manifest, or None if there has been no run."""
        query = "SELECT CAST(manifest AS BLOB), checksum FROM runs ORDER BY id DESC LIMIT 1"
        latest = self._db.execute(query).fetchall()
        if not latest:
            return None
        [(text, checksum)] = latest
        if zlib.crc32(text) != checksum:
            raise self._damaged("the latest run's manifest")
        manifest: Manifest = json.loads(text)
        return manifest

    def manifests_written(self) -> int:
        """Return how many have ever been stored. Each run adds at least one."""
        (count,) = self._db.execute("SELECT coalesce(max(id), 0) FROM runs").fetchone()
        return int(count)

    def append(self, new_pieces: Iterable[NewPiece], *, may_wait: bool = False) -> None:
        """Store all of some pieces, or none.

        A commit takes as long as a small run. So a few pieces that `may_wait` are left for the next
        commit, and until then only this connection sees them.
        """
        if not self._db.in_transaction:
            self._db.execute("PRAGMA synchronous = FULL")
            self._pages_committed = self._pages()
        with self._all_or_none():
            self._insert(new_pieces)
            if not may_wait or self._pages() > self._pages_committed + _MOST_PAGES_UNCOMMITTED:
                self.commit()

    def commit(self) -> None:
        """Make lasting whatever `append` has left waiting."""
        self._db.commit()

    def _pages(self) -> int:
        (count,) = self._db.execute("PRAGMA page_count").fetchone()
        return int(count)

    def _insert(self, new_pieces: Iterable[NewPiece]) -> None:
        """Add the rows of some pieces, and their provenance."""
        (last_id,) = self._db.execute("SELECT coalesce(max(id), 0) FROM blocks").fetchone()
        parts = [
            (series_id, part, self._id_of(origin))
            for series_id, piece, origin in new_pieces
            for part in rows.cut_to_size(piece, _ROW_BYTES)
        ]
        numbered = list(enumerate(parts, start=last_id + 1))
        self._db.executemany(
            "INSERT INTO blocks (id, series, start, stop, completed, retryable, seconds, checksum, "
            "outputs, notes, status, data) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((id_, *rows.row_of(series_id, part)) for id_, (series_id, part, _) in numbered),
        )
        self._db.executemany(
            "INSERT OR REPLACE INTO provenance VALUES (?, ?, NULL)",
            ((id_, origin_id) for id_, (_, _, origin_id) in numbered),
        )

    def mark_verified(self, verified: Iterable[tuple[StoredPiece, States]]) -> None:
        """Record that some stored pieces have passed their checks, each in some origin."""
        with self._all_or_none():
            self._db.executemany(
                "UPDATE provenance SET verified = ? WHERE block = ?",
                [(self._id_of(origin), stored.id) for stored, origin in verified],
            )
            self.commit()

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        """Return the context in which stored pieces are added or marked."""
        self._listed_at = None
        try:
            yield
        except BaseException:
            self._origin_ids.clear()  # The rollback removes any origins that were added.
            self._db.rollback()
            raise

    def _id_of(self, origin: States) -> int:
        """Return the id of an origin, adding it if it is new."""
        if origin not in self._origin_ids:
            text = schema.encode_origin(origin)
            self._db.execute("INSERT OR IGNORE INTO origins (inputs) VALUES (?)", (text,))
            query = "SELECT id FROM origins WHERE inputs = ?"
            (self._origin_ids[origin],) = self._db.execute(query, (text,)).fetchone()
        return self._origin_ids[origin]

    def origins(self) -> dict[int, States]:
        """Return every origin that a `StoredPiece` refers to, by id."""
        query = (
            "SELECT id, inputs FROM origins "
            "WHERE id IN (SELECT coalesce(verified, computed) FROM provenance)"
        )
        try:
            return {id_: schema.decode_origin(text) for id_, text in self._db.execute(query)}
        except (ValueError, TypeError):
            raise self._damaged("the origin of a block") from None

    def stored_pieces(self) -> Mapping[int, list[StoredPiece]]:
        """Return the stored pieces of each series, oldest first, by the series' id."""
        (data_version,) = self._db.execute("PRAGMA data_version").fetchone()
        if self._listed_at != data_version:
            self._listed = self._list_pieces()
            self._listed_at = data_version
        return self._listed

    @collector_paused()
    def _list_pieces(self) -> dict[int, list[StoredPiece]]:
        query = (
            "SELECT id, series, start, stop, completed, seconds, coalesce(verified, computed), "
            "verified IS NOT NULL, outputs, checksum "
            "FROM blocks LEFT JOIN provenance ON block = id ORDER BY id"
        )
        by_series: dict[int, list[StoredPiece]] = {}
        for row in self._db.execute(query).fetchall():
            id_, series, start, stop, completed, seconds, origin, confirmed, layout, checksum = row
            try:
                outputs, is_timed = rows.decode_layout(layout)
            except (ValueError, TypeError):
                raise self._damaged(f"block {id_}") from None
            if origin is None:  # Its row of the table `provenance` is lost.
                raise self._damaged(f"block {id_}")
            stored = StoredPiece(
                id_,
                series,
                start,
                stop,
                completed,
                seconds,
                origin,
                confirmed,
                outputs,
                is_timed,
                checksum,
            )
            by_series.setdefault(series, []).append(stored)
        return by_series

    def read(self, stored_pieces: Iterable[StoredPiece]) -> Iterator[Piece]:
        """Yield some stored pieces with their values, in the order given."""
        for group in _one_query_at_a_time(stored_pieces):
            query = (
                "SELECT id, checksum, outputs, notes, status, data FROM blocks "
                f"WHERE id IN ({', '.join('?' * len(group))})"
            )
            fetched = self._db.execute(query, [stored.id for stored in group]).fetchall()
            by_id = {
                id_: (checksum, rows.Contents(outputs, notes, status, data))
                for id_, checksum, outputs, notes, status, data in fetched
            }
            for stored in group:
                checksum, contents = by_id[stored.id]
                if checksum != rows.checksum_of(stored.series, stored.start, stored.stop, contents):
                    raise self._damaged(f"block {stored.id}")
                yield rows.decode(stored, contents)

    def read_parts(
        self,
        stored_pieces: Iterable[StoredPiece],
        span: range,
        names: Collection[str],
        *,
        with_incidents: bool,
    ) -> Iterator[Piece]:
        """Yield what some pieces have within a span, as `rows.decode_part` describes.

        A part cannot be checked, so each piece must have passed `read` before. That may have been
        long ago, through another connection, so each is looked for by its checksum.
        """
        notes_column = "notes" if with_incidents else "''"
        query = f"SELECT {notes_column} FROM blocks WHERE id = ? AND checksum = ?"
        for stored in stored_pieces:
            self._db.execute("BEGIN")  # The row cannot then be pruned between the three reads.
            try:
                found = self._db.execute(query, (stored.id, stored.checksum)).fetchone()
                if found is None:
                    raise replicates_are_gone(self.path)
                with (
                    self._db.blobopen("blocks", "status", stored.id, readonly=True) as status,
                    self._db.blobopen("blocks", "data", stored.id, readonly=True) as data,
                ):
                    part = rows.decode_part(
                        stored, span, names, notes=found[0], status=status, data=data
                    )
            finally:
                self._db.rollback()
            yield part

    def delete(self, series_ids: list[int]) -> None:
        """Remove some series and every manifest but the latest, and give the space back."""
        by_series = self.stored_pieces()
        piece_ids = [stored.id for id_ in series_ids for stored in by_series.get(id_, ())]
        self._listed_at = None
        pruning.delete(self._db, series_ids, piece_ids)

    def free_bytes(self) -> int:
        """Return the room within the file that holds nothing."""
        return pruning.free_bytes(self._db)


def _one_query_at_a_time(stored_pieces: Iterable[StoredPiece]) -> Iterator[list[StoredPiece]]:
    """Split pieces into groups that are quick to read, since a reader makes the writer wait."""
    group: list[StoredPiece] = []
    numbers = 0
    for stored in stored_pieces:
        group.append(stored)
        for output in stored.outputs:
            numbers += (stored.stop - stored.start) * math.prod(output.shape)
        if len(group) == _ROWS_PER_QUERY or numbers >= _NUMBERS_PER_QUERY:
            yield group
            group = []
            numbers = 0
    if group:
        yield group
