"""The objects of a JSON file, whether it holds one on each line or lists of them."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from bot.archives.lines import BadLine, Record, json_objects
from models.errors import UnbraidError

_LISTS = ("messages", "chunk")
"""Where Element's export and the Matrix API keep their events."""
_SPACE = re.compile(r"\s*")


def json_records(lines: Iterable[str], path: Path) -> tuple[Iterator[Record], str]:
    """The objects, and what their numbers count: "line" or "entry"."""
    lines = iter(lines)
    head = []
    for line in lines:
        head.append(line)
        if not line.isspace():
            break
    start = head[-1].strip()
    spans_lines = start == "{" or (
        start.startswith("{") and start.endswith((",", "[")) and not start.endswith("},")
    )
    if start.startswith("[") or spans_lines or _holds_list(start):
        return _entries("".join(chain(head, lines)), path), "entry"
    return json_objects(chain(head, lines), path), "line"


def _holds_list(line: str) -> bool:
    """Inside a JSON string these quotes would be escaped, so this finds only keys."""
    return any(re.search(rf'"{key}"\s*:\s*\[', line) for key in _LISTS)


def _entries(text: str, path: Path) -> Iterator[Record]:
    for number, entry in enumerate(chain.from_iterable(map(_listed, _documents(text, path))), 1):
        if not isinstance(entry, dict):
            raise BadLine(path, number, "this is not a JSON object", "entry")
        yield number, entry


def _documents(text: str, path: Path) -> Iterator[object]:
    """Pages of an API may stand one after another."""
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, space.end())
        except json.JSONDecodeError as error:
            cause = f"this is not valid JSON at column {error.colno}; the file may be cut short"
            raise BadLine(path, error.lineno, cause) from error
        except (RecursionError, ValueError) as error:
            raise UnbraidError(
                f"{path} holds JSON that is too deep, or a number too long, for a chat log."
            ) from error
        yield document


def _listed(document: object) -> list[object]:
    if isinstance(document, dict):
        return next((document[key] for key in _LISTS if isinstance(document.get(key), list)), [document])
    return document if isinstance(document, list) else [document]
