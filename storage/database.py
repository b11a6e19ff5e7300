"""Opens SQLite or PostgreSQL, migrates it, and hands out transactions."""

import hashlib
import os
import secrets
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, ColumnElement, Engine, Executable, Insert, Select, Table, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.schema import CreateTable
from sqlalchemy.sql.dml import ReturningDelete

import migrations
from models.errors import TransientError, UnbraidError
from storage import file_locks
from storage.tables import metadata

Connection = sqlalchemy.Connection
"""Named here, since only storage imports SQLAlchemy."""
Upsert = sqlite.Insert | postgresql.Insert
AMONG: ColumnElement[Any] = sqlalchemy.bindparam("among", expanding=True)
"""The list in a prebuilt statement that `in_chunks` runs."""

_Query = Select[*tuple[Any, ...]] | ReturningDelete[*tuple[Any, ...]]
T = TypeVar("T")

_BUSY_SECONDS = 30
_OLDEST_SQLITE = (3, 35)
"""The first release with RETURNING."""
_URL_HELP = "Write sqlite:///relative.db, sqlite:////absolute/path.db or postgresql://user@host/database."


class Unavailable(TransientError):
    """The database is down, locked or full. The transaction was rolled back, and may be tried again."""


class AccountBusy(Unavailable):
    """Another process runs this account on the same PostgreSQL database."""


