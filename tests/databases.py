"""A PostgreSQL server of the tests' own, and the fixtures that run a test on both databases."""

import functools
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest

from bot.cli.demo.processes import free_port, wait_until
from storage.database import Database

_names = itertools.count()


class Postgres:
    def __init__(self, binaries):
        self._binaries = binaries
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="unbraid-postgres-"))
        if self._user:
            shutil.chown(self.folder, self._user)
        self.port = free_port()
        self._run("initdb", "--auth=trust", "--username=unbraid", "--encoding=UTF8", "--locale=C.UTF-8", "-N")

    @classmethod
    def find(cls):
        on_path = shutil.which("pg_ctl")
        found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
        return cls(found[-1].parent) if found else None

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "-l", self.folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        """An empty schema, which is far quicker to make and to delete than a database."""
        name, url = f"test{next(_names)}", f"postgresql://unbraid@127.0.0.1:{self.port}/postgres"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def new_database_with(self, encoding):
        name, url = f"test{next(_names)}", f"postgresql://unbraid@127.0.0.1:{self.port}"
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        return f"{url}/{name}"

    @contextmanager
    def pooler(self, settings):
        """The URL of a PgBouncer in front of this server."""
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or _missing("pgbouncer")
        port, file, log = free_port(), self.folder / "pgbouncer.ini", self.folder / "pgbouncer.log"
        file.write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={self.port} user=unbraid\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\n{settings}\n"
        )
        with (
            log.open("w") as output,
            subprocess.Popen([program, file], user=self._user, stderr=output) as pooler,
        ):
            try:
                wait_until(lambda: "process up" in log.read_text(), "PgBouncer to start")
                yield f"postgresql://unbraid@127.0.0.1:{port}/postgres"
            finally:
                pooler.kill()

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


def _missing(package):
    reason = f"A server is not installed (on Debian: apt-get install {package})"
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@functools.cache
def _server(config):
    """One for the whole run, however many folders import the fixture."""
    server = Postgres.find()
    if server is None:
        _missing("postgresql")
    server.start()
    config.add_cleanup(server.remove)
    return server


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    return _server(pytestconfig)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/unbraid.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    database.migrate()
    yield database
    database.close()
