"""Clears erased text from SQLite's files, and copies them safely.

`secure_delete` overwrites a deleted row, but rebalancing a page can leave copies of rows in its unused space.
Only rewriting the whole file removes those, so that is done only if a scan finds one.
"""

import html
import json
import math
import os
import sqlite3
import struct
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path

from sqlalchemy import delete, select, tuple_

from models.errors import UnbraidError
from storage.database import Connection, Database, Unavailable, upsert
from storage.tables import maintenance_tasks

_REWRITE, _CHECKPOINT = "scrub", "checkpoint"
_READERS_MILLISECONDS = 2000
_PIECE, _STRIDE, _SHORTEST_END = 16, 4, 5
"""Bytes. A copy may be partly overwritten, so the scan looks for pieces of a text, and for its cut ends."""
_MOST_BYTES = 20_000
"""Past this much erased text, rewriting is quicker than looking for it."""
_PAGES_AT_ONCE = 256
_HEADER_BYTES = {13: 8, 5: 12}
"""By the first byte of a table's leaf or interior page, as sqlite.org/fileformat.html has them."""
_t = maintenance_tasks.c


def request(connection: Connection, erased: Iterable[str | bytes] | None = None) -> None:
    """Note that something was erased. The note outlives a crash, and any process may leave it.

    The erased values stay in this process's memory. Without them, the file is rewritten.
    """
    if connection.dialect.name != "sqlite":
        return
    database: Database = connection.get_execution_options()["database"]
    now = time.monotonic()
    database.erased.extend((now, each) for value in erased or () for each in _spellings(value) if each)
    _note(connection, _REWRITE if erased is None else _own_task(database), now)


def scrub(database: Database) -> bool:
    """Scrub if that was requested, and tell whether it was."""
    with database.read() as connection:
        tasks: dict[str, float] = dict(connection.execute(select(_t.name, _t.time)).all())
    if not tasks:
        return False
    # While a reader keeps the log from being cut, a rewrite would only add a copy of the file to it.
    _checkpoint(database)
    until = tasks.get(own := _own_task(database), -math.inf)
    erased = {each for moment, each in list(database.erased) if moment <= until}
    must_rewrite = bool(tasks.keys() - {own, _CHECKPOINT}) or _is_left(database, erased)
    if must_rewrite:
        with database.sqlite_connection() as raw:
            raw.execute("VACUUM")
    with database.write() as connection:
        connection.execute(delete(maintenance_tasks).where(tuple_(_t.name, _t.time).in_(tasks.items())))
        if must_rewrite:
            _note(connection, _CHECKPOINT, time.monotonic())
    while database.erased and database.erased[0][0] <= until:
        database.erased.popleft()
    if must_rewrite:
        _checkpoint(database)
        with database.write() as connection:
            connection.execute(delete(maintenance_tasks).where(_t.name == _CHECKPOINT))
    return True


def back_up(database: Database, target: Path) -> None:
    """Write a consistent copy, with no erased text in it, while the bot runs."""
    if database.file is None:
        raise UnbraidError("Back up PostgreSQL with its own tool: pg_dump --format=custom.")
    if not database.file.is_file():
        raise UnbraidError(f"There is no database at {database.file} yet. Check storage.url.")
    try:
        target.touch(0o600, exist_ok=False)
    except OSError as error:
        advice = "Name a new file, in a folder that exists."
        raise UnbraidError(f"Cannot create {target}: {error.strerror}. {advice}") from None
    try:
        with (
            database.sqlite_connection() as source,
            closing(sqlite3.connect(target, isolation_level=None)) as copy,
        ):
            source.backup(copy)
            copy.execute("VACUUM")
    except BaseException:
        target.unlink()
        raise


def _own_task(database: Database) -> str:
    return f"{_REWRITE} {database.token} {os.getpid()}"


def _note(connection: Connection, name: str, moment: float) -> None:
    note = upsert(connection, maintenance_tasks).values(name=name, time=moment)
    connection.execute(note.on_conflict_do_update(index_elements=[_t.name], set_={"time": moment}))


def _spellings(value: str | bytes) -> set[bytes]:
    """The inbox and the outbox hold text as JSON, and a post holds it as HTML too."""
    if isinstance(value, bytes):
        return {value}
    as_json = (json.dumps(each)[1:-1] for each in (value, html.escape(value, quote=False)))
    return {each.encode(errors="replace") for each in (value, *as_json)}


def _checkpoint(database: Database) -> None:
    """The write-ahead log keeps old pages until it is cut."""
    with database.sqlite_connection() as raw:
        # Writers wait for the second kind, so it is tried only once the first has copied every page.
        deadline = time.monotonic() + _READERS_MILLISECONDS / 1000
        while time.monotonic() < deadline:
            busy, logged, copied = raw.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if not busy and logged == copied and _truncate(raw):
                return
            time.sleep(0.02)
    raise Unavailable(f"Cannot scrub {database.label} while another program keeps reading it.")


def _truncate(raw: sqlite3.Connection) -> bool:
    [timeout] = raw.execute("PRAGMA busy_timeout").fetchone()
    raw.execute(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS // 10}")
    try:
        return not raw.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        raw.execute(f"PRAGMA busy_timeout = {timeout}")


def _is_left(database: Database, erased: Collection[bytes]) -> bool:
    """Whether any of these values may lie in the unused space of a page."""
    if not erased or sum(map(len, erased)) > _MOST_BYTES:
        return bool(erased)
    unused, cuts = list(_unused_space(database.descriptor())), range(_SHORTEST_END, _PIECE + _STRIDE)
    starts = tuple(each[:length] for each in erased for length in cuts)
    ends = tuple(each[-length:] for each in erased for length in cuts)
    if any(each.endswith(starts) or each.startswith(ends) for each in unused):
        return True
    everything = b"\0".join(unused)
    pieces = {
        each[at : at + _PIECE] for each in erased for at in range(0, max(len(each) - _PIECE, 0) + 1, _STRIDE)
    }
    return any(piece in everything for piece in pieces if piece.strip(b"\0"))


def _unused_space(file: int) -> Iterator[bytes]:
    """What lies between the cell pointers and the cells of each page of a table, unless it is all zeros."""
    # A page size of 65,536 is written as 1, and cells that start there as 0.
    size, offset = int.from_bytes(os.pread(file, 2, 16)), 0
    size = 65_536 if size == 1 else size
    while pages := os.pread(file, _PAGES_AT_ONCE * size, offset):
        offset += len(pages)
        for page in range(0, len(pages), size):
            if header := _HEADER_BYTES.get(pages[page]):
                cells, first_cell = struct.unpack_from(">HH", pages, page + 3)
                if left := pages[page + header + 2 * cells : page + (first_cell or 65_536)].strip(b"\0"):
                    yield left
