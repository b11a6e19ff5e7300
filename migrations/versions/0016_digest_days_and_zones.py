"""Gives each digest a day of the week and a time zone of its own."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("digests", sa.Column("weekday", sa.Integer))
    op.add_column("digests", sa.Column("zone", sa.Text))
