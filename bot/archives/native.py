"""Unbraid's own log: JSON Lines with id, time, sender, text, and optionally reply_to and thread."""

from collections.abc import Iterable
from pathlib import Path

from bot.archives.lines import BadLine, json_objects, seconds
from models.message import Message


def read(lines: Iterable[str], path: Path) -> list[Message]:
    messages = []
    for number, row in json_objects(lines, path):
        reply_to, thread = row.get("reply_to"), row.get("thread")
        try:
            messages.append(
                Message(
                    str(row["id"]),
                    seconds(row["time"]),
                    row["sender"],
                    row["text"],
                    reply_to=None if reply_to is None else str(reply_to),
                    thread=None if thread is None else str(thread),
                )
            )
        except KeyError as error:
            raise BadLine(path, number, f"the key {error} is missing") from error
        except (TypeError, ValueError) as error:
            raise BadLine(path, number, error) from error
    return messages
