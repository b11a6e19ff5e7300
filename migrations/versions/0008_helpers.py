"""Helpers, and the events whose redaction takes back a correction or the reason of a rating."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "helpers",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["room_id"], ["rooms.id"], name="helpers_room_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("room_id", "user_id", name="helpers_pk"),
    )
    op.add_column("corrections", sa.Column("event_id", sa.Text()))
    op.create_index("corrections_by_event", "corrections", ["event_id"])
    op.add_column("commands", sa.Column("edit", sa.Text()))
    op.create_index("commands_by_edit", "commands", ["edit"])
