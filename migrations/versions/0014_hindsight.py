"""Keeps what the second pass reads. Earlier messages lack it, and so stay where they are."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("links", sa.Column("chances", sa.JSON))
