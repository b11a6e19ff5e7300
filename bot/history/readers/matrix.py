"""Matrix events, from Element's JSON export or one on each line, read as the live bot reads them."""

from collections import Counter
from collections.abc import Iterable

from bot.core.json_fields import Json, id_at, name_at, seconds_at, text_at, value_at
from bot.history.readers.parts import Format, LogFile, RoomPart, check_text
from bot.history.readers.records import JsonRecord
from bot.ingest.content import POLLS
from bot.ingest.events import (
    MESSAGE_TYPES,
    Edit,
    Encrypted,
    MemberEvent,
    MessageEvent,
    Reaction,
    Redaction,
    StateEvent,
    bundled_edit,
    read_event,
)
from models.errors import UnbraidError
from models.text import counted

REDACTED, _ENCRYPTED, _OTHER = "redacted message", "encrypted message", "other event"
_WHO_MAY_READ = ("m.room.create", "m.room.history_visibility", "m.room.encryption")
_MESSAGES = (*MESSAGE_TYPES, "m.room.encrypted")
_SECONDS = range(300_000_001, 4_200_000_000)
"""As milliseconds, these would all be in early 1970."""


def read(records: Iterable[JsonRecord], log: LogFile) -> None:
    pages: dict[RoomPart, Json] = {}
    unseen_replies = Counter[str]()
    for line, raw, page in records:
        if type(count := value_at(raw, "unsigned", "m.relations", "m.thread", "count")) is int:
            unseen_replies[id_at(raw, "event_id")] += count
        if text_at(raw, "content", "m.relates_to", "rel_type") == "m.thread":
            unseen_replies[id_at(raw, "content", "m.relates_to", "event_id")] -= 1
        key = id_at(raw, "room_id") or id_at(page, "room_id") or name_at(page, "room_name") or None
        part = log.part(Format.MATRIX, key)
        pages[part] = page
        try:
            _read_event(_with_milliseconds(raw, log), line, part, log)
        except ValueError as error:
            log.report.bad(line, error)
    for part, page in pages.items():
        if part.times and max(part.times) < _SECONDS.start:
            log.report.remark(
                None, "its times are before 1980. Check that origin_server_ts is in milliseconds"
            )
        part.name = name_at(page, "room_name") or part.name
    _adopt_roomless(log)
    if missing := (+unseen_replies).total():
        lacking = counted(missing, "reply", "replies")
        log.report.remark(None, f"the export lacks {lacking} in threads. `unbraid backfill` can fetch them")
    if encrypted := log.report.skipped[_ENCRYPTED]:
        advice = "Export the room from a client that has the keys"
        if not log.messages:
            raise UnbraidError(f"{log.source.name} holds only encrypted messages. {advice}.")
        log.report.remark(None, f"{encrypted:,} of its messages cannot be decrypted. {advice}")


def _adopt_roomless(log: LogFile) -> None:
    """Events from a sync name no room. Among the events of one room, they are that room's."""
    ids = [key for key in log.parts if key and key.startswith("!")]
    if len(ids) == 1 and len(log.parts) == 2:
        for part in log.parts.values():
            part.key = ids[0]


def _with_milliseconds(raw: Json, log: LogFile) -> Json:
    """Data frames and spreadsheets write the time again in their own way, and some tools write seconds."""
    time = raw.get("origin_server_ts")
    if time is None or (type(time) is int and time not in _SECONDS):
        return raw
    return raw | {"origin_server_ts": round(log.dates.seconds(time) * 1000)}


def _read_event(raw: Json, line: int, part: RoomPart, log: LogFile) -> None:
    match read_event(raw):
        case MessageEvent() if text_at(raw, "content", "msgtype") == "m.bad.encrypted":
            log.skip(_ENCRYPTED)
        case MessageEvent(message) as event:
            log.add(part, line, message, message.id, event)
            if edit := bundled_edit(raw):
                _revise(edit, part)
        case Edit() as edit:
            _revise(edit, part)
            log.skip("edit")
        case Redaction(target):
            part.redacted.add(target)
            log.skip("redaction")
        case MemberEvent():
            _add_state(raw, line, part, log)
            log.skip("membership event")
        case StateEvent(kind, _, content):
            if kind == "m.room.name":
                part.name = name_at(content, "name") or part.name
            elif kind == "m.room.canonical_alias":
                part.name = part.name or name_at(content, "alias") or None
            elif kind in _WHO_MAY_READ:
                part.settings.append((seconds_at(raw, "origin_server_ts") or 0, raw))
                _add_state(raw, line, part, log)
            log.skip(_OTHER)
        case Reaction():
            log.skip("reaction")
        case Encrypted():
            log.skip(_ENCRYPTED)
        case None:
            what = _why_unread(raw)
            if what == REDACTED:
                # An older export may still hold its text.
                part.redacted.add(id_at(raw, "event_id"))
            log.skip(what)


def _add_state(raw: Json, line: int, part: RoomPart, log: LogFile) -> None:
    """It takes its place among the messages, since it holds for those after it."""
    time = seconds_at(raw, "origin_server_ts") or (part.times[-1] if part.times else 0)
    mark = id_at(raw, "event_id") or f"{raw['state_key']} {raw.get('content')} {time}"
    part.add(log.spool.add((raw,)), line, time, mark, mark)


def _revise(edit: Edit, part: RoomPart) -> None:
    check_text(edit.text)
    part.edits.append(edit)


def _why_unread(raw: Json) -> str:
    """Raises ValueError where the event is not as a server sends it."""
    if not (kind := text_at(raw, "type")):
        raise ValueError("'type' is missing, so this is no Matrix event")
    if kind not in _MESSAGES or "state_key" in raw:
        return _OTHER
    for key in ("event_id", "sender"):
        if not id_at(raw, key):
            raise ValueError(f"{key!r} is missing or is no id")
    if seconds_at(raw, "origin_server_ts") is None:
        raise ValueError("'origin_server_ts' is missing")
    if not isinstance(raw.get("content"), dict):
        raise ValueError("'content' is missing or is no object")
    needs_body = raw["content"] and kind not in ("m.room.encrypted", *POLLS)
    if needs_body and not isinstance(raw["content"].get("body"), str):
        raise ValueError("its 'body' is missing or is no string")
    return "empty message" if raw["content"] else REDACTED
