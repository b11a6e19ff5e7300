"""The usual names for tables, explicit columns for sentinels, the ingest policy's records, and analyses."""

import time
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TABLES = {
    "chapters": "matrix_rooms",
    "errands": "membership_tasks",
    "chores": "maintenance_tasks",
    "redactions": "excluded_events",
}
_INDEXES = {
    "chapters_of_room": ("matrix_rooms_of_room", "matrix_rooms", ["room_id"]),
    "chapters_of_peer": ("matrix_rooms_of_peer", "matrix_rooms", ["peer"]),
    "posts_of_chapter": ("posts_of_matrix_room", "posts", ["matrix_room_id", "id"]),
}


def upgrade() -> None:
    _rename()
    _add_columns()
    _add_tables()
    _assume_pauses()


def _rename() -> None:
    for old, new in _TABLES.items():
        op.rename_table(old, new)
    for table in (
        "members",
        "memberships",
        "messages",
        "posts",
        "outbox",
        "inbox",
        "undecrypted",
        "backfills",
    ):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN chapter_id TO matrix_room_id")
    for old, index in _INDEXES.items():
        op.drop_index(old)
        op.create_index(*index)


def _add_columns() -> None:
    def add(table: str, name: str, kind: Any, default: Any) -> None:
        op.add_column(table, sa.Column(name, kind, nullable=False, server_default=default))

    add("matrix_rooms", "ordinal", sa.Integer(), "0")
    add("matrix_rooms", "backfill_only", sa.Boolean(), sa.false())
    op.execute("UPDATE matrix_rooms SET ordinal = id, backfill_only = id < 0")
    add("messages", "kind", sa.Text(), "text")
    add("messages", "erased", sa.Boolean(), sa.false())
    op.execute("UPDATE messages SET erased = true WHERE text = ''")
    add("threads", "revision", sa.Integer(), "0")
    add("threads", "stale", sa.Boolean(), sa.false())
    op.execute("UPDATE threads SET stale = true WHERE state IS NULL")
    op.drop_column("threads", "resequence_from")
    stale = sa.column("stale", sa.Boolean()) == sa.true()
    op.create_index(
        "threads_stale", "threads", ["room_id", "last_position"], sqlite_where=stale, postgresql_where=stale
    )
    add("excluded_events", "reason", sa.Text(), "redacted")
    add("outbox", "refusals", sa.Integer(), "0")
    add("commands", "had_effect", sa.Boolean(), sa.false())
    for name in ("sender_digest", "text_digest", "reply_to", "root"):
        op.add_column("commands", sa.Column(name, sa.Text()))
    op.add_column("accounts", sa.Column("synced_at", sa.Double()))
    op.create_index("members_by_name", "members", ["matrix_room_id", "name"])


def _add_tables() -> None:
    def of_room(table: str, key: sa.Column[Any], *columns: Any) -> None:
        op.create_table(
            table,
            sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
            key,
            *columns,
            sa.ForeignKeyConstraint(
                ["room_id"], ["rooms.id"], name=f"{table}_room_id_fk", ondelete="CASCADE"
            ),
            sa.PrimaryKeyConstraint("room_id", key.name, name=f"{table}_pk"),
        )

    of_room("pauses", sa.Column("began", sa.Double(), nullable=False), sa.Column("ended", sa.Double()))
    of_room("ignored", sa.Column("sender", sa.Text(), nullable=False))
    of_room(
        "analyses",
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("data", sa.JSON(none_as_null=True)),
    )
    op.create_table(
        "aliases",
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="aliases_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", name="aliases_pk"),
    )
    op.create_index("aliases_by_event", "aliases", ["event_id"])


def _assume_pauses() -> None:
    """Earlier pauses were not recorded, so all the time in which the bot has served a room counts as one."""
    op.execute(
        sa.text(
            "INSERT INTO pauses (room_id, began, ended)"
            " SELECT rooms.id,"
            "  coalesce((SELECT min(time) FROM posts WHERE posts.room_id = rooms.id), min(first_run)),"
            "  CASE WHEN mode = 'paused' THEN NULL ELSE :now END"
            " FROM rooms JOIN matrix_rooms ON matrix_rooms.room_id = rooms.id"
            "  JOIN accounts ON accounts.user_id = account"
            " WHERE EXISTS (SELECT 1 FROM memberships"
            "  WHERE matrix_room_id = matrix_rooms.id AND memberships.user_id = account)"
            " GROUP BY rooms.id, mode"
        ).bindparams(now=time.time())
    )
