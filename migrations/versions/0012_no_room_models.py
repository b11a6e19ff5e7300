"""Drops the rooms' own models, and the ratings that only repeated the latest votes."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    # The weights may remember erased words, so SQLite's file is scrubbed of them.
    if op.get_bind().dialect.name == "sqlite" and op.get_bind().scalar(sa.text("SELECT 1 FROM networks")):
        op.execute("INSERT OR IGNORE INTO maintenance_tasks VALUES ('scrub', 0)")
    for table in ("room_models", "networks", "attempts", "model_changes", "ratings"):
        op.drop_table(table)
    op.drop_column("posts", "has_unseen_sources")
    op.create_index("votes_by_time", "votes", ["time", "post_id"])
