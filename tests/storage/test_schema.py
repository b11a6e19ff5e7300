import sqlite3
import stat
import sys
from contextlib import ExitStack, closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from models.errors import UnbraidError
from storage import accounts, rooms
from storage.database import AccountBusy, Database
from storage.search import IS_UNINDEXED
from storage.tables import metadata, threads
from storage.threads import IS_STALE
from tests.storage.test_upgrade import old_database


def test_the_migrations_build_exactly_the_tables(database_url):
    old_database(database_url, "0001", lambda table: [])
    with closing(Database(database_url)) as database:
        database.migrate()
        with database.read() as connection:
            context = MigrationContext.configure(connection, opts={"compare_type": True})
            assert compare_metadata(context, metadata) == []


def test_a_new_database_needs_no_fts5(tmp_path, monkeypatch):
    def connect(*arguments, connect=sqlite3.dbapi2.connect, **options):
        connection = connect(*arguments, **options)
        connection.set_authorizer(lambda action, *_: int(action == sqlite3.SQLITE_CREATE_VTABLE))
        return connection

    monkeypatch.setattr(sqlite3.dbapi2, "connect", connect)
    with pytest.raises(UnbraidError, match="not authorized"):
        old_database(f"sqlite:///{tmp_path}/old.db", "0001", lambda table: [])
    with closing(Database("sqlite:///new.db", tmp_path)) as database:
        database.migrate()
        with database.write() as connection:
            assert rooms.create(connection, "dev").id == 1


@pytest.mark.parametrize("upgraded", [False, True])
@pytest.mark.parametrize(
    ("waits", "index"), [(IS_STALE, "threads_stale"), (IS_UNINDEXED, "threads_unindexed")]
)
def test_sqlite_finds_the_waiting_threads_without_reading_the_others(tmp_path, upgraded, waits, index):
    url = f"sqlite:///{tmp_path}/unbraid.db"
    if upgraded:
        old_database(url, "0001", lambda table: [])
    with closing(Database(url)) as database:
        database.migrate()
        with database.read() as connection:
            query = select(threads).where(threads.c.room_id == 1, waits).order_by(threads.c.last_position)
            plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query.compile(connection)}", (1,))
            assert f"INDEX {index} " in plan.one().detail


def test_migrating_again_keeps_the_data(database):
    with database.write() as connection:
        rooms.create(connection, "dev")
    database.migrate()
    with database.read() as connection:
        assert [room.name for room in rooms.every(connection)] == ["dev"]


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(UnbraidError, match="newer Unbraid"):
        database.migrate()


def test_a_failed_transaction_leaves_nothing(database):
    with pytest.raises(KeyError), database.write() as connection:
        rooms.create(connection, "dev")
        raise KeyError
    with database.read() as connection:
        assert rooms.every(connection) == []


@pytest.mark.parametrize("restored", [False, True])
def test_sqlite_files_are_private_to_their_owner(tmp_path, restored):
    if restored:
        (tmp_path / "state").mkdir(0o700)
        (tmp_path / "state/unbraid.db").touch(0o644)
    database = Database("sqlite:///state/unbraid.db", tmp_path)
    database.migrate()
    database.claim("@bot:x")
    files = [tmp_path / "state", *(tmp_path / "state").iterdir()]
    assert len(files) >= 4
    assert [file.name for file in files if stat.S_IMODE(file.stat().st_mode) & 0o077] == []
    database.close()


def test_a_second_bot_on_sqlite_is_refused(tmp_path):
    first, second = (Database("sqlite:///unbraid.db", tmp_path) for _ in range(2))
    first.claim("@one:x")
    with pytest.raises(UnbraidError, match="Another Unbraid bot"):
        second.claim("@two:x")
    first.close()
    second.close()
    second.claim("@two:x")
    second.close()


def test_on_postgresql_one_process_writes_for_each_account(postgres):
    url = postgres.new_database()
    first, standby, other = Database(url), Database(url), Database(url)
    first.migrate()
    for database, account in ((first, "@one:x"), (standby, "@one:x"), (other, "@two:x")):
        database.claim(account)
    with first.write() as connection:
        accounts.register(connection, "@one:x", 0)
    with pytest.raises(AccountBusy), standby.write():
        pass
    with other.write() as connection:
        assert accounts.every(connection) == {"@one:x"}
    for database in (first, standby, other):
        database.close()


def test_an_old_sqlite_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(UnbraidError, match=r"has SQLite 3\.34\.1, and Unbraid needs 3\.35"):
        Database("sqlite:///unbraid.db", tmp_path).migrate()
    assert list(tmp_path.iterdir()) == []


def test_a_system_without_file_locks_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fcntl", None)
    with pytest.raises(UnbraidError, match="no fcntl"):
        Database("sqlite:///unbraid.db", tmp_path)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_postgresql_database_must_be_utf8(postgres, encoding):
    with (
        closing(Database(postgres.new_database_with(encoding))) as database,
        pytest.raises(UnbraidError, match=f"has the encoding {encoding}"),
    ):
        database.migrate()


@pytest.mark.parametrize("round_robin", [0, 1])
@pytest.mark.parametrize("idle_servers", [1, 2, 3])
def test_a_pooler_in_transaction_mode_is_refused(postgres, round_robin, idle_servers):
    with (
        postgres.pooler(f"pool_mode = transaction\nserver_round_robin = {round_robin}") as url,
        closing(Database(url)) as database,
    ):
        with ExitStack() as others:
            for _ in range(idle_servers):
                others.enter_context(database.read()).execute(text("SELECT 1"))
        with pytest.raises(UnbraidError, match="pooler in transaction mode"):
            database.claim("@one:x")


def test_a_pooler_in_session_mode_keeps_the_lock(postgres):
    with (
        postgres.pooler("pool_mode = session") as url,
        closing(Database(url)) as first,
        closing(Database(url)) as standby,
    ):
        first.claim("@pooled:x")
        standby.claim("@pooled:x")
        with first.write():
            pass
        with pytest.raises(AccountBusy), standby.write():
            pass


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("unbraid.db", "not a database URL"),
        ("sqlite://unbraid.db", "must name a SQLite file"),
        ("sqlite:///:memory:", "must name a SQLite file"),
        ("mysql://me:hunter2@127.0.0.1/db", "must name a SQLite file or a PostgreSQL"),
        ("sqlite:///notes.txt", "not a database"),
        ("sqlite:///notes.txt/unbraid.db", "a file stands where its folder should be"),
    ],
)
def test_a_bad_url_gets_a_clear_line(tmp_path, url, says):
    (tmp_path / "notes.txt").write_text("not a database, and not to be overwritten " * 50)
    (tmp_path / "notes.txt").chmod(0o644)
    with pytest.raises(UnbraidError, match=says) as raised:
        Database(url, tmp_path).migrate()
    assert "hunter2" not in str(raised.value)
    assert (tmp_path / "notes.txt").read_text().startswith("not a database")
    assert stat.S_IMODE((tmp_path / "notes.txt").stat().st_mode) == 0o644
