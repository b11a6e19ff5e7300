"""An index of the names under which people wrote, and a heartbeat for attempts to learn a room."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_index("messages_by_speaker", "messages", ["room_id", "sender", "name"])
    op.add_column("attempts", sa.Column("heartbeat", sa.Double()))
