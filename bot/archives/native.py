"""Unbraid's own log: JSON Lines with id, time, sender, text, and optionally name, reply_to and thread."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bot.archives.lines import BadLine, Record, seconds
from bot.matrix.events import storable
from models.message import Message


def read(records: Iterable[Record], path: Path, unit: str) -> list[Message]:
    """In the file's order, whatever the times say. A message that is repeated counts once."""
    found: dict[str, Message] = {}
    for number, row in records:
        try:
            message = Message(
                _needed(row, "id"),
                seconds(row["time"]),
                "" if row["sender"] == "" else _needed(row, "sender"),
                _text(row["text"]),
                name=_label(row, "name") or "",
                reply_to=_label(row, "reply_to"),
                thread=_label(row, "thread"),
            )
        except KeyError as error:
            cause = f"{error} is missing; a message has id, time, sender and text"
            raise BadLine(path, number, cause, unit) from error
        except ValueError as error:
            raise BadLine(path, number, error, unit) from error
        earlier = found.setdefault(message.id, message)
        if earlier is not message and earlier != message:
            raise BadLine(path, number, f"an earlier message has the id {message.id!r:.60} too", unit)
    return list(found.values())


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("'text' must be a string")
    return storable(value)


def _label(row: dict[str, Any], key: str) -> str | None:
    """A whole number stands for its digits. Data frames write it as 7.0 in a column that has gaps."""
    value = row.get(key)
    if value is None:
        return None
    if isinstance(value, str):
        return storable(value) or None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return str(int(value))
    raise ValueError(f"{key!r} must be a string or a whole number")


def _needed(row: dict[str, Any], key: str) -> str:
    value = _label(row, key)
    if value is None:
        raise KeyError(key)
    return value
