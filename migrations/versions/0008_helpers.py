"""Helpers, and the reaction by which a correction was made."""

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
    op.add_column("corrections", sa.Column("reaction", sa.Text()))
    op.create_index("corrections_by_reaction", "corrections", ["reaction"])
