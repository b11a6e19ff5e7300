"""The records of an export. Each is a row, with the rows that belong to it, and no key of one database.

The fields listed here are the format in docs/history.md. A column that is not listed is not exported.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from sqlalchemy import Column, ColumnElement, Table

from storage import rooms, tables
from storage.exclusions import Exclusion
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
    """The column by which its parts point to it."""
    single: bool = False
    """A part that is one object or absent, and not a list."""
    implied: Record = field(default_factory=dict)
    """The columns whose values follow from the kind, where a table holds several kinds."""
    only: tuple[ColumnElement[bool], ...] = ()
    """What else tells its rows from the table's others."""
    may_exist: bool = False
    """Whether a restore may find the row there already, and then leaves it."""

    @cached_property
    def columns(self) -> list[Column[Any]]:
        return [self.table.c[REFERENCES.get(field, field)] for field in self.fields]

    @cached_property
    def conditions(self) -> list[ColumnElement[bool]]:
        return [*self.only, *(self.table.c[name] == value for name, value in self.implied.items())]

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


_CHAPTER = (
    "matrix_id room peer account joined listening encrypted history creators power successor backfill_from"
)
_THREAD = (
    "room number size first_position last_position first_time last_time merged_into"
    " given_title given_state given_answer given_text given_faq state asked_at answered_at"
)
_MESSAGE = (
    "position room chapter event_id time user_id sender name text mentions addressees reply_to root label"
    " history thread kind"
)
_CORRECTION = (
    "id room position time user_id by_moderator via action thread target horizon undone_at undone_by event_id"
    " chapter history"
)
_OF_MESSAGE = (
    RecordKind("link", tables.links, "thread parent confidence origin model chances", single=True),
    RecordKind("sentences", tables.sentences, "start stop move sequence opens"),
    RecordKind("edits", tables.edits, "event_id time text"),
    RecordKind("alias", tables.aliases, "event_id", single=True),
)
_OF_CORRECTION = (
    RecordKind("moved", tables.corrected_messages, "position"),
    RecordKind("settings", tables.corrected_settings, "thread name old new"),
)
_OF_POST = (
    RecordKind("shown", tables.post_messages, "position quoted"),
    RecordKind("askers", tables.askers, "user_id"),
    RecordKind(
        "votes",
        tables.votes,
        "event_id user_id scale value reason bad_case time horizon chapter history versions",
    ),
    RecordKind("suggestion", tables.suggestions, "question answer", single=True),
    # Of the outbox only these leave: a waiting reply quotes people, or holds a login link.
    RecordKind(
        "redaction",
        tables.outbox,
        "chapter asker needs_encryption not_before",
        single=True,
        only=(tables.outbox.c.content.is_(None),),
    ),
)
_POST = "id transaction_id account time room thread model chapter event_id withdrawn"
_NOT_REDACTED = tables.excluded_events.c.reason != Exclusion.REDACTED.value

KINDS = (
    ROOM := RecordKind("room", tables.rooms, "id name alias mode next_position next_thread next_sequence"),
    # A Matrix room that only a backfill has read.
    EARLIER := RecordKind("earlier_chapter", tables.matrix_rooms, _CHAPTER, implied={"backfill_only": True}),
    MATRIX_ROOM := RecordKind("chapter", tables.matrix_rooms, _CHAPTER, implied={"backfill_only": False}),
    OPTOUT := RecordKind("optout", tables.optouts, "user_id time"),
    OPTIN := RecordKind("optin", tables.optins, "user_id time"),
    MEMBER := RecordKind("member", tables.members, "chapter user_id membership name"),
    MEMBERSHIP := RecordKind("membership", tables.memberships, "chapter user_id membership since until"),
    RecordKind(
        "redacted", tables.excluded_events, "room event_id", implied={"reason": Exclusion.REDACTED.value}
    ),
    RecordKind("excluded", tables.excluded_events, "room event_id reason", only=(_NOT_REDACTED,)),
    RecordKind("pause", tables.pauses, "room began ended"),
    RecordKind("ignored", tables.ignored, "room sender"),
    RecordKind("helper", tables.helpers, "room user_id"),
    RecordKind("thread", tables.threads, _THREAD, implied={"stale": False}, may_exist=True),
    MESSAGE := RecordKind("message", tables.messages, _MESSAGE, _OF_MESSAGE, "position"),
    # It comes after its messages, since a running bot works out its state as soon as it is there.
    RecordKind("unsettled_thread", tables.threads, _THREAD, implied={"stale": True}, may_exist=True),
    RecordKind("analysis", tables.analyses, "room thread model digest data", may_exist=True),
    RecordKind("suggesting", tables.suggesting_rooms, "room since"),
    RecordKind("published", tables.published_rooms, "room"),
    DIGEST := RecordKind(
        "digest", tables.digests, "room user_id period minute due since was_sent weekday zone"
    ),
    FOLLOW := RecordKind("follow", tables.follows, "room thread user_id stage answer told_at"),
    CORRECTION := RecordKind("correction", tables.corrections, _CORRECTION, _OF_CORRECTION, "correction_id"),
    POST := RecordKind("post", tables.posts, _POST, _OF_POST, "post_id"),
    COMMAND := RecordKind("command", tables.commands, "event_id edit", may_exist=True),
    INBOX := RecordKind("inbox", tables.inbox, "chapter place item"),
    UNDECRYPTED := RecordKind(
        "undecrypted", tables.undecrypted, "chapter event_id session_id position time event"
    ),
    RecordKind("errand", tables.membership_tasks, "account target action via peer time", may_exist=True),
    ACCOUNT := RecordKind("account", tables.accounts, "user_id first_run device_id sync_token"),
)
"""In the order of an export: no record points to a later one."""


def relative(position: Position) -> int:
    return position - rooms.first_live_position(rooms.room_at(position))


def absolute(position: int, room_id: RoomId) -> Position:
    return NO_POSITION if position == NOWHERE else Position(rooms.first_live_position(room_id) + position)
