"""Reads fields of untrusted JSON. A field that is missing or has the wrong type counts as empty."""

from typing import Any

from models.text import LAST_SECOND, storable

Json = dict[str, Any]

LONGEST_ID = 255
"""The specification's limit for event, room and user ids."""
_LONGEST_NAME = 100


def value_at(raw: object, *path: str) -> Any:
    for key in path:
        raw = raw.get(key) if isinstance(raw, dict) else None
    return raw


def object_at(raw: object, *path: str) -> Json:
    value = value_at(raw, *path)
    return value if isinstance(value, dict) else {}


def list_at(raw: object, *path: str) -> list[Any]:
    value = value_at(raw, *path)
    return value if isinstance(value, list) else []


def text_at(raw: object, *path: str) -> str:
    value = value_at(raw, *path)
    return storable(value) if isinstance(value, str) else ""


def id_at(raw: object, *path: str) -> str:
    value = text_at(raw, *path)
    return value if len(value) <= LONGEST_ID else ""


def name_at(raw: object, *path: str) -> str:
    return " ".join(text_at(raw, *path).split())[:_LONGEST_NAME]


def seconds_at(raw: object, *path: str) -> float | None:
    """A number of milliseconds, as seconds within the calendar's range."""
    value = value_at(raw, *path)
    return min(max(value, 0), LAST_SECOND * 1000) / 1000 if type(value) is int else None
