"""Gitter's archives from before it became a Matrix server: its tables and the pages of its REST API."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bot.archives.lines import BadLine, Record, one_room, seconds
from bot.matrix.events import list_at, storable, text_at
from models.message import Message

_COLUMNS = ("room id", "room", "time", "user id", "user name", "message id", "text")
_ROW_START = re.compile(r'\s*"?[0-9a-fA-F]{24}"?\s*([\t,;|])')
_TIMED_ROW = re.compile(r"(?:[^\t]*\t){2}\d{4}-\d\d-\d\d[T ]\d[^\t]*(?:\t[^\t]*){4}")
_HEADING_LINES = 10


def separator_of(head: Sequence[str]) -> str | None:
    """The separator of a Gitter table that starts with these lines, or None if it is no such table."""
    for line in head[:_HEADING_LINES]:
        if _TIMED_ROW.match(line):
            return "\t"
        if row := _ROW_START.match(line):
            return row[1]
    return None


def read_table(lines: Iterable[str], path: Path, separator: str) -> list[Message]:
    messages: list[Message] = []
    rooms = set()
    rows = csv.reader(lines, delimiter=separator, strict=True)
    line = 1
    try:
        for row in rows:
            is_heading = not messages and not (len(row) > 2 and re.search(r"\d:\d\d|\d{4}", row[2]))
            if not is_heading and any(map(str.strip, row)):
                if len(row) < len(_COLUMNS) or any(row[len(_COLUMNS) :]):
                    raise ValueError(f"it has {len(row)} columns, not these seven: {', '.join(_COLUMNS)}")
                room, _, sent, _, sender, message_id, text = row[: len(_COLUMNS)]
                message_id, sender = message_id.strip(), sender.strip()
                if not message_id:
                    raise ValueError("its message id is empty")
                rooms.add(room.strip())
                text = storable(text.replace("\r\n", "\n"))
                messages.append(Message(storable(message_id), seconds(sent), storable(sender), text))
            line = rows.line_num + 1
    except csv.Error as error:
        raise BadLine(path, line, f"its quotes do not match, or the file is cut short ({error})") from error
    except ValueError as error:
        raise BadLine(path, line, error) from error
    if not messages:
        raise BadLine(path, 1, f"a Gitter table has these seven columns: {', '.join(_COLUMNS)}")
    one_room(rooms, path)
    return _oldest_first(messages)


def read_rest(records: Iterable[Record], path: Path, unit: str) -> list[Message]:
    messages = []
    for number, row in records:
        try:
            time = seconds(row.get("sent"))
        except ValueError as error:
            raise BadLine(path, number, error, unit) from error
        if not (message_id := text_at(row, "id")):
            raise BadLine(path, number, "'id' is missing", unit)
        mentioned = (text_at(mention, "screenName") for mention in list_at(row, "mentions"))
        messages.append(
            Message(
                message_id,
                time,
                # Gitter drops `fromUser` when an account is deleted.
                text_at(row, "fromUser", "username") or "ghost",
                text_at(row, "text"),
                name=text_at(row, "fromUser", "displayName"),
                mentions=tuple(dict.fromkeys(filter(None, mentioned))),
                root=text_at(row, "parentId") or None,
            )
        )
    return _oldest_first(messages)


def _oldest_first(messages: Sequence[Message]) -> list[Message]:
    """Archives were fetched in pages that overlap, newest first. Gitter's ids count up with time."""
    once = {message.id: message for message in reversed(messages)}
    return sorted(once.values(), key=lambda message: (message.time, message.id))
