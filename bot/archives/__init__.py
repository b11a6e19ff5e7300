"""Chat logs in, messages out. A log's format is told from its content, never from its file name."""

from itertools import chain
from pathlib import Path

from bot.archives import gitter, irc, native
from bot.archives.lines import open_lines
from models.errors import UnbraidError
from models.message import Message

FORMATS = "an IRC log, JSON Lines with id, time, sender and text, a Gitter archive or a Matrix export"
_HEAD = 200
"""How many lines are looked at to tell the format."""


def read_log(path: Path | str) -> list[Message]:
    """The chat messages of one room's log, in the order of the conversation."""
    path = Path(path)
    with open_lines(path) as lines:
        head: list[str] = []
        for line in lines:
            head.append(line)
            if len(head) >= _HEAD:
                break
        whole = chain(head, lines)
        first = next((line.lstrip() for line in head if line.strip()), "")
        if first.startswith("{"):
            return native.read(whole, path)
        if gitter.is_table(head):
            return gitter.read_table(whole, path)
        if dialect := irc.dialect_of(head):
            return irc.read(whole, path, dialect)
        if not first:
            return []
    raise UnbraidError(f"{path} is not a chat log that Unbraid knows. Give it {FORMATS}.")
