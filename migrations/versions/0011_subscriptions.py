"""Digests, followed threads, and the priority that keeps their posts behind replies."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "digests",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("period", sa.Text(), nullable=False),
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("since", BIG),
        sa.Column("was_sent", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["room_id"], ["rooms.id"], name="digests_room_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("room_id", "user_id", name="digests_pk"),
    )
    op.create_table(
        "follows",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("thread", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("stage", sa.Integer(), nullable=False),
        sa.Column("answer", sa.Text()),
        sa.Column("told_at", sa.Double(), nullable=False),
        sa.Column("watched", sa.Integer()),
        sa.Column("revision", sa.Integer()),
        sa.Column("recheck_at", sa.Double()),
        sa.ForeignKeyConstraint(
            ["room_id", "thread"],
            ["threads.room_id", "threads.number"],
            name="follows_room_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("room_id", "thread", "user_id", name="follows_pk"),
    )
    op.create_index("follows_of_user", "follows", ["user_id", "room_id"])
    op.add_column("outbox", sa.Column("priority", sa.Integer(), nullable=False, server_default="0"))
