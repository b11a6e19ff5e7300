"""Gitter's archives from before it became a Matrix server."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from bot.archives.lines import BadLine, seconds
from models.message import Message


def is_table(head: Sequence[str]) -> bool:
    return any(line.count("\t") >= 6 and line.split("\t")[2].endswith("Z") for line in head[:5])


def read_table(lines: Iterable[str], path: Path) -> list[Message]:
    found: dict[str, Message] = {}
    rows = csv.reader(lines, delimiter="\t")
    try:
        for row in filter(None, rows):
            _, _, sent, _, sender, message_id, text = row
            found.setdefault(message_id, Message(message_id, seconds(sent), sender, text))
    except (csv.Error, ValueError) as error:
        raise BadLine(path, rows.line_num, error) from error
    return sorted(found.values(), key=lambda message: (message.time, message.id))
