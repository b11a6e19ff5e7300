"""Adds written answers, the FAQ's pins, the vectors of problems, and the earlier values of edited ratings."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("threads", sa.Column("given_text", sa.Text))
    op.add_column("threads", sa.Column("given_faq", sa.Text))
    op.add_column("search_entries", sa.Column("problem", sa.LargeBinary))
    op.add_column("votes", sa.Column("versions", sa.JSON))
