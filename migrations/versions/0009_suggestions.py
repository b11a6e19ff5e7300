"""Which rooms want suggestions, and the suggestions that were made."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "suggesting_rooms",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("since", BIG, nullable=False),
        sa.ForeignKeyConstraint(
            ["room_id"], ["rooms.id"], name="suggesting_rooms_room_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("room_id", name="suggesting_rooms_pk"),
    )
    op.create_table(
        "suggestions",
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="suggestions_post_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("post_id", name="suggestions_pk"),
    )
