"""Deletes series from a journal, and gives their space back.

People prune when the disk is nearly full, so it goes in steps that each need little room.
"""

from __future__ import annotations

import sqlite3

_FIRST_VACUUM_PAGES = 16  # Shrinking the file needs room on the disk for this many pages.
# A stored piece has a row in each of these tables: its values in `blocks`, and its origin in
# `provenance`. Each table's name is given with the name of its column that holds the piece's id.
_PIECE_ID_COLUMN_BY_TABLE = {"blocks": "id", "provenance": "block"}
# Likewise, the tables with rows about a series, each with its column that holds the series' id.
_SERIES_ID_COLUMN_BY_TABLE = {"series": "id", "retired": "series", "shared_draws": "series"}


def delete(connection: sqlite3.Connection, series_ids: list[int], piece_ids: list[int]) -> None:
    """Remove some series and their stored pieces, and shrink the file.

    It also removes the versions and origins that nothing refers to afterwards, and every manifest
    but the latest. `piece_ids` must be exactly the pieces of those series, which is not checked:
    one that is left out would stay in the file for good, and any other would be lost.

    It takes several transactions, and may be interrupted between any two. Each row goes before the
    rows that it refers to, and older manifests are never read. So at worst a series is left with
    some replicates missing, as after an interrupted run, and pruning again finishes the job.
    """
    # Some builds of SQLite overwrite deleted data with zeros. Before it overwrites anything, SQLite
    # saves it to a second file so that the transaction can be undone. That would take as much free
    # disk as is being deleted, so the overwriting is turned off.
    connection.execute("PRAGMA secure_delete = OFF")
    _delete_rows(connection, piece_ids, _PIECE_ID_COLUMN_BY_TABLE)
    _delete_rows(connection, series_ids, _SERIES_ID_COLUMN_BY_TABLE)
    with connection:
        connection.execute("DELETE FROM versions WHERE digest NOT IN (SELECT version FROM series)")
        connection.execute(
            "DELETE FROM origins WHERE id NOT IN (SELECT computed FROM provenance) "
            "AND id NOT IN (SELECT coalesce(verified, computed) FROM provenance)"
        )
        connection.execute("DELETE FROM runs WHERE id < (SELECT max(id) FROM runs)")
    _shrink(connection)


def free_bytes(connection: sqlite3.Connection) -> int:
    """Return the room within the file that holds nothing."""
    query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
    (size,) = connection.execute(query).fetchone()
    return int(size)


def _delete_rows(
    connection: sqlite3.Connection, ids: list[int], id_column_by_table: dict[str, str]
) -> None:
    """Delete rows from several tables together, in transactions as large as the disk allows."""
    deleted = 0
    step = len(ids)
    while deleted < len(ids):
        parameters = [(id_,) for id_ in ids[deleted : deleted + step]]
        try:
            with connection:
                for table, column in id_column_by_table.items():
                    connection.executemany(f"DELETE FROM {table} WHERE {column} = ?", parameters)
            deleted += len(parameters)
        except sqlite3.OperationalError as error:
            if step == 1 or not _is_out_of_room(error):
                raise
            step //= 2


def _shrink(connection: sqlite3.Connection) -> None:
    """Give the disk back the space of deleted rows, which SQLite would keep within the file.

    SQLite calls that vacuuming. An incremental vacuum shortens the file by some pages in place. A
    full one writes a copy of the file, and is the only way to turn the incremental kind on.
    """
    (shrinks_in_place,) = connection.execute("PRAGMA auto_vacuum").fetchone()
    if shrinks_in_place:
        pages = _FIRST_VACUUM_PAGES
        while free_bytes(connection):
            connection.executescript(f"PRAGMA incremental_vacuum({pages});")
            pages += pages // 4  # Each step has made room for a larger one.
        return
    # A journal that began in format 1 can shrink only through a copy. If there is no room for one,
    # later results fill the space that has been freed within it.
    try:
        connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM;")
    except sqlite3.OperationalError as error:
        if not _is_out_of_room(error):
            raise


def _is_out_of_room(error: sqlite3.Error) -> bool:
    return error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR_WRITE"))
