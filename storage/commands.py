"""The commands that the bot has acted on, so that none runs twice and an edit can mend one."""

import hashlib
from typing import NamedTuple

from sqlalchemy import bindparam, select, union_all, update

from models.message import Message
from storage.database import Connection, first_as, insert_new
from storage.tables import commands, corrections, votes


class PastCommand(NamedTuple):
    """It keeps neither the sender nor the words, only enough to tell whether they are the same."""

    event_id: str
    had_effect: bool
    sender_digest: str | None
    text_digest: str | None
    reply_to: str | None
    root: str | None
    edit: str | None

    def is_from(self, sender: str) -> bool:
        return self.sender_digest == _digest(self.event_id, sender)

    def reads(self, text: str) -> bool:
        return self.text_digest == _digest(self.event_id, text)


_GET = select(commands).where(commands.c.event_id == bindparam("event"))
_EDITED_BY = select(commands.c.event_id).where(commands.c.edit == bindparam("event"))
_TRACES = union_all(
    *(
        select(column).where(column == bindparam("event"))
        for column in (commands.c.edit, votes.c.event_id, corrections.c.event_id)
    )
)
_RECORD = update(commands).where(commands.c.event_id == bindparam("event"))


def first_delivery(connection: Connection, event_id: str) -> bool:
    """Note a command or an edit of one, and tell whether it is new."""
    return connection.execute(insert_new(connection, commands), {"event_id": event_id}).rowcount == 1


def get(connection: Connection, event_id: str) -> PastCommand | None:
    return first_as(PastCommand, connection, _GET, event=event_id)


def record(connection: Connection, message: Message, *, had_effect: bool) -> None:
    digests = {
        "sender_digest": _digest(message.id, message.sender),
        "text_digest": _digest(message.id, message.text),
    }
    relation = {"reply_to": message.reply_to, "root": message.root}
    connection.execute(_RECORD, {"event": message.id, "had_effect": had_effect, **digests, **relation})


def set_edit(connection: Connection, event_id: str, edit: str | None) -> None:
    """Note that the words which are stored for a command came from an edit."""
    connection.execute(_RECORD, {"event": event_id, "edit": edit})


def edited_by(connection: Connection, edit: str) -> str | None:
    """The command whose stored words came from this edit."""
    found: str | None = connection.scalar(_EDITED_BY, {"event": edit})
    return found


def left_a_trace(connection: Connection, event_id: str) -> bool:
    """Whether an event gave a rating, a correction, or the words of either."""
    return connection.execute(_TRACES, {"event": event_id}).first() is not None


def _digest(event_id: str, value: str) -> str:
    return hashlib.sha256(f"{event_id} {value}".encode()).hexdigest()[:16]
