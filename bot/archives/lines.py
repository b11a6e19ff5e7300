"""What all readers share: opening a file, JSON Lines, times and errors that name the line."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from models.errors import UnbraidError

LARGEST_FILE = 2 * 1024**3
"""Bytes. A log is held in memory, and this is some ten million messages."""

Record = tuple[int, dict[str, Any]]
"""A JSON object and its number, counted from one."""


class BadLine(UnbraidError):
    """A line of a file, or an entry of a JSON document, that cannot be read."""

    def __init__(self, path: Path, number: int, cause: object, unit: str = "line") -> None:
        super().__init__(f"{path}, {unit} {number}: {cause}. Mend or remove that {unit}.")


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """A file's lines. Only a line feed ends one, since IRC ids are line numbers and chat may hold a CR."""
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UnbraidError(f"{path} is larger than {LARGEST_FILE // 1024**3} GiB. Cut it into parts.")
        with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            yield file
    except OSError as error:
        raise UnbraidError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def json_objects(lines: Iterable[str], path: Path) -> Iterator[Record]:
    """Each object of a JSON Lines file, with its line number counted from one."""
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BadLine(path, number, "this is not valid JSON") from error
        if not isinstance(value, dict):
            raise BadLine(path, number, "this is not a JSON object")
        yield number, value


def seconds(written: object) -> float:
    """An ISO 8601 time as seconds since the epoch. Without a zone it is UTC, on every machine."""
    try:
        time = datetime.fromisoformat(written.strip().upper() if isinstance(written, str) else "")
    except ValueError:
        raise ValueError(f"the time {written!r:.40} is not ISO 8601, such as 2024-05-01T14:02:00Z") from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def one_room(rooms: Collection[str], path: Path) -> None:
    """Threading two rooms as one would give wrong threads without a sign of it."""
    if len(rooms) > 1:
        first, second = sorted(rooms)[:2]
        raise UnbraidError(
            f"{path} mixes rooms, such as {first!r:.60} and {second!r:.60}. Give each its own file."
        )
