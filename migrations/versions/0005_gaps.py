"""The last event that was read in each Matrix room, and the holes that are to be searched again."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    _of_matrix_room("last_events", [])
    _of_matrix_room(
        "holes",
        ["event_id"],
        sa.Column("searches", sa.Integer(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
    )


def _of_matrix_room(table: str, keys: list[str], *columns: Any) -> None:
    op.create_table(
        table,
        sa.Column("matrix_room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(
            ["matrix_room_id"], ["matrix_rooms.id"], name=f"{table}_matrix_room_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("matrix_room_id", *keys, name=f"{table}_pk"),
    )
