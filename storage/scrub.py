"""Clears erased text from SQLite's files, and copies them safely."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import delete, select

from models.errors import UnbraidError
from storage.database import Connection, Database, Unavailable, upsert
from storage.tables import maintenance_tasks

_TASK = "scrub"
_READERS_MILLISECONDS = 2000
_THIS = maintenance_tasks.c.name == _TASK


def request(connection: Connection) -> None:
    """Note that text was erased. The note outlives a crash, and any process may leave it."""
    if connection.dialect.name == "sqlite":
        now = {"time": time.time()}
        note = upsert(connection, maintenance_tasks).values(name=_TASK, **now)
        connection.execute(note.on_conflict_do_update(index_elements=[maintenance_tasks.c.name], set_=now))


def scrub(database: Database) -> bool:
    """Scrub if that was requested, and tell whether it was."""
    with database.read() as connection:
        requested = connection.scalar(select(maintenance_tasks.c.time).where(_THIS))
    if requested is None:
        return False
    with database.sqlite_connection() as connection:
        try:
            _rewrite(connection)
        finally:
            # The write-ahead log keeps old pages until it is cut. Writers wait while this does.
            timeout = connection.execute("PRAGMA busy_timeout").fetchone()[0]
            connection.execute(f"PRAGMA busy_timeout = {_READERS_MILLISECONDS}")
            busy = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            connection.execute(f"PRAGMA busy_timeout = {timeout}")
    if busy:
        raise Unavailable(f"Cannot scrub {database.label} while another program keeps reading it.")
    with database.write() as connection:
        connection.execute(delete(maintenance_tasks).where(_THIS, maintenance_tasks.c.time == requested))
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
            _rewrite(copy)
    except BaseException:
        target.unlink()
        raise


def _rewrite(connection: sqlite3.Connection) -> None:
    # secure_delete is not enough: rebalancing a page leaves copies of its rows in its unused space.
    connection.execute("VACUUM")
