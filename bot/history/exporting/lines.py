"""Records as lines of JSON, and back. A message is a line of the native log; any other line has `MARK`."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from bot.core.json_fields import id_at
from bot.ingest.events import Edit, Encrypted, MessageEvent, read_event
from models.message import ThreadedMessage
from storage import rooms
from storage.database import Connection
from storage.ids import RoomId
from storage.transfer import kinds
from storage.transfer.dumping import Dump
from storage.transfer.kinds import Record, RecordKind

VERSION = 3
MARK = "unbraid"
HEADER, ERASED, END = "export", "erased", "end"

_NAMED = {kind.name: kind for kind in kinds.KINDS if kind is not kinds.MESSAGE} | {ERASED: kinds.MESSAGE}
RETIRED = ("attempt", "base_model", "model_change")
"""The kinds of line that held rooms' own models. A restore passes over them."""
_UNREAD = ("resequence_from", "has_unseen_sources", "ratings")
"""Fields that only earlier releases needed, or that follow from others."""
_OMITTED: Record = {"name": "", "mentions": [], "addressees": [], "kind": "text"}
"""What a message has if its line does not say, as it has its sender for `user_id`."""
_encode = json.JSONEncoder(check_circular=False).encode


def export(connection: Connection, room_id: RoomId | None = None) -> Iterator[str]:
    """The whole community, or one room. The same database always gives the same lines."""
    header: Record = {MARK: HEADER, "version": VERSION, "scope": "room" if room_id else "community"}
    if len(known := [room for room in rooms.every(connection) if room_id in (None, room.id)]) == 1:
        matrix_ids = [matrix_room.matrix_id for matrix_room in rooms.matrix_rooms_of(connection, known[0].id)]
        header["names"] = [name for name in (known[0].name, known[0].alias, *matrix_ids) if name]
    yield _encode(header) + "\n"
    count, opted_out = 0, set[str]()
    for kind, record in Dump(connection, room_id).records():
        if kind is kinds.OPTOUT:
            opted_out.add(record["user_id"])
        # Events that wait to be read are as the homeserver sent them, whoever has opted out.
        if not opted_out.isdisjoint(speakers_waiting(record)):
            continue
        count += 1
        if "votes" in record:
            record["ratings"] = latest_votes(record)
        yield _encode(_message(record) if kind is kinds.MESSAGE else {MARK: kind.name, **record}) + "\n"
    yield _encode({MARK: END, "records": count}) + "\n"


def latest_votes(post: Record) -> list[Record]:
    """Each person's latest vote on each scale, without its event id."""
    in_order = sorted(post.get("votes", ()), key=itemgetter("time"))
    latest = {(vote["user_id"], vote["scale"]): vote for vote in in_order}
    return [{key: vote[key] for key in vote if key != "event_id"} for _, vote in sorted(latest.items())]


def log_line(threaded: ThreadedMessage) -> str:
    """A message and its thread, and nothing else."""
    said = threaded.message
    line = _native(said.id, said.time, said.sender, said.text, threaded.thread, threaded.parent)
    return _encode(line | _given(said.name, said.reply_to)) + "\n"


def record_of(line: Record) -> tuple[RecordKind, Record]:
    """What a line stands for, not yet validated. Raises ValueError if it is no line of an export."""
    name = line.pop(MARK, None)
    kind = kinds.MESSAGE if name is None else _NAMED.get(str(name))
    if kind is None:
        raise ValueError(f"an export has no line of the kind {name!r:.40}")
    if kind is not kinds.MESSAGE:
        return kind, {field: value for field, value in line.items() if field not in _UNREAD}
    if lacking := [key for key in ("id", "time", "sender", "parent", "stored") if key not in line]:
        raise ValueError(f"a message of an export needs {lacking[0]!r}")
    stored, written = line.pop("stored"), _seconds(line.pop("time"))
    if not isinstance(stored, dict) or not isinstance(stored.get("link"), dict):
        raise ValueError("a message's 'stored' must be an object with a 'link'")
    stored["event_id"], stored["link"]["parent"] = line.pop("id"), line.pop("parent")
    exact = stored.setdefault("time", written)
    if isinstance(exact, int | float) and not written - 1 < exact < written + 1:
        raise ValueError("the message's two times disagree")
    omitted = _OMITTED | {"user_id": line["sender"]}
    return kind, omitted | stored | line | ({"text": ""} if name == ERASED else {})


def _seconds(written: Any) -> float:
    try:
        moment = datetime.fromisoformat(written)
    except (TypeError, ValueError):
        raise ValueError(f"the time {written!r:.40} is not ISO 8601, as an export writes it") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _message(record: Record) -> Record:
    take, time = record.pop, record.pop("time")
    parent = record["link"].pop("parent", None)
    line = _native(take("event_id"), time, take("sender"), take("text"), take("thread"), parent)
    line |= _given(take("name"), take("reply_to", None))
    line["room"] = take("room")
    omitted = _OMITTED | {"user_id": line["sender"]}
    if datetime.fromisoformat(line["time"]).timestamp() != time:
        record["time"] = time
    line["stored"] = {key: value for key, value in record.items() if value != omitted.get(key)}
    if line["text"]:
        return line
    del line["text"]
    return {MARK: ERASED, **line}


def _native(id: str, time: float, sender: str, text: str, thread: int, parent: str | None) -> Record:
    when = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
    return {"id": id, "time": when, "sender": sender, "text": text, "thread": thread, "parent": parent}


def _given(name: str, reply_to: str | None) -> Record:
    return {key: value for key, value in (("name", name), ("reply_to", reply_to)) if value}


def speakers_waiting(record: Record) -> list[str]:
    """Whose words an event holds that the bot has yet to read."""
    raw: Any = record.get("item", record.get("event"))
    event = read_event(raw) if raw else None
    if isinstance(event, MessageEvent):
        return [event.user, event.message.sender]
    return [id_at(raw, "sender")] if isinstance(event, Edit | Encrypted) else []
