"""The records of an export. Each is a row, with the rows that belong to it, and no key of one database.

The fields listed here are the format in docs/history.md. A column that is not listed is not exported.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Column, Table

from storage import rooms, tables
from storage.ids import NO_POSITION, Position, RoomId

Record = dict[str, Any]

REFERENCES = {"room": "room_id", "chapter": "matrix_room_id"}
"""The fields that hold a room's key and a Matrix room's id, with their columns."""
POSITIONS = frozenset(
    ("position", "next_position", "first_position", "last_position", "since", "until", "horizon")
)
"""Fields that count from the room's first live message in a record, and so hold in any room."""
NOWHERE = -rooms.first_live_position(RoomId(0))
"""Position 0, which an empty thread and a direct chat have."""


@dataclass(frozen=True, eq=False)
class RecordKind:
    name: str
    table: Table
    field_names: str
    """Separated by spaces, in the order of the file."""
    parts: tuple["RecordKind", ...] = ()
    owner: str = ""
    """In a part, the column that points to the record which holds it."""
    single: bool = False
    """A part that is one object or absent, and not a list."""

    @cached_property
    def columns(self) -> list[Column[Any]]:
        return [self.table.c[REFERENCES.get(field, field)] for field in self.fields]

    @cached_property
    def fields(self) -> list[str]:
        return self.field_names.split()

    @cached_property
    def positions(self) -> list[str]:
        return [field for field in self.fields if field in POSITIONS]

    @cached_property
    def key(self) -> str:
        """The column that its parts point to."""
        return self.table.primary_key.columns[0].name


_MATRIX_ROOM = (
    "matrix_id room peer account joined listening encrypted history creators power successor backfill_from"
)
_THREAD = (
    "room number size first_position last_position first_time last_time merged_into"
    " given_title given_state given_answer state asked_at answered_at"
)

OPTOUT = RecordKind("optout", tables.optouts, "user_id time")
OPTIN = RecordKind("optin", tables.optins, "user_id time")
REDACTED = RecordKind("redacted", tables.excluded_events, "room event_id")
EXCLUDED = RecordKind("excluded", tables.excluded_events, "room event_id reason")
PAUSE = RecordKind("pause", tables.pauses, "room began ended")
IGNORED = RecordKind("ignored", tables.ignored, "room sender")
HELPER = RecordKind("helper", tables.helpers, "room user_id")
DIGEST = RecordKind("digest", tables.digests, "room user_id period minute due since was_sent")
FOLLOW = RecordKind("follow", tables.follows, "room thread user_id stage answer told_at")
SUGGESTING = RecordKind("suggesting", tables.suggesting_rooms, "room since")
PUBLISHED = RecordKind("published", tables.published_rooms, "room")
ROOM = RecordKind("room", tables.rooms, "id name alias mode next_position next_thread next_sequence")
MATRIX_ROOM = RecordKind("chapter", tables.matrix_rooms, _MATRIX_ROOM)
EARLIER = RecordKind("earlier_chapter", tables.matrix_rooms, _MATRIX_ROOM)
"""A Matrix room that only a backfill has read."""
MEMBER = RecordKind("member", tables.members, "chapter user_id membership name")
MEMBERSHIP = RecordKind("membership", tables.memberships, "chapter user_id membership since until")
THREAD = RecordKind("thread", tables.threads, _THREAD)
MESSAGE = RecordKind(
    "message",
    tables.messages,
    "position room chapter event_id time user_id sender name text mentions addressees reply_to root label"
    " history thread kind",
    parts=(
        RecordKind(
            "link", tables.links, "thread parent confidence origin model", owner="position", single=True
        ),
        RecordKind("sentences", tables.sentences, "start stop move sequence opens", owner="position"),
        RecordKind("edits", tables.edits, "event_id time text", owner="position"),
        RecordKind("alias", tables.aliases, "event_id", owner="position", single=True),
    ),
)
STALE_THREAD = RecordKind("unsettled_thread", tables.threads, _THREAD)
"""It comes after its messages, since a running bot works out its state as soon as it is there."""
ANALYSIS = RecordKind("analysis", tables.analyses, "room thread model digest data")
CORRECTION = RecordKind(
    "correction",
    tables.corrections,
    "id room position time user_id by_moderator via action thread target horizon undone_at undone_by"
    " event_id",
    parts=(
        RecordKind("moved", tables.corrected_messages, "position", owner="correction_id"),
        RecordKind("settings", tables.corrected_settings, "thread name old new", owner="correction_id"),
    ),
)
REDACTION = RecordKind(
    "redaction", tables.outbox, "chapter asker needs_encryption not_before", owner="post_id", single=True
)
"""Of the outbox only these leave: a waiting reply quotes people, or holds a login link."""
POST = RecordKind(
    "post",
    tables.posts,
    "id transaction_id account time room thread model chapter event_id withdrawn",
    parts=(
        RecordKind("shown", tables.post_messages, "position quoted", owner="post_id"),
        RecordKind("askers", tables.askers, "user_id", owner="post_id"),
        RecordKind(
            "votes", tables.votes, "event_id user_id scale value reason bad_case time", owner="post_id"
        ),
        RecordKind("suggestion", tables.suggestions, "question answer", owner="post_id", single=True),
        REDACTION,
    ),
)
COMMAND = RecordKind("command", tables.commands, "event_id edit")
INBOX = RecordKind("inbox", tables.inbox, "chapter place item")
UNDECRYPTED = RecordKind("undecrypted", tables.undecrypted, "chapter event_id session_id position time event")
MEMBERSHIP_TASK = RecordKind("errand", tables.membership_tasks, "account target action via peer time")
ACCOUNT = RecordKind("account", tables.accounts, "user_id first_run device_id sync_token")

KINDS = (
    *(ROOM, EARLIER, MATRIX_ROOM, OPTOUT, OPTIN, MEMBER, MEMBERSHIP, REDACTED, EXCLUDED, PAUSE, IGNORED),
    *(HELPER, THREAD, MESSAGE, STALE_THREAD, ANALYSIS, SUGGESTING, PUBLISHED),
    *(DIGEST, FOLLOW, CORRECTION, POST),
    *(COMMAND, INBOX, UNDECRYPTED, MEMBERSHIP_TASK, ACCOUNT),
)
"""In the order of an export: no record points to a later one."""


def relative(position: Position) -> int:
    return position - rooms.first_live_position(rooms.room_at(position))


def absolute(position: int, room_id: RoomId) -> Position:
    return NO_POSITION if position == NOWHERE else Position(rooms.first_live_position(room_id) + position)
