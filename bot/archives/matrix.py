"""Matrix events, from Element's JSON export or one on each line, read as the live bot reads them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from bot.archives.lines import Record, one_room
from bot.matrix.events import (
    Edit,
    Encrypted,
    Json,
    Member,
    Redaction,
    Said,
    id_at,
    read_event,
    seconds_at,
    text_at,
    value_at,
    with_name,
)
from models.errors import UnbraidError
from models.message import Message


def read(records: Iterable[Record], path: Path) -> list[Message]:
    """The messages as the room shows them now: with their last edits, and without the redacted ones."""
    raws = _oldest_first([raw for _, raw in records])
    one_room({id_at(raw, "room_id") for raw in raws} - {""}, path)
    names: dict[str, str] = {}
    said: dict[str, tuple[Message, str]] = {}
    edits: list[Edit] = []
    redacted: set[str] = set()
    encrypted = False
    for raw in raws:
        match read_event(raw):
            case Said() as event:
                said.setdefault(event.message.id, (with_name(event, names), event.user))
                # The server bundles the last edit, which may lie outside the exported stretch.
                if isinstance(
                    bundled := read_event(value_at(raw, "unsigned", "m.relations", "m.replace")), Edit
                ):
                    edits.append(bundled)
            case Edit() as edit:
                edits.append(edit)
            case Redaction(target):
                redacted.add(target)
            case Member(user, "join", name):
                names[user] = name
            case Encrypted():
                encrypted = True
    if encrypted and not said:
        raise UnbraidError(
            f"{path} holds only encrypted messages. Export the room from a client that has the keys."
        )
    if not (said or edits) and any(text_at(raw, "content", "body").strip() for raw in raws):
        raise UnbraidError(
            f"{path}: no event has an event_id, a sender and an origin_server_ts in whole milliseconds. "
            "Give the events as the server sent them."
        )
    for edit in sorted(edits, key=lambda edit: (edit.time, edit.id)):
        message, user = said.get(edit.target, (None, ""))
        if message and user == edit.user and edit.id not in redacted:
            said[edit.target] = (replace(message, text=edit.text), edit.user)
    return [message for message, _ in said.values() if message.id not in redacted]


def _oldest_first(raws: Sequence[Json]) -> Sequence[Json]:
    """The server's order counts, since senders' clocks differ, but a dump that paged backwards is turned."""
    times = filter(None, (seconds_at(raw, "origin_server_ts") for raw in raws))
    backwards = sum((later < earlier) - (later > earlier) for earlier, later in pairwise(times))
    return raws[::-1] if backwards > 0 else raws
