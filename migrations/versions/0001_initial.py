"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BIG = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

_ADD_NEW = "INSERT INTO message_words (rowid, text) VALUES (new.position, new.text);"
_FORGET_OLD = (
    "INSERT INTO message_words (message_words, rowid, text) VALUES ('delete', old.position, old.text);"
)
SEARCH_INDEX = {
    "sqlite": [
        "CREATE VIRTUAL TABLE message_words USING fts5 (text, content=messages, content_rowid=position,"
        " columnsize=0, tokenize='porter unicode61 remove_diacritics 2')",
        f"CREATE TRIGGER text_changed AFTER UPDATE OF text ON messages BEGIN {_FORGET_OLD} {_ADD_NEW} END",
        f"CREATE TRIGGER message_deleted AFTER DELETE ON messages BEGIN {_FORGET_OLD} END",
    ],
    # Punctuation becomes space, as in SQLite: PostgreSQL would keep a path or a host name as one word.
    "postgresql": [
        "ALTER TABLE messages ADD message_words tsvector GENERATED ALWAYS AS"
        " (strip(to_tsvector('english', translate(left(text, 65536), './@<>&~+-', '         ')))) STORED",
        "CREATE INDEX message_words ON messages USING gin (message_words)",
    ],
}


def upgrade() -> None:
    op.create_table(
        "accounts",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("first_run", sa.Double(), nullable=False),
        sa.Column("device_id", sa.Text()),
        sa.Column("sync_token", sa.Text()),
        sa.PrimaryKeyConstraint("user_id", name="accounts_pk"),
    )
    op.create_table(
        "chores",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="chores_pk"),
    )
    op.create_table(
        "commands",
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("event_id", name="commands_pk"),
    )
    op.create_table(
        "credentials",
        sa.Column("id", BIG, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text()),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("may_correct", sa.Boolean(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("expires", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="credentials_pk"),
        sa.UniqueConstraint("digest", name="credentials_digest_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "errands",
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("via", sa.JSON(), nullable=False),
        sa.Column("peer", sa.Text()),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("account", "target", name="errands_pk"),
    )
    op.create_table(
        "messages",
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("room_id", sa.Integer(), nullable=False),
        sa.Column("chapter_id", sa.Integer()),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("mentions", sa.JSON(), nullable=False),
        sa.Column("addressees", sa.JSON(), nullable=False),
        sa.Column("reply_to", sa.Text()),
        sa.Column("root", sa.Text()),
        sa.Column("label", sa.Text()),
        sa.Column("history", sa.Text(), nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("position", name="messages_pk"),
        sa.UniqueConstraint("room_id", "event_id", name="messages_room_id_event_id_uq"),
    )
    op.create_index(
        "messages_by_label",
        "messages",
        ["label", "position"],
        sqlite_where=sa.text("label IS NOT NULL"),
        postgresql_where=sa.text("label IS NOT NULL"),
    )
    op.create_index(
        "messages_by_root",
        "messages",
        ["root", "position"],
        sqlite_where=sa.text("root IS NOT NULL"),
        postgresql_where=sa.text("root IS NOT NULL"),
    )
    op.create_index("messages_by_time", "messages", ["room_id", "time"])
    op.create_index("messages_by_user", "messages", ["user_id", "position"])
    op.create_index("messages_of_thread", "messages", ["room_id", "thread", "position"])
    op.create_table(
        "optouts",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", name="optouts_pk"),
    )
    op.create_table(
        "rooms",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("next_position", BIG, nullable=False),
        sa.Column("next_thread", sa.Integer(), nullable=False),
        sa.Column("next_sequence", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="rooms_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "chapters",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("matrix_id", sa.Text(), nullable=False),
        sa.Column("room_id", sa.Integer()),
        sa.Column("peer", sa.Text()),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("joined", sa.Boolean(), nullable=False),
        sa.Column("listening", sa.Boolean(), nullable=False),
        sa.Column("encrypted", sa.Boolean(), nullable=False),
        sa.Column("history", sa.Text(), nullable=False),
        sa.Column("creators", sa.JSON(), nullable=False),
        sa.Column("power", sa.JSON(), nullable=False),
        sa.Column("successor", sa.Text()),
        sa.Column("backfill_from", sa.Text()),
        sa.ForeignKeyConstraint(["room_id"], ["rooms.id"], name="chapters_room_id_fk"),
        sa.PrimaryKeyConstraint("id", name="chapters_pk"),
        sa.UniqueConstraint("matrix_id", name="chapters_matrix_id_uq"),
    )
    op.create_index("chapters_of_peer", "chapters", ["peer"])
    op.create_index("chapters_of_room", "chapters", ["room_id"])
    op.create_table(
        "corrections",
        sa.Column("id", BIG, nullable=False),
        sa.Column("room_id", sa.Integer(), nullable=False),
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("user_id", sa.Text()),
        sa.Column("by_moderator", sa.Boolean(), nullable=False),
        sa.Column("via", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("target", sa.Integer(), nullable=False),
        sa.Column("horizon", BIG, nullable=False),
        sa.Column("undone_at", sa.Double()),
        sa.Column("undone_by", sa.Text()),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="corrections_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="corrections_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("corrections_of_message", "corrections", ["position"])
    op.create_index("corrections_of_room", "corrections", ["room_id", "id"])
    op.create_index("corrections_of_target", "corrections", ["room_id", "target"])
    op.create_index("corrections_of_thread", "corrections", ["room_id", "thread"])
    op.create_table(
        "edits",
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="edits_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", "event_id", name="edits_pk"),
    )
    op.create_index("edits_by_event", "edits", ["event_id"])
    op.create_table(
        "links",
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("parent", sa.Text()),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="links_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", name="links_pk"),
    )
    op.create_table(
        "sentences",
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("move", sa.Text(), nullable=False),
        sa.Column("sequence", sa.Integer(), nullable=False),
        sa.Column("opens", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="sentences_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("position", "start", name="sentences_pk"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "threads",
        sa.Column("room_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("first_position", BIG, nullable=False),
        sa.Column("last_position", BIG, nullable=False),
        sa.Column("first_time", sa.Double(), nullable=False),
        sa.Column("last_time", sa.Double(), nullable=False),
        sa.Column("merged_into", sa.Integer()),
        sa.Column("given_title", sa.Text()),
        sa.Column("given_state", sa.Text()),
        sa.Column("given_answer", sa.Text()),
        sa.Column("state", sa.Text()),
        sa.Column("asked_at", sa.Double()),
        sa.Column("answered_at", sa.Double()),
        sa.Column("resequence_from", BIG),
        sa.ForeignKeyConstraint(["room_id"], ["rooms.id"], name="threads_room_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("room_id", "number", name="threads_pk"),
    )
    op.create_index("threads_by_activity", "threads", ["room_id", "last_position", "first_time", "last_time"])
    op.create_index(
        "threads_by_state", "threads", ["state", "room_id", "last_position", "first_time", "last_time"]
    )
    op.create_index(
        "threads_unanswered",
        "threads",
        ["room_id", "first_time", "number"],
        sqlite_where=sa.text("state = 'unanswered'"),
        postgresql_where=sa.text("state = 'unanswered'"),
    )
    op.create_table(
        "corrected_messages",
        sa.Column("correction_id", BIG, autoincrement=False, nullable=False),
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(
            ["correction_id"],
            ["corrections.id"],
            name="corrected_messages_correction_id_fk",
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="corrected_messages_position_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("correction_id", "position", name="corrected_messages_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("corrected_by_position", "corrected_messages", ["position"])
    op.create_table(
        "corrected_settings",
        sa.Column("correction_id", BIG, autoincrement=False, nullable=False),
        sa.Column("thread", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("old", sa.Text()),
        sa.Column("new", sa.Text()),
        sa.ForeignKeyConstraint(
            ["correction_id"],
            ["corrections.id"],
            name="corrected_settings_correction_id_fk",
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("correction_id", "thread", "name", name="corrected_settings_pk"),
    )
    op.create_table(
        "inbox",
        sa.Column("chapter_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("place", BIG, nullable=False),
        sa.Column("item", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chapter_id"], ["chapters.id"], name="inbox_chapter_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("chapter_id", "place", name="inbox_pk"),
    )
    op.create_table(
        "members",
        sa.Column("chapter_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("membership", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chapter_id"], ["chapters.id"], name="members_chapter_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("chapter_id", "user_id", name="members_pk"),
    )
    op.create_index("members_by_user", "members", ["user_id"])
    op.create_table(
        "memberships",
        sa.Column("id", BIG, nullable=False),
        sa.Column("chapter_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("membership", sa.Text(), nullable=False),
        sa.Column("since", BIG, nullable=False),
        sa.Column("until", BIG),
        sa.ForeignKeyConstraint(
            ["chapter_id"], ["chapters.id"], name="memberships_chapter_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="memberships_pk"),
    )
    op.create_index("memberships_of_member", "memberships", ["chapter_id", "user_id"])
    op.create_table(
        "posts",
        sa.Column("id", BIG, nullable=False),
        sa.Column("transaction_id", sa.Text(), nullable=False),
        sa.Column("account", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("room_id", sa.Integer()),
        sa.Column("thread", sa.Integer()),
        sa.Column("model", sa.Text()),
        sa.Column("chapter_id", sa.Integer()),
        sa.Column("event_id", sa.Text()),
        sa.Column("withdrawn", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["chapter_id"], ["chapters.id"], name="posts_chapter_id_fk"),
        sa.ForeignKeyConstraint(["room_id"], ["rooms.id"], name="posts_room_id_fk"),
        sa.PrimaryKeyConstraint("id", name="posts_pk"),
        sa.UniqueConstraint("transaction_id", name="posts_transaction_id_uq"),
        sqlite_autoincrement=True,
    )
    op.create_index("posts_by_event", "posts", ["event_id"])
    op.create_index("posts_of_chapter", "posts", ["chapter_id", "id"])
    op.create_index("posts_of_thread", "posts", ["room_id", "thread"])
    op.create_table(
        "undecrypted",
        sa.Column("chapter_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("session_id", sa.Text(), nullable=False),
        sa.Column("position", BIG),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("event", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chapter_id"], ["chapters.id"], name="undecrypted_chapter_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("chapter_id", "event_id", name="undecrypted_pk"),
    )
    op.create_index("undecrypted_by_session", "undecrypted", ["session_id"])
    op.create_table(
        "askers",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="askers_post_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("user_id", "post_id", name="askers_pk"),
    )
    op.create_index("askers_of_post", "askers", ["post_id"])
    op.create_table(
        "outbox",
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.Column("chapter_id", sa.Integer()),
        sa.Column("asker", sa.Text(), nullable=False),
        sa.Column("needs_encryption", sa.Boolean(), nullable=False),
        sa.Column("content", sa.JSON(none_as_null=True)),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["chapter_id"], ["chapters.id"], name="outbox_chapter_id_fk"),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="outbox_post_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("post_id", name="outbox_pk"),
    )
    op.create_table(
        "post_messages",
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.Column("position", BIG, autoincrement=False, nullable=False),
        sa.Column("quoted", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["position"], ["messages.position"], name="post_messages_position_fk", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["post_id"], ["posts.id"], name="post_messages_post_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("post_id", "position", name="post_messages_pk"),
        sqlite_with_rowid=False,
    )
    op.create_index("posts_of_message", "post_messages", ["position"])
    op.create_table(
        "ratings",
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("scale", sa.Text(), nullable=False),
        sa.Column("value", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("bad_case", sa.Text()),
        sa.Column("time", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="ratings_post_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("post_id", "user_id", "scale", name="ratings_pk"),
    )
    op.create_index("ratings_by_time", "ratings", ["time", "post_id"])
    op.create_table(
        "votes",
        sa.Column("id", BIG, nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("post_id", BIG, autoincrement=False, nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("scale", sa.Text(), nullable=False),
        sa.Column("value", sa.Integer(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("bad_case", sa.Text()),
        sa.Column("time", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["post_id"], ["posts.id"], name="votes_post_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="votes_pk"),
        sa.UniqueConstraint("event_id", name="votes_event_id_uq"),
    )
    op.create_index("votes_of_post", "votes", ["post_id", "user_id"])
    for statement in SEARCH_INDEX[op.get_bind().dialect.name]:
        op.execute(statement)
