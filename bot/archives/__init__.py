"""Chat logs in, messages out. A log's format is told from its content, never from its file name."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path

from bot.archives import gitter, irc, matrix, native
from bot.archives.lines import open_lines
from bot.archives.records import json_records
from models.errors import UnbraidError
from models.message import Message

FORMATS = "an IRC log, a Gitter archive, a Matrix export, or JSON Lines with id, time, sender and text"
LONGEST_TEXT = 1_000_000
"""Characters in one message. Matrix allows 65,536 bytes."""
_HEAD = 1000
"""How many lines are looked at to tell the format."""
_JSON_START = re.compile(r"\s*(?:\{|\[\s*(?:[{\]]|\Z))")


def read_log(path: Path | str) -> list[Message]:
    """The chat messages of one room's log, in the order of the conversation."""
    path = Path(path)
    with open_lines(path) as lines:
        head = list(islice(lines, _HEAD))
        messages = _read(head, chain(head, lines), path)
    for message in messages:
        if len(message.text) > LONGEST_TEXT:
            raise UnbraidError(
                f"{path}: message {message.id!r:.60} is longer than {LONGEST_TEXT:,} characters. Shorten it."
            )
    return messages


def _read(head: Sequence[str], lines: Iterable[str], path: Path) -> list[Message]:
    first = next((line for line in head if not line.isspace()), "")
    if "\0" in first[:100]:
        raise UnbraidError(f"{path} is not UTF-8 text. Unpack it, or save it as UTF-8.")
    if len(head) == 1 and "\r" in first.strip():
        raise UnbraidError(f"{path} ends its lines with CR alone. Save it with LF or CRLF.")
    if _JSON_START.match(first):
        return _read_json(lines, path)
    if separator := gitter.separator_of(head):
        return gitter.read_table(lines, path, separator)
    if dialect := irc.dialect_of(head):
        return irc.read(lines, path, dialect)
    if any(line.startswith('{"') for line in head):
        # JSON Lines under something else: the reader names the line.
        return _read_json(lines, path)
    if not any(map(str.strip, lines)):
        return []
    raise UnbraidError(f"{path} is not a chat log that Unbraid knows. Give it {FORMATS}.")


def _read_json(lines: Iterable[str], path: Path) -> list[Message]:
    records, unit = json_records(lines, path)
    first = next(records, None)
    if first is None:
        return []
    keys, records = first[1].keys(), chain([first], records)
    if "sent" in keys and "time" not in keys:
        return gitter.read_rest(records, path, unit)
    if "type" in keys and "text" not in keys and ("event_id" in keys or "content" in keys):
        return matrix.read(records, path)
    return native.read(records, path, unit)
