"""The schema. Times are seconds since the epoch. docs/architecture.md gives an overview."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
    true,
)
from sqlalchemy.schema import SchemaItem

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
    }
)

# SQLite keeps rows in key order only if the key's type is spelled INTEGER, which is 64 bits there.
Big = BigInteger().with_variant(Integer, "sqlite")


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def table(name: str, *parts: SchemaItem, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


def _readership() -> list[Column[Any]]:
    """With a position, these decide who may see a row: see storage.visibility."""
    return [Column("matrix_room_id", Integer), Column("history", Text)]


def part_of(name: str, owner: str, **options: Any) -> Column[Any]:
    """A reference to the row with which this one is deleted."""
    return Column(name, ForeignKey(owner, ondelete="CASCADE"), nullable=False, autoincrement=False, **options)


def partial_index(name: str, where: Any, *columns: Column[Any]) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


accounts = table(
    "accounts",
    Column("user_id", Text, primary_key=True),
    required("first_run", Double),
    Column("device_id", Text),
    Column("sync_token", Text),
    # When the last sync was stored. Later events are left to the bot by an import.
    Column("synced_at", Double),
)

rooms = table(
    "rooms",
    Column("id", Integer, primary_key=True),
    required("name", Text, default=""),
    required("alias", Text, default=""),
    required("mode", Text, default="public"),
    required("next_position", Big, default=0),
    required("next_thread", Integer, default=1),
    required("next_sequence", Integer, default=1),
    # Counts changes to placed messages, so that a bot in another process knows to rebuild its window.
    required("revision", Integer, default=0),
    sqlite_autoincrement=True,
)

# One Matrix room. An upgrade adds a Matrix room to the same room; a direct chat has a peer and no room.
matrix_rooms = table(
    "matrix_rooms",
    Column("id", Integer, primary_key=True),
    required("matrix_id", Text),
    Column("room_id", ForeignKey("rooms.id")),
    Column("peer", Text),
    required("account", Text),
    required("joined", Boolean, default=True),
    # False while the events being read are from before the bot joined.
    required("listening", Boolean, default=False),
    required("encrypted", Boolean, default=False),
    required("history", Text, default="shared"),
    required("creators", JSON, default=[]),
    required("power", JSON, default={}),
    Column("successor", Text),
    # While this is set, the history before that token is being fetched and new events wait in the inbox.
    Column("backfill_from", Text),
    # Orders the Matrix rooms of one room, oldest first.
    required("ordinal", Integer, default=0),
    # It was replaced before the bot's time, and only a backfill has read it.
    required("backfill_only", Boolean, default=False),
    UniqueConstraint("matrix_id", name="chapters_matrix_id_uq"),
    Index("matrix_rooms_of_room", "room_id"),
    Index("matrix_rooms_of_peer", "peer"),
)

# Those who are joined or invited now.
members = table(
    "members",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    Column("user_id", Text, primary_key=True),
    required("membership", Text),
    required("name", Text),
    Index("members_by_user", "user_id"),
    Index("members_by_name", "matrix_room_id", "name"),
)

# Someone was joined or invited for the messages at since <= position < until.
memberships = table(
    "memberships",
    Column("id", Big, primary_key=True),
    part_of("matrix_room_id", "matrix_rooms.id"),
    required("user_id", Text),
    required("membership", Text),
    required("since", Big),
    Column("until", Big),
    Index("memberships_of_member", "matrix_room_id", "user_id"),
)

optouts = table("optouts", Column("user_id", Text, primary_key=True), required("time", Double))

messages = table(
    "messages",
    # Both the key and the order. Each room has a range of its own: see storage.rooms.positions_of.
    Column("position", Big, primary_key=True, autoincrement=False),
    required("room_id", Integer),
    # Null for a log that was imported into a room which is not on Matrix.
    Column("matrix_room_id", Integer),
    required("event_id", Text),
    required("time", Double),
    # The account that sent it; `sender` is who speaks, and differs behind a relay bot.
    required("user_id", Text),
    required("sender", Text),
    required("name", Text),
    required("text", Text),
    required("mentions", JSON),
    required("addressees", JSON),
    Column("reply_to", Text),
    Column("root", Text),
    Column("label", Text),
    # The history visibility in force when it was sent; "joined" if it was encrypted.
    required("history", Text),
    # Its thread now, after any corrections.
    required("thread", Integer),
    required("kind", Text, default="text"),
    # Its words were deleted, here or before a log was written. It keeps its place in its thread.
    required("erased", Boolean, default=False),
    UniqueConstraint("room_id", "event_id"),
    Index("messages_of_thread", "room_id", "thread", "position"),
    Index("messages_by_user", "user_id", "position"),
    Index("messages_by_time", "room_id", "time"),
    Index("messages_by_speaker", "room_id", "sender", "name"),
)
for _key in (messages.c.root, messages.c.label):
    partial_index(f"messages_by_{_key.name}", _key.is_not(None), _key, messages.c.position)

# What the model decided, in its first pass or its second. Corrections never touch it.
links = table(
    "links",
    part_of("position", "messages.position", primary_key=True),
    required("thread", Integer),
    Column("parent", Text),
    required("confidence", Double),
    required("origin", Text),
    required("model", Text),
    # See models.message.Chances. It matters only for a room's last messages, so it is not exported.
    Column("chances", JSON(none_as_null=True)),
)

sentences = table(
    "sentences",
    part_of("position", "messages.position", primary_key=True),
    Column("start", Integer, primary_key=True),
    required("stop", Integer),
    required("move", Text),
    required("sequence", Integer),
    required("opens", Boolean),
    sqlite_with_rowid=False,
)

# Every version of an edited message. The original is the row with time -1 and the message's own event id.
edits = table(
    "edits",
    part_of("position", "messages.position", primary_key=True),
    Column("event_id", Text, primary_key=True),
    required("time", Double),
    required("text", Text),
    Index("edits_by_event", "event_id"),
)

MAY_BE_PARTLY_HIDDEN = text("(history IS NULL OR history = 'joined' OR history = 'invited')")
"""The condition of a partial index on `threads`, which a query must spell alike."""
threads = table(
    "threads",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("number", Integer, primary_key=True),
    # These five count only messages that are not erased. A thread of size 0 is listed nowhere.
    required("size", Integer),
    required("first_position", Big),
    required("last_position", Big),
    required("first_time", Double),
    required("last_time", Double),
    # What people decided.
    Column("merged_into", Integer),
    Column("given_title", Text),
    Column("given_state", Text),
    Column("given_answer", Text),
    # Copied from the summary by bot.threads.refresh. The state is null until the thread is first read.
    Column("state", Text),
    Column("asked_at", Double),
    Column("answered_at", Double),
    # Every change raises the revision, and makes the thread stale until it has been read again.
    required("revision", Integer, default=0),
    required("stale", Boolean, default=False),
    # Null while its search entries are missing or out of date. Else it tells in which order they were made.
    Column("index_stamp", Big),
    # As in all of its messages that are not erased. The history is null if they differ in either.
    *_readership(),
    # More that people decided: a `storage.threads.Written`, and "pinned" or "hidden".
    Column("given_text", Text),
    Column("given_faq", Text),
    # With the times, a filter by date reads no row outside its dates.
    Index("threads_by_activity", "room_id", "last_position", "first_time", "last_time"),
    Index(
        "threads_limited",
        *("room_id", "last_position", "first_position", "history"),
        sqlite_where=MAY_BE_PARTLY_HIDDEN,
        postgresql_where=MAY_BE_PARTLY_HIDDEN,
    ),
    Index("threads_by_state", "state", "room_id", "last_position", "first_time", "last_time"),
)
_t = threads.c
partial_index("threads_unanswered", _t.state == "unanswered", _t.room_id, _t.first_time, _t.number)
partial_index("threads_stale", _t.stale == true(), _t.room_id, _t.last_position)
partial_index("threads_by_stamp", _t.index_stamp.is_not(None), _t.room_id, _t.index_stamp)
partial_index("threads_unindexed", _t.index_stamp.is_(None), _t.room_id, _t.last_position)

# What the summary model made of a whole thread, as ids, spans and numbers. See storage.analyses.
analyses = table(
    "analyses",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("thread", Integer, primary_key=True),
    required("model", Text),
    required("digest", Text),
    Column("data", JSON(none_as_null=True)),
)


# The search index: see models.search.entry. It is not exported, but made again after a restore.
search_entries = table(
    "search_entries",
    required("room_id", Integer, primary_key=True, autoincrement=False),
    required("thread", Integer, primary_key=True, autoincrement=False),
    required("place", Integer, primary_key=True, autoincrement=False),
    required("first_time", Double),
    required("last_time", Double),
    required("terms", LargeBinary),
    required("counts", LargeBinary),
    required("vector", LargeBinary),
    required("digest", Text),
    # In a thread's first entry, the vector of the sentences that state its problem.
    Column("problem", LargeBinary),
    ForeignKeyConstraint(["room_id", "thread"], ["threads.room_id", "threads.number"], ondelete="CASCADE"),
)

# The last `threads.index_stamp` that each room has given out.
search_stamps = table(
    "search_stamps", part_of("room_id", "rooms.id", primary_key=True), required("stamp", Big)
)

# What the bot said or will say. It points to messages and holds no text.
posts = table(
    "posts",
    Column("id", Big, primary_key=True),
    required("transaction_id", Text, unique=True),
    required("account", Text),
    required("time", Double),
    # The room that it is about, which need not be where it is sent.
    Column("room_id", ForeignKey("rooms.id")),
    # The thread that it is about. A summary also has the model that placed its latest message.
    Column("thread", Integer),
    Column("model", Text),
    # Set once it is sent.
    Column("matrix_room_id", ForeignKey("matrix_rooms.id")),
    Column("event_id", Text),
    # It quoted something that has been erased since.
    required("withdrawn", Boolean, default=False),
    Index("posts_by_event", "event_id"),
    Index("posts_of_thread", "room_id", "thread"),
    Index("posts_of_matrix_room", "matrix_room_id", "id"),
    sqlite_autoincrement=True,
)

# For a summary, the messages that were shown as the thread. `quoted`: some of its words were posted.
post_messages = table(
    "post_messages",
    part_of("post_id", "posts.id", primary_key=True),
    part_of("position", "messages.position", primary_key=True),
    required("quoted", Boolean),
    Index("posts_of_message", "position"),
    sqlite_with_rowid=False,
)

# The rooms that have said `!suggest on`, and the position from which new threads get suggestions.
suggesting_rooms = table(
    "suggesting_rooms", part_of("room_id", "rooms.id", primary_key=True), required("since", Big)
)

# A post that offered an earlier answer to a new question, with the event ids of both.
suggestions = table(
    "suggestions",
    part_of("post_id", "posts.id", primary_key=True),
    required("question", Text),
    required("answer", Text),
)

askers = table(
    "askers",
    Column("user_id", Text, primary_key=True),
    part_of("post_id", "posts.id", primary_key=True),
    Index("askers_of_post", "post_id"),
)

# A post that waits to be sent, to a Matrix room or else to the asker's direct chat; or to be redacted.
outbox = table(
    "outbox",
    part_of("post_id", "posts.id", primary_key=True),
    Column("matrix_room_id", ForeignKey("matrix_rooms.id")),
    required("asker", Text, default=""),
    required("needs_encryption", Boolean, default=False),
    # Null for a redaction.
    Column("content", JSON(none_as_null=True)),
    # Equal for replies that would look the same in the same place.
    required("digest", Text, default=""),
    required("not_before", Double, default=0),
    # How often the homeserver has refused this redaction.
    required("refusals", Integer, default=0),
    # See storage.posts.Priority.
    required("priority", Integer, server_default="0"),
)

# Who gets a digest of a room. An empty user id stands for the room itself.
digests = table(
    "digests",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("user_id", Text, primary_key=True),
    required("period", Text),
    # Of the day, in its time zone.
    required("minute", Integer),
    required("due", Double),
    # The last position that a digest has covered. The first digest covers one period.
    Column("since", Big),
    required("was_sent", Boolean),
    # Without them, Monday (0) and the bot's time zone.
    Column("weekday", Integer),
    Column("zone", Text),
)

# Who follows a thread, and what they know of it: its stage, and the event id of its answer.
follows = table(
    "follows",
    required("room_id", Integer, primary_key=True, autoincrement=False),
    required("thread", Integer, primary_key=True, autoincrement=False),
    Column("user_id", Text, primary_key=True),
    required("stage", Integer),
    Column("answer", Text),
    required("told_at", Double),
    # The thread after any merges, and its revision, when it was last looked at.
    Column("watched", Integer),
    Column("revision", Integer),
    # When to look again though nothing changes, because some news is being held back.
    Column("recheck_at", Double),
    ForeignKeyConstraint(["room_id", "thread"], ["threads.room_id", "threads.number"], ondelete="CASCADE"),
    Index("follows_of_user", "user_id", "room_id"),
)


# Each `!rate` and reaction that stands. Taking back the latest brings back the one before.
votes = table(
    "votes",
    Column("id", Big, primary_key=True),
    required("event_id", Text, unique=True),
    part_of("post_id", "posts.id"),
    required("user_id", Text),
    required("scale", Text),
    required("value", Integer),
    required("reason", Text),
    Column("bad_case", Text),
    required("time", Double),
    # The room's next position and its visibility when a reason or a fault was given. Null before schema 0013.
    Column("horizon", Big),
    *_readership(),
    # What an edited `!rate` said before, oldest first: see storage.ratings.Version. It is not exported.
    Column("versions", JSON(none_as_null=True)),
    Index("votes_by_time", "time", "post_id"),
    Index("votes_of_post", "post_id", "user_id"),
)


# Events that wait their turn, in the order of `place`.
inbox = table(
    "inbox",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    Column("place", Big, primary_key=True),
    required("item", JSON),
)

# The last event that was read in a Matrix room. The search for missed events goes back to it.
last_events = table(
    "last_events",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    required("event_id", Text),
)

# The homeserver may still lack events before this one. It is asked again at the time `due`.
holes = table(
    "holes",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    Column("event_id", Text, primary_key=True),
    required("searches", Integer),
    required("due", Double),
)

# Events that wait for their keys. A position is kept free for each.
undecrypted = table(
    "undecrypted",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    Column("event_id", Text, primary_key=True),
    required("session_id", Text),
    Column("position", Big),
    required("time", Double),
    required("event", JSON),
    Index("undecrypted_by_session", "session_id"),
)

# Commands that were acted on, so that a second delivery does nothing.
# The other columns let an edit mend one. The digests are salted with the event id.
commands = table(
    "commands",
    Column("event_id", Text, primary_key=True),
    required("had_effect", Boolean, default=False),
    Column("sender_digest", Text),
    Column("text_digest", Text),
    Column("reply_to", Text),
    Column("root", Text),
    # The edit that gave the reason or the title which is stored for this command.
    Column("edit", Text),
    Index("commands_by_edit", "edit"),
)

# Rooms to join or leave. Matrix delivers an invitation only once, so it is kept until it is dealt with.
membership_tasks = table(
    "membership_tasks",
    Column("account", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    required("action", Text),
    required("via", JSON),
    Column("peer", Text),
    required("time", Double),
)

# Work that any process can ask of the bot, such as scrubbing SQLite's files.
maintenance_tasks = table(
    "maintenance_tasks", Column("name", Text, primary_key=True), required("time", Double)
)

# What people changed by hand, and who took it back. A null user is the operator.
corrections = table(
    "corrections",
    Column("id", Big, primary_key=True),
    required("room_id", Integer),
    # The latest message that it concerns. Only those who may see it read this row, which is kept as long.
    part_of("position", "messages.position"),
    required("time", Double),
    Column("user_id", Text),
    required("by_moderator", Boolean),
    required("via", Text),
    required("action", Text),
    required("thread", Integer),
    # Where messages went; the same as `thread` if none moved.
    required("target", Integer),
    # The room's next position at the time: messages from there on arrived later.
    required("horizon", Big),
    Column("undone_at", Double),
    Column("undone_by", Text),
    # The ✅ or the `!title` that made it. Redacting that event takes it back.
    Column("event_id", Text),
    # Those of the room when it was made. Null before schema 0013.
    *_readership(),
    Index("corrections_by_event", "event_id"),
    Index("corrections_of_room", "room_id", "id"),
    Index("corrections_of_thread", "room_id", "thread"),
    Index("corrections_of_target", "room_id", "target"),
    Index("corrections_of_message", "position"),
    sqlite_autoincrement=True,
)

# The messages that a correction took from its thread to its target.
corrected_messages = table(
    "corrected_messages",
    part_of("correction_id", "corrections.id", primary_key=True),
    part_of("position", "messages.position", primary_key=True),
    Index("corrected_by_position", "position"),
    sqlite_with_rowid=False,
)

# The `given_` columns of `threads` that a correction set.
corrected_settings = table(
    "corrected_settings",
    part_of("correction_id", "corrections.id", primary_key=True),
    Column("thread", Integer, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("old", Text),
    Column("new", Text),
)

# Login links, console sessions and API tokens, by the hash of their secret. A null user is the operator.
credentials = table(
    "credentials",
    Column("id", Big, primary_key=True),
    required("digest", Text, unique=True),
    required("kind", Text),
    Column("user_id", Text),
    required("name", Text),
    required("may_correct", Boolean),
    required("created", Double),
    Column("expires", Double),
    sqlite_autoincrement=True,
)


# Exports that were restored here, by the hash of their lines: the rooms each added, and its records so far.
restores = table(
    "restores",
    Column("digest", Text, primary_key=True),
    required("added", JSON),
    required("done", Big),
    required("finished", Boolean),
)

# When someone who had opted out came back. Imports keep out what they wrote before.
optins = table("optins", Column("user_id", Text, primary_key=True), required("time", Double))

# Events that no later import may bring in: redacted, or sent during a pause or an opt-out.
excluded_events = table(
    "excluded_events",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("event_id", Text, primary_key=True),
    required("reason", Text),
)

# When a room was paused. A pause that has not ended has no end.
pauses = table(
    "pauses",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("began", Double, primary_key=True),
    Column("ended", Double),
)

# Bots that write as people. Their messages count as notices.
ignored = table(
    "ignored",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("sender", Text, primary_key=True),
)

# Members whom a moderator lets correct the room's threads.
helpers = table(
    "helpers",
    part_of("room_id", "rooms.id", primary_key=True),
    Column("user_id", Text, primary_key=True),
)

# The Matrix event of a message that was first stored from another record, such as a Gitter archive.
aliases = table(
    "aliases",
    part_of("position", "messages.position", primary_key=True),
    required("event_id", Text),
    Index("aliases_by_event", "event_id"),
)

# The pages that `unbraid backfill` has yet to store.
backfills = table(
    "backfills",
    part_of("matrix_room_id", "matrix_rooms.id", primary_key=True),
    required("progress", JSON),
)

# The rooms that a moderator or the operator has put into the public archive.
published_rooms = table("published_rooms", part_of("room_id", "rooms.id", primary_key=True))
