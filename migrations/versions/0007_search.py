"""A search index that is the same on both databases, in place of their own full-text indexes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER text_changed")
        op.execute("DROP TRIGGER message_deleted")
        op.execute("DROP TABLE message_words")
    else:
        op.drop_column("messages", "message_words")
    op.add_column("threads", sa.Column("index_stamp", BIG))
    stamp = sa.column("index_stamp", BIG)
    for name, order, which in (
        ("threads_by_stamp", "index_stamp", stamp.is_not(None)),
        ("threads_unindexed", "last_position", stamp.is_(None)),
    ):
        op.create_index(name, "threads", ["room_id", order], sqlite_where=which, postgresql_where=which)
    key = "room_id", "thread", "place"
    op.create_table(
        "search_entries",
        *(sa.Column(name, sa.Integer(), autoincrement=False, nullable=False) for name in key),
        *(sa.Column(name, sa.Double(), nullable=False) for name in ("first_time", "last_time")),
        *(sa.Column(name, sa.LargeBinary(), nullable=False) for name in ("terms", "counts", "vector")),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("matrix_room_id", sa.Integer()),
        sa.Column("history", sa.Text()),
        sa.ForeignKeyConstraint(
            ["room_id", "thread"],
            ["threads.room_id", "threads.number"],
            name="search_entries_room_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint(*key, name="search_entries_pk"),
    )
    op.create_table(
        "search_stamps",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("stamp", BIG, nullable=False),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="search_stamps_room_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("room_id", name="search_stamps_pk"),
    )
