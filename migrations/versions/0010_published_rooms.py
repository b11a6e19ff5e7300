"""The rooms that are in the public archive."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "published_rooms",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="published_rooms_room_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("room_id", name="published_rooms_pk"),
    )
