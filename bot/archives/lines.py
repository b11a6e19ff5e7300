"""What all readers share: opening a file, JSON Lines, times and errors that name the line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from models.errors import UnbraidError


class BadLine(UnbraidError):
    """A line of a file that cannot be read."""

    def __init__(self, path: Path, number: int, cause: object) -> None:
        super().__init__(f"{path}, line {number}: {cause}. Mend or remove that line.")


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """A file's lines. Only a line feed ends one, since IRC ids are line numbers and chat may hold a CR."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
            yield file
    except OSError as error:
        raise UnbraidError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def json_objects(lines: Iterable[str], path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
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


def seconds(written: str) -> float:
    """An ISO 8601 time as seconds since the epoch. Without a zone it is UTC, on every machine."""
    time = datetime.fromisoformat(written)
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