class Database:
    """Safe to share between threads."""

    def __init__(self, url: str, folder: Path = Path()) -> None:
        """`folder` is where a relative SQLite path starts."""
        file_locks.require()
        self._url = _parse(url, folder)
        self.file = Path(self._url.database or "") if self._url.get_backend_name() == "sqlite" else None
        self.label = str(self.file or self._url.set(query={}).render_as_string(hide_password=True))
        if self.file and sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            found, needed = (
                ".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, _OLDEST_SQLITE)
            )
            advice = "Use a Python with a newer SQLite, or use PostgreSQL."
            raise UnbraidError(
                f"This Python has SQLite {found}, and Unbraid needs {needed} or later. {advice}"
            )
        self._reader = self._engine("BEGIN")
        self._writer = self._engine("BEGIN IMMEDIATE")
        self._claim: int | None = None
        self._descriptor: int | None = None
        self.token = secrets.token_hex(8)
        self.erased: deque[tuple[float, bytes]] = deque()
        """What `storage.scrub` has yet to look for in SQLite's file, with the time of its erasure."""

    def read(self) -> AbstractContextManager[Connection]:
        return self._transaction(self._reader)

    def write(self, *, replayable: bool = False) -> AbstractContextManager[Connection]:
        """Commits at the end of the block. Call `storage.rooms.lock` before changing a room.

        For work that would be done again if a power cut undid it, SQLite does not wait for the disk.
        """
        return self._transaction(self._writer, replayable)

    def migrate(self) -> None:
        """Create the schema or bring it up to date; refuse one from a newer release."""
        if self.file:
            self._create_privately(self.file)
        config = Config()
        config.set_main_option("script_location", migrations.__path__[0].replace("%", "%%"))
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        try:
            with self.read() as connection:
                current = MigrationContext.configure(connection).get_current_revision()
            if current is not None and current not in known:
                raise UnbraidError(
                    f"{self.label} was written by a newer Unbraid (schema {current}). Upgrade this one."
                )
            if current != known[0]:
                with self.write() as connection:
                    if not self.file:
                        connection.execute(select(func.pg_advisory_xact_lock(lock_key("migrations"))))
                    config.attributes["connection"] = connection
                    if MigrationContext.configure(connection).get_current_revision():
                        command.upgrade(config, "head")
                    else:
                        # The first migration needs SQLite's FTS5, which nothing else does.
                        _create_schema(connection)
                        command.stamp(config, "head")
        except DBAPIError as error:
            raise UnbraidError(f"Cannot set up {self.label}: {_cause(error)}. Check storage.url.") from None
        if self.file:
            self._close_to_others(self.file)

    def claim(self, account: str) -> None:
        """Make this process the account's only bot.

        On PostgreSQL all writes then share the one connection that holds the lock, so a process that
        loses the lock cannot write: it gets `AccountBusy` for as long as another holds it.
        """
        if self.file:
            self._claim = os.open(f"{self.file.resolve()}.lock", os.O_CREAT | os.O_RDWR, 0o600)
            if not file_locks.try_lock(self._claim):
                raise UnbraidError(
                    f"Another Unbraid bot is using {self.label}. Stop it, or use PostgreSQL to run several."
                )
            return
        self.refuse_transaction_pooling()
        self._writer.dispose()
        self._writer = self._engine("", pool_size=1, max_overflow=0)

        @event.listens_for(self._writer, "connect")
        def take_lock(connection: Any, _record: object) -> None:
            # The server frees the lock of a machine that vanished once these probes go unanswered.
            for setting, value in (("idle", 15), ("interval", 5), ("count", 3)):
                connection.execute(f"SET tcp_keepalives_{setting} = {value}")
            taken = connection.execute("SELECT pg_try_advisory_lock(%s)", [lock_key(account)]).fetchone()[0]
            connection.commit()
            if not taken:
                connection.close()
                raise AccountBusy(f"Another process is running {account}; this one stands by.")

    def refuse_transaction_pooling(self) -> None:
        """The bot's lock belongs to a server process, which such a pooler lends to one client after another.

        Two connections take turns. Each must keep one server process, and not the other's.
        """
        if self.file:
            return
        process = select(func.pg_backend_pid())
        with self._outages(), self._reader.connect() as first, self._reader.connect() as second:
            seen: dict[Connection, set[int | None]] = {first: set(), second: set()}
            for connection in (first, first, second, second, first, second):
                with connection.begin():
                    seen[connection].add(connection.scalar(process))
        if len(seen[first]) > 1 or len(seen[second]) > 1 or seen[first] == seen[second]:
            raise UnbraidError(
                f"{self.label} is reached through a pooler in transaction mode, where two bots could both"
                " hold the account's lock. Connect to PostgreSQL directly, or set the pooler to session mode."
            )

    @contextmanager
    def sqlite_connection(self) -> Iterator[sqlite3.Connection]:
        """A connection outside any transaction, for checkpoints and backups."""
        pooled = self._writer.raw_connection()
        try:
            assert isinstance(pooled.driver_connection, sqlite3.Connection)
            yield pooled.driver_connection
        except sqlite3.OperationalError as error:
            raise Unavailable(f"Cannot use the database {self.label}: {error}.") from None
        finally:
            pooled.close()

    def descriptor(self) -> int:
        """For reading SQLite's file. It stays open, since closing it would free this process's locks."""
        assert self.file
        if self._descriptor is None:
            self._descriptor = os.open(self.file, os.O_RDONLY)
        return self._descriptor

    def close(self) -> None:
        self._reader.dispose()
        self._writer.dispose()
        for descriptor in filter(None, (self._claim, self._descriptor)):
            os.close(descriptor)
        self._claim = self._descriptor = None

    @contextmanager
    def _transaction(self, engine: Engine, replayable: bool = False) -> Iterator[Connection]:
        with (
            self._outages(),
            engine.connect() as connection,
            connection.execution_options(replayable=replayable, database=self).begin(),
        ):
            yield connection

    @contextmanager
    def _outages(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, PoolTimeout) as error:
            if is_outage(error):
                raise Unavailable(f"Cannot use the database {self.label}: {_cause(error)}.") from None
            raise

    def _engine(self, begin: str, **options: Any) -> Engine:
        # Parameters are people's words, and must not reach a log by way of an exception.
        options["hide_parameters"] = True
        if not self.file:
            try:
                # No prepared statements: their one plan would serve a rare word and a common one alike.
                settings = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "prepare_threshold": None}
                engine = sqlalchemy.create_engine(
                    self._url, pool_pre_ping=True, connect_args=settings, **options
                )
            except ImportError:
                raise UnbraidError("PostgreSQL needs an extra: install unbraid[postgres].") from None
            # Ahead of SQLAlchemy's own first query, which fails on an SQL_ASCII database.
            event.listen(engine, "connect", self._require_utf8, insert=True)
            event.listen(engine, "connect", _plan_for_short_queries)
            return engine
        engine = sqlalchemy.create_engine(self._url, connect_args={"timeout": _BUSY_SECONDS}, **options)

        @event.listens_for(engine, "connect")
        def configure(connection: sqlite3.Connection, _record: object) -> None:
            connection.isolation_level = None
            for pragma in ("journal_mode=WAL", "foreign_keys=ON", "secure_delete=ON"):
                connection.execute(f"PRAGMA {pragma}")

        @event.listens_for(engine, "begin")
        def start(connection: Connection) -> None:
            level = "NORMAL" if connection.get_execution_options().get("replayable") else "FULL"
            connection.exec_driver_sql(f"PRAGMA synchronous={level}")
            connection.exec_driver_sql(begin)

        return engine

    def _require_utf8(self, connection: Any, _record: object) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise UnbraidError(
                f"{self.label} has the encoding {encoding}, which cannot hold all chat text."
                " Use a database made with: createdb --encoding=UTF8 --template=template0 --locale=C.UTF-8"
            )

    def _create_privately(self, file: Path) -> None:
        """SQLite gives its journal files the permissions of this one."""
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not file.exists():
                file.touch(0o600)
        except OSError as error:
            blocked = isinstance(error, FileExistsError | NotADirectoryError)
            cause = "a file stands where its folder should be" if blocked else error.strerror
            raise UnbraidError(f"Cannot create {file}: {cause}. Check storage.url.") from None

    def _close_to_others(self, file: Path) -> None:
        """A restored copy is often readable by everyone. One that is shared with a group is left so."""
        for each in (file, Path(f"{file}-wal"), Path(f"{file}-shm")):
            with suppress(OSError):
                if each.stat().st_mode & 0o007:
                    each.chmod(0o600)


