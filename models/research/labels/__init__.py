"""Labels and their readers. README.md has the formats and the guides. The first bad line is an error."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from models.errors import UnbraidError
from models.message import Message

LABELS = Path(__file__).parent
"""The project's own labels: pointers into the data folder, all of them model-labelled."""
ReadLog = Callable[[Path], Sequence[Message]]
"""Gives the messages of a chat log. Its readers know Matrix, and so are not part of `models`."""


class BadLine(UnbraidError):
    def __init__(self, path: Path, number: int, cause: object) -> None:
        super().__init__(f"{path}, line {number}: {cause}. Correct or remove that line.")


def messages_by_id(data: Path, read_log: ReadLog) -> Callable[[str], dict[str, Message]]:
    """Looks up a file of the data folder, and reads each only once."""
    return cache(lambda file: {message.id: message for message in read_log(data / file)})


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers counted from one."""
    try:
        lines = path.read_text("utf-8-sig", "replace").split("\n")
    except OSError as error:
        raise UnbraidError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return ((number, line) for number, line in enumerate(lines, 1) if line.strip())


def json_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in numbered_lines(path):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BadLine(path, number, "this is not valid JSON") from error
        if not isinstance(value, dict):
            raise BadLine(path, number, "this is not a JSON object")
        yield number, value
