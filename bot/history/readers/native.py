"""Unbraid's own log: JSON Lines with id, time, sender and text, and a few optional keys."""

from collections.abc import Iterable
from dataclasses import replace

from bot.core.json_fields import Json, id_at, list_at, name_at, text_at, value_at
from bot.history.readers.parts import Format, LogFile, RoomPart
from bot.history.readers.records import JsonRecord
from bot.ingest.events import Edit, MessageEvent
from models.message import Message, MessageKind
from models.text import storable
from storage.room_values import VISIBILITIES

KEYS = ("id", "time", "sender", "text")
OWN_LINE = "unbraid"
"""The key of the lines of an export that are no messages."""


def read(records: Iterable[JsonRecord], log: LogFile) -> None:
    previous = Message("", 0, "", "")
    for line, row, _ in records:
        if OWN_LINE in row and "text" not in row:
            if row[OWN_LINE] == "room":
                log.part(Format.NATIVE, _room(row)).name = name_at(row, "name") or None
            elif row[OWN_LINE] == "redacted":
                log.part(Format.NATIVE, _room(row)).redacted.add(id_at(row, "event_id"))
            log.understood += 1
            continue
        try:
            if not ("id" in row and "time" in row and "sender" in row and "text" in row):
                row = in_lower_case(row)
            message = _message(row, log)
            part = log.part(Format.NATIVE, _room(row))
            event = _exported(message, row["stored"], part) if isinstance(row.get("stored"), dict) else None
            mark = message.id, message.time, message.sender
            log.add(part, line, event.message if event else message, mark, event)
        except KeyError as error:
            log.report.bad(line, f"{error} is missing; a message has id, time, sender and text")
        except ValueError as error:
            log.report.bad(line, error)
        else:
            part.rewinds += (previous.reply_to == message.id) - (message.reply_to == previous.id)
            previous = message


def in_lower_case(row: Json) -> Json:
    return {key.strip().lower(): value for key, value in row.items()} | row


def _message(row: Json, log: LogFile) -> Message:
    message_id, time = _needed(row, "id"), log.dates.seconds(row["time"])
    sender = "" if row["sender"] == "" else _needed(row, "sender")
    if not isinstance(row["text"], str):
        raise ValueError("'text' must be a string")
    return Message(
        message_id,
        time,
        sender,
        storable(row["text"]),
        name=name_at(_label(row, "name")),
        reply_to=_label(row, "reply_to"),
        thread=_label(row, "thread"),
    )


def _exported(message: Message, stored: Json, part: RoomPart) -> MessageEvent:
    """An export also says who may see a message, and has the edits that a later redaction may take back."""
    user = id_at(stored, "user_id") or message.sender
    for version in list_at(stored, "edits"):
        event_id, time, text = id_at(version, "event_id"), value_at(version, "time"), text_at(version, "text")
        if event_id == message.id:
            message = replace(message, text=text)
        elif isinstance(time, int | float):
            part.edits.append(Edit(event_id, time, user, message.id, text))
    kind, mentions = MessageKind(stored.get("kind", "text")), tuple(map(id_at, list_at(stored, "mentions")))
    visibility = text_at(stored, "history")
    return MessageEvent(
        replace(message, kind=kind, mentions=mentions),
        user,
        visibility if visibility in VISIBILITIES else None,
        id_at(stored, "chapter") or None,
    )


def _room(row: Json) -> str | None:
    """Other programs keep all sorts of things under this key."""
    try:
        return _label(row, "room")
    except ValueError:
        return None


def _label(row: Json, key: str) -> str | None:
    """A whole number stands for its digits. Data frames write it as 7.0 in a column that has gaps."""
    value = row.get(key)
    if value is None:
        return None
    if isinstance(value, str):
        return storable(value) or None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    raise ValueError(f"{key!r} must be a string or a whole number")


def _needed(row: Json, key: str) -> str:
    value = _label(row, key)
    if value is None:
        raise KeyError(key)
    return value