def is_outage(error: BaseException) -> bool:
    """Whether the database failed, and not the statement or the data that it was given."""
    if isinstance(error, DBAPIError):
        if isinstance(error.orig, sqlite3.Error):
            code = getattr(error.orig, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
            return code not in (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG)
        state = getattr(error.orig, "sqlstate", None) or ""
        # Class 54 is a value past one of PostgreSQL's limits; 25006 is a server that became read-only.
        lost = isinstance(error, OperationalError | InterfaceError) and not state.startswith("54")
        return lost or error.connection_invalidated or state == "25006"
    return isinstance(error, PoolTimeout | Unavailable)


def expect_bulk(connection: Connection) -> None:
    """Random ids touch pages all over their index. Have SQLite cache more, and copy them less often.

    Only where no bot runs, since a bot's commit could be the one that has to copy the longer log.
    """
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA cache_size = -20000")
        connection.exec_driver_sql("PRAGMA wal_autocheckpoint = 20000")


def upsert(connection: Connection, table: Table) -> Upsert:
    """An insert with `on_conflict_do_update`, which both databases spell alike."""
    return _insert(connection.dialect.name, table)


def insert_new(connection: Connection, table: Table) -> Insert:
    """An insert that skips rows which are there already."""
    return _skipping(upsert(connection, table))


def set_listed(connection: Connection, table: Table, is_listed: bool, **row: object) -> bool:
    """Add a row or remove it. False if it was so already."""
    statement = insert_new(connection, table).values(row) if is_listed else table.delete().filter_by(**row)
    return connection.execute(statement).rowcount == 1


def first_as(kind: Callable[..., T], connection: Connection, query: Executable, **given: object) -> T | None:
    row = connection.execute(query, given).first()
    return kind(*row) if row else None


def in_chunks(connection: Connection, query: Executable, among: Iterable[Any], **given: object) -> list[Any]:
    """Like `rows_among`, for a statement that is built once because it lies on the path of a live message."""
    return [
        row for some in chunks(list(among)) for row in connection.execute(query, {"among": some, **given})
    ]


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Both databases limit the parameters of one statement."""
    return (items[start : start + size] for start in range(0, len(items), size))


def rows_among(
    connection: Connection, query: _Query, key: ColumnElement[Any], values: Iterable[object]
) -> list[Any]:
    """The rows of a query whose key is one of any number of values."""
    return [row for some in chunks(list(values)) for row in connection.execute(query.where(key.in_(some)))]


def values_among(
    connection: Connection, query: _Query, key: ColumnElement[Any], values: Iterable[object]
) -> set[Any]:
    return {row[0] for row in rows_among(connection, query, key, values)}


def _create_schema(connection: Connection) -> None:
    """Of two indexes that look equally good, SQLite takes the newer. So the partial ones are made last.

    `metadata.create_all` would make them in another order each time.
    """
    for table in metadata.sorted_tables:
        connection.execute(CreateTable(table))
        for index in sorted(table.indexes, key=lambda i: (i.kwargs["sqlite_where"] is not None, i.name)):
            index.create(connection)


@cache
def _insert(dialect: str, table: Table) -> Upsert:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


def _plan_for_short_queries(connection: Any, _record: object) -> None:
    """PostgreSQL's defaults suit long reports on spinning disks: they scan tables and start workers."""
    connection.execute("SET jit = off; SET max_parallel_workers_per_gather = 0; SET random_page_cost = 1.1")
    connection.commit()


@cache
def _skipping(statement: Upsert) -> Insert:
    return statement.on_conflict_do_nothing().execution_options(preserve_rowcount=True)


def _parse(text: str, folder: Path) -> URL:
    try:
        url = sqlalchemy.make_url(text)
    except (ArgumentError, ValueError):
        raise UnbraidError(f"storage.url is not a database URL. {_URL_HELP}") from None
    backend = url.drivername.partition("+")[0].lower()
    if backend in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if backend != "sqlite" or url.host or url.database in (None, "", ":memory:"):
        raise UnbraidError(f"storage.url must name a SQLite file or a PostgreSQL database. {_URL_HELP}")
    return URL.create("sqlite", database=str(folder.absolute() / Path(url.database or "").expanduser()))


def lock_key(name: str) -> int:
    return int.from_bytes(hashlib.sha256(f"unbraid {name}".encode()).digest()[:8], signed=True)


def _cause(error: Exception) -> str:
    """Only the first line: PostgreSQL's details quote the row."""
    return str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
