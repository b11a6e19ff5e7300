"""Reads label files strictly: the first bad line is an error."""

import json
from collections.abc import Iterator
from pathlib import Path

from bot.core.json_fields import Json
from bot.history.readers.sources import Source
from models.errors import UnbraidError


class BadLine(UnbraidError):
    def __init__(self, path: Path, number: int, cause: object) -> None:
        super().__init__(f"{path}, line {number}: {cause}. Correct or remove that line.")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers counted from one."""
    return ((number, line) for number, line in enumerate(Source(path).lines(), 1) if not line.isspace())


def json_objects(path: Path) -> Iterator[tuple[int, Json]]:
    for number, line in numbered_lines(path):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise BadLine(path, number, "this is not valid JSON") from error
        if not isinstance(value, dict):
            raise BadLine(path, number, "this is not a JSON object")
        yield number, value
