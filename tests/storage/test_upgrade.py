"""What earlier releases stored opens whole.

Each schema-*.jsonl holds every row of a database that a release wrote, and each format-*.jsonl is that
release's export of it. The chat is invented. None of these files may ever be written again.
"""

import json
import math
from base64 import b64decode
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import JSON, LargeBinary, MetaData, insert, select, text

import migrations
from bot.history.exporting.lines import RETIRED
from bot.threads.views import views_of
from storage import credentials, exclusions, messages, rooms, tables, threads
from storage.database import Database
from storage.visibility import OPERATOR
from tests.bot.history.exporting.community import Community

RELEASES = {"0002": "format-1.jsonl", "0011": "format-2.jsonl"}
DROPPED = {"attempts", "networks", "room_models", "model_changes", "resequence_from", "has_unseen_sources"}
"""The tables and columns that held nothing that people wrote, rated or corrected."""
RENAMED = {
    "chapters": "matrix_rooms",
    "chapter_id": "matrix_room_id",
    "errands": "membership_tasks",
    "ratings": "votes",
    "chores": "maintenance_tasks",
    "redactions": "excluded_events",
}
_FILLERS = {str: "printer", int: 1, float: 1.5, bool: True}
_GIVEN = {"origin": "model", "move": "K2"}


def lines_of(path):
    return [json.loads(line) for line in (Path(__file__).parent / path).read_text().splitlines()]


def old_database(url, revision, rows_for):
    """Build the tables as a released migration does, and fill them. Returns the rows by table."""
    config, found = Config(), MetaData()
    config.set_main_option("script_location", migrations.__path__[0])
    with closing(Database(url)) as database, database.write() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, revision)
        found.reflect(connection, only=lambda name, _: not name.startswith(("message_words", "alembic")))
        written = {table.name: rows_for(table) for table in found.sorted_tables}
        for table in found.sorted_tables:
            for row in written[table.name]:
                # A null in a JSON column must stay SQL's.
                connection.execute(insert(table), {k: v for k, v in row.items() if v is not None})
        if database.file and revision < "0007":
            connection.execute(text("INSERT INTO message_words (message_words) VALUES ('rebuild')"))
    return written


def assert_all_kept(database, written):
    with database.read() as connection:
        for name in written.keys() - DROPPED:
            table = tables.metadata.tables[RENAMED.get(name, name)]
            rows, now = written[name], [row._asdict() for row in connection.execute(select(table))]
            assert len(now) >= len(rows)
            dropped = DROPPED | ({"matrix_room_id", "history"} if name == "search_entries" else set())
            for row in rows:
                kept = {RENAMED.get(key, key): value for key, value in row.items() if key not in dropped}
                assert any(kept.items() <= each.items() for each in now), (name, row)


def assert_exports_as_before(community):
    now = lines_of(community.export())
    for line in lines_of(RELEASES[community.schema])[1:-1]:
        then = {key: value for key, value in line.items() if key not in DROPPED}
        # A thread whose state was not yet known may have been read meanwhile.
        if then.get("unbraid") not in ("unsettled_thread", *RETIRED):
            assert any(then.items() <= line.items() for line in now), then
    assert sum(line.get("unbraid", "").endswith("thread") for line in now) == sum(
        name == "threads" for name, _ in lines_of(f"schema-{community.schema}.jsonl")
    )


def test_every_row_of_the_first_schema_survives(database_url):
    def a_row(table):
        given = _GIVEN | {"position": rooms.first_live_position(1)}
        return {
            column.name: given.get(column.name)
            or ([] if isinstance(column.type, JSON) else _FILLERS[column.type.python_type])
            for column in table.columns
            if column.name != "message_words"
        }

    written = old_database(database_url, "0001", lambda table: [a_row(table)])
    with closing(Database(database_url)) as database:
        database.migrate()
        assert_all_kept(database, written)
        with database.read() as connection:
            assert connection.scalar(text("SELECT version_num FROM alembic_version")) != "0001"
            assert [each.message.text for each in messages.every(connection, 1)] == ["printer"]


@pytest.fixture(params=[f"{schema} {way}" for schema in RELEASES for way in ("database", "export")])
def upgraded(request, database_url, tmp_path):
    """A released community in today's code, by way of its database or of its export."""
    schema, way = request.param.split()

    def rows_for(table):
        binary = [column.name for column in table.columns if isinstance(column.type, LargeBinary)]
        rows = [row for name, row in lines_of(f"schema-{schema}.jsonl") if name == table.name]
        return [row | {name: b64decode(row[name]) for name in binary} for row in rows]

    written = old_database(database_url, schema, rows_for) if way == "database" else None
    with closing(Community(tmp_path / "new", database_url)) as community:
        community.schema = schema
        if written:
            assert_all_kept(community.services.database, written)
            assert community.do(lambda each: credentials.tokens(each, OPERATOR))[0].user is OPERATOR
        else:
            community.restore(Path(__file__).with_name(RELEASES[schema]))
        yield community


def test_what_a_release_stored_opens_whole(upgraded):
    assert_exports_as_before(upgraded)
    with upgraded.services.database.read() as connection:
        assert [each.matrix_id for each in rooms.matrix_rooms_of(connection, 1)] == [
            "!older:x",
            "!old:x",
            "!dev:x",
        ]
        assert all(each.erased == (not each.message.text) for each in messages.every(connection, 1))
        views = views_of(connection, upgraded.services.analyser, 2, threads.numbers(connection, 2), OPERATOR)
        assert "Ops" in [view.summary.title for view in views.values()]
        # The first releases recorded no pauses, so the time in which the bot was there counts as one.
        [(began, ended, _)] = exclusions.pauses_of(connection, 1)
        assert began < ended < math.inf
