"""Who may see a thread, a correction and a rating's reason. It also ends two leaks in what was stored."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEPT = "FROM messages m WHERE m.room_id = threads.room_id AND m.thread = threads.number AND NOT m.erased"
_ERASED_TITLES = (
    "SELECT s.new FROM corrections c JOIN corrected_settings s ON s.correction_id = c.id"
    " WHERE c.action = 'rename' AND c.user_id LIKE 'erased-%' AND s.new IS NOT NULL"
)


def upgrade() -> None:
    for table in ("threads", "corrections", "votes"):
        op.add_column(table, sa.Column("matrix_room_id", sa.Integer()))
        op.add_column(table, sa.Column("history", sa.Text()))
    op.add_column("votes", sa.Column("horizon", BIG))
    op.drop_column("search_entries", "matrix_room_id")
    op.drop_column("search_entries", "history")
    op.execute(
        f"UPDATE threads SET matrix_room_id = (SELECT min(m.matrix_room_id) {_KEPT}), history = ("
        "SELECT CASE WHEN min(m.history) = max(m.history)"
        " AND min(coalesce(m.matrix_room_id, 0)) = max(coalesce(m.matrix_room_id, 0))"
        f" THEN min(m.history) END {_KEPT})"
    )
    limited = sa.text("(history IS NULL OR history = 'joined' OR history = 'invited')")
    columns = ["room_id", "last_position", "first_position", "history"]
    op.create_index("threads_limited", "threads", columns, sqlite_where=limited, postgresql_where=limited)
    op.execute(
        "DELETE FROM published_rooms WHERE room_id IN (SELECT room_id FROM matrix_rooms) AND NOT EXISTS"
        " (SELECT 1 FROM matrix_rooms m WHERE m.room_id = published_rooms.room_id AND joined)"
    )
    _erase_titles_of_those_who_opted_out()


def _erase_titles_of_those_who_opted_out() -> None:
    if op.get_bind().dialect.name == "sqlite" and op.get_bind().scalar(sa.text(_ERASED_TITLES)):
        op.execute("INSERT OR IGNORE INTO maintenance_tasks VALUES ('scrub', 0)")
    titled = f"given_title IN ({_ERASED_TITLES})"
    numbers = f"SELECT room_id, number FROM threads WHERE {titled}"
    op.execute(f"DELETE FROM search_entries WHERE (room_id, thread) IN ({numbers})")
    op.execute(f"UPDATE threads SET given_title = NULL, index_stamp = NULL WHERE {titled}")
    for column in ('"old"', '"new"'):
        op.execute(
            f"UPDATE corrected_settings SET {column} = NULL"
            f" WHERE name = 'given_title' AND {column} IN ({_ERASED_TITLES})"
        )
