"""The tables of a journal, and the migration of those in an earlier format."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable

from simkit._engine.fingerprints.inputs import UNTRACKED, Input, Kind, States

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"simk")

_FORMAT_1 = """
CREATE TABLE versions (digest TEXT PRIMARY KEY, parts TEXT NOT NULL);
CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, version TEXT NOT NULL
);
CREATE TABLE retired (series INTEGER PRIMARY KEY, batch INTEGER NOT NULL);
CREATE TABLE runs (id INTEGER PRIMARY KEY, manifest TEXT NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, series INTEGER NOT NULL, start INTEGER NOT NULL, stop INTEGER NOT NULL,
    completed INTEGER NOT NULL, retryable INTEGER NOT NULL, seconds REAL NOT NULL,
    outputs TEXT NOT NULL, checksum INTEGER NOT NULL,
    notes TEXT NOT NULL, status BLOB NOT NULL, data BLOB NOT NULL
);
"""
# The provenance is apart from the blocks, because changing a row writes all its data again.
_ADDED_IN_FORMAT_2 = (
    "origins (id INTEGER PRIMARY KEY, inputs TEXT NOT NULL UNIQUE)",
    "provenance (block INTEGER PRIMARY KEY, computed INTEGER NOT NULL, verified INTEGER)",
    "aliases (located TEXT NOT NULL, digest TEXT NOT NULL, PRIMARY KEY (located, digest))",
)


def create(connection: sqlite3.Connection) -> None:
    """Make the tables of an empty journal."""
    added = "".join(f"CREATE TABLE {table};" for table in _ADDED_IN_FORMAT_2)
    # With incremental vacuuming, pruning gives space back without a second copy of the file.
    connection.executescript(
        "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; BEGIN;"
        f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
        f"{_FORMAT_1} {added} COMMIT;"
    )


def origin_text(origin: Iterable[tuple[Input, str]]) -> str:
    """Return an origin as the journal stores it."""
    return json.dumps(sorted([*input_, state] for input_, state in origin))


def origin_from(text: str) -> States:
    """Undo `origin_text`."""
    return frozenset((Input(Kind(kind), name), state) for kind, name, state in json.loads(text))


def migrate(connection: sqlite3.Connection, *, for_good: bool) -> None:
    """Bring format 1 up to date: in the file, or for this connection alone.

    Format 1 has library versions for each run and not for each block. So its blocks get the
    versions on which all the runs agree.
    """
    versions: dict[str, set[str]] = {}
    query = "SELECT json_extract(manifest, '$.about.versions') FROM runs WHERE json_valid(manifest)"
    for (text,) in connection.execute(query).fetchall():
        for library, version in json.loads(text or "{}").items():
            versions.setdefault(library, set()).add(version)
    origin = [(Input(Kind.VERSION, name), " or ".join(sorted(v))) for name, v in versions.items()]
    if not for_good:
        connection.execute("PRAGMA temp_store = MEMORY")
    with connection:
        connection.execute("BEGIN")
        for table in _ADDED_IN_FORMAT_2:
            connection.execute(f"CREATE {'' if for_good else 'TEMP'} TABLE {table}")
        connection.execute("INSERT INTO origins VALUES (1, ?)", [origin_text([*origin, UNTRACKED])])
        connection.execute("INSERT INTO provenance SELECT id, 1, 1 FROM blocks")
        if for_good:
            connection.execute(f"PRAGMA user_version = {FORMAT}")
