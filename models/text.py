"""Small helpers that every interface uses to write text."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from unicodedata import bidirectional

DAY = 86_400
LAST_SECOND = 253_402_214_400
"""In the year 9999, where `datetime` ends."""
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"
"""Letters and signs that are drawn as empty space."""
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""Escape codes, and the marks that reverse the direction of what follows."""


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def isolated(name: str) -> str:
    """A name that cannot reorder the words around it, even if it is written from right to left."""
    name = _DIRECTION_MARKS.sub("", name)
    is_right_to_left = not name.isascii() and any(bidirectional(each) in ("R", "AL", "AN") for each in name)
    return f"\u2068{name}\u2069" if is_right_to_left else name


def one_line(words: str, limit: int) -> str:
    flat = " ".join(words[: limit * 8].split())
    return flat if len(flat) <= limit and len(words) <= limit * 8 else flat[: limit - 1].rstrip() + "…"


def has_ink(text: str) -> bool:
    """Whether anything of it can be seen."""
    return any(unicodedata.category(each)[0] in "LNPS" and each not in _BLANKS for each in text)


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and UTF-8 has no lone surrogates."""
    return text if text.isprintable() else _UNSTORABLE.sub("\ufffd", text)


def printable(text: str) -> str:
    """The text with line breaks kept and every other control character made visible."""
    if text.isprintable():
        return text
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n")).expandtabs(4)


def printable_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def duration(seconds: float) -> str:
    for size, unit in ((2 * DAY, "days"), (2 * 3600, "h"), (2 * 60, "min")):
        if seconds >= size:
            return f"{round(2 * seconds / size)} {unit}"
    return f"{max(round(seconds), 1)} s"


def iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def table(rows: Sequence[Sequence[str]]) -> str:
    """A plain table whose first column is aligned left, and whose other columns are aligned right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            [row[0] + " " * (widths[0] - _width(row[0])), *map(str.rjust, row[1:], widths[1:])]
        ).rstrip()
        for row in rows
    )
    return "\n".join(lines) + "\n"


def _width(cell: str) -> int:
    """The two marks that isolate a right-to-left name take no space."""
    return len(cell) - 2 * cell.count("\u2068")
