"""Unbraid's own log: JSON Lines with id, time, sender and text, and a few optional keys."""

from collections.abc import Iterable

from bot.core.json_fields import Json, name_at
from bot.core.text import storable
from bot.history.readers.parts import Format, LogFile
from bot.history.readers.records import Record
from models.message import Message

KEYS = ("id", "time", "sender", "text")
OWN_LINE = "unbraid"
"""The key of the lines of an export that are no messages."""


def read(records: Iterable[Record], log: LogFile) -> None:
    previous = Message("", 0, "", "")
    for line, row, _ in records:
        if OWN_LINE in row and "text" not in row:
            if row[OWN_LINE] == "room":
                log.part(Format.NATIVE, _room(row)).name = name_at(row, "name") or None
            log.understood += 1
            continue
        try:
            if not ("id" in row and "time" in row and "sender" in row and "text" in row):
                row = in_lower_case(row)
            message = _message(row, log)
            part = log.part(Format.NATIVE, _room(row))
            log.add(part, line, message, (message.id, message.time, message.sender))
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
        name=_label(row, "name") or "",
        reply_to=_label(row, "reply_to"),
        thread=_label(row, "thread"),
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
