"""Which series a journal knows: their ids, keys and versions, and what checks have found."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from simkit._engine.garbage import collector_paused
from simkit._engine.plan.versions import Parts, Version

NO_ID = 0
"""In place of the id of a series that the journal does not have. SQLite's ids start at 1."""


class SeriesRow(NamedTuple):
    """A series in the journal."""

    id: int
    key: str
    digest: str
    """That of its version."""
    is_set_aside: bool
    """Whether it failed a check. Its results are kept, since they may reproduce again later."""


class SharedDrawTest(NamedTuple):
    """A test of whether the blocks of a series share a draw."""

    series_id: int
    per_block: int
    """How many replicates of each block it uses."""


class SeriesTable:
    """The table ``series`` of an open journal, and the tables that say more about its rows."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def rows(self) -> list[SeriesRow]:
        """Return every series, oldest first."""
        query = (
            "SELECT id, key, version, batch IS NOT NULL "
            "FROM series LEFT JOIN retired ON series = id ORDER BY id"
        )
        return [SeriesRow(*row) for row in self._db.execute(query).fetchall()]

    def latest_digests(self) -> dict[str, str]:
        """Return, by key, the version of the newest series that has any stored pieces."""
        query = (
            "SELECT key, version FROM series WHERE id IN (SELECT series FROM blocks) ORDER BY id"
        )
        return dict(self._db.execute(query).fetchall())

    def ids_of(self, wanted: Sequence[tuple[str, Version]]) -> list[int]:
        """Return the id of each key at its version, or `NO_ID` if no such series is in use."""
        return [id_ for id_, _ in self._find(wanted)]

    @collector_paused()
    def _find(self, wanted: Sequence[tuple[str, Version]]) -> list[tuple[int, str]]:
        """Return the id of the series in use for each key and version, and its stored digest."""
        query = "SELECT id, key, version FROM series WHERE id NOT IN (SELECT series FROM retired)"
        rows = self._db.execute(f"{query} ORDER BY id").fetchall()
        in_use = {(key, digest): id_ for id_, key, digest in rows}
        aliases: dict[str, list[str]] = {}
        for located_digest, digest in self._db.execute(
            "SELECT located, digest FROM aliases"
        ).fetchall():
            aliases.setdefault(located_digest, []).append(digest)

        def find(key: str, version: Version) -> tuple[int, str]:
            # The same code may be stored under another digest, from format 1 or another folder.
            for digest in (
                version.digest,
                version.located_digest,
                *aliases.get(version.located_digest, ()),
            ):
                if id_ := in_use.get((key, digest)):
                    return id_, digest
            return NO_ID, version.digest

        return [find(key, version) for key, version in wanted]

    def register(self, wanted: Sequence[tuple[str, Version]]) -> list[int]:
        """Return the id of each key at its version, adding the series that are new."""
        found = self._find(wanted)
        ids = []
        with self._db:
            self._add_versions([version for _, version in wanted])
            for (key, version), (id_, stored_digest) in zip(wanted, found, strict=True):
                if id_ == NO_ID:
                    query = "INSERT INTO series (key, version) VALUES (?, ?)"
                    id_ = self._db.execute(query, (key, version.digest)).lastrowid or NO_ID
                elif stored_digest != version.digest:  # It was found through an alias.
                    query = "UPDATE series SET version = ? WHERE id = ?"
                    self._db.execute(query, (version.digest, id_))
                ids.append(id_)
        return ids

    def _add_versions(self, versions: list[Version]) -> None:
        parts_by_digest = {version.digest: version.parts for version in versions}
        self._db.executemany(
            "INSERT OR IGNORE INTO versions VALUES (?, ?)",
            [(digest, json.dumps(parts)) for digest, parts in parts_by_digest.items()],
        )
        aliases = {(v.located_digest, v.digest) for v in versions if v.located_digest != v.digest}
        self._db.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases)

    def parts_of(self, digest: str) -> Parts:
        """Return the hashes that a stored version is made of."""
        query = "SELECT parts FROM versions WHERE digest = ?"
        (text,) = self._db.execute(query, (digest,)).fetchone()
        parts: Parts = json.loads(text)
        return parts

    def set_aside(self, ids: Iterable[int], *, bringing_back: Iterable[int] = ()) -> None:
        """Stop using some series, and in the same transaction use some others again."""
        with self._db:
            # The column `batch` numbers the occasions on which series were set aside.
            (latest,) = self._db.execute("SELECT coalesce(max(batch), 0) FROM retired").fetchone()
            query = "DELETE FROM retired WHERE series = ?"
            self._db.executemany(query, [(id_,) for id_ in bringing_back])
            query = "INSERT INTO retired VALUES (?, ?)"
            self._db.executemany(query, [(id_, latest + 1) for id_ in ids])

    def shared_draws(self) -> dict[SharedDrawTest, bool]:
        """Return whether each test that has been made found a shared draw."""
        rows = self._db.execute("SELECT series, per_block, found FROM shared_draws").fetchall()
        return {SharedDrawTest(id_, per_block): bool(found) for id_, per_block, found in rows}

    def record_shared_draws(self, answers: Mapping[SharedDrawTest, bool]) -> None:
        """Add to `shared_draws`."""
        with self._db:
            query = "INSERT OR REPLACE INTO shared_draws VALUES (?, ?, ?)"
            self._db.executemany(query, [(*test, found) for test, found in answers.items()])
