"""Whether a summary drew on messages that its reader could not read in it."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("posts", sa.Column("has_unseen_sources", sa.Boolean()))
