"""Recognises files that are often mistaken for a supported log, so that a refusal can name the cause."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

from bot.history.readers.problems import NotALog

FORMATS = "an IRC log, a Gitter archive, a Matrix export, or JSON Lines with id, time, sender and text"
_EXPORT_AS_JSON = "Export the room again, and choose JSON as the format."
# Element starts each line with the date and time in the user's locale, then " - ".
_ELEMENT_TEXT = re.compile(
    r"(?!\d{4}-)[^<\[{\t]{0,24}\d{4}[^<\t]{1,16}?\d\d?[:.]\d\d[:.]\d\d"
    r"(?:\s?[AaPp]\.?\s?[Mm]\.?)? - (?![A-Z]+ - )\S"
)
_HTML = re.compile(r"\s*<(?:!doctype html|html)\b", re.IGNORECASE)
_TABLE_ROWS = 5


def unknown_format(name: str, detail: str = "") -> NotALog:
    cause = f"is not a chat log that Unbraid knows{detail and f': {detail}'}."
    return NotALog(name, cause, f"Give it {FORMATS}.")


def refuse_unsupported(name: str, head: Sequence[str]) -> None:
    """Raises NotALog for such a file. People paste IRC lines into any chat, so this comes before IRC."""
    # One such line alone may be the title of another log.
    if _ELEMENT_TEXT.match(head[0]) and (len(head) == 1 or any(map(_ELEMENT_TEXT.match, head[1:]))):
        cause = "looks like Element's plain-text export, which has no message ids, replies or accounts."
        raise NotALog(name, cause, _EXPORT_AS_JSON)
    if _HTML.match(head[0]):
        # All of Element's CSS classes start with mx_.
        if any("mx_" in line for line in head):
            raise NotALog(name, "is Element's HTML export, which cannot be read.", _EXPORT_AS_JSON)
        raise unknown_format(name, "it is a web page")
    if _is_table(head):
        raise unknown_format(name, "it is a CSV table, and the only known table format is Gitter's")


def _is_table(head: Sequence[str]) -> bool:
    """Whether a row of three or more column names is followed by rows of the same width."""
    for separator in ",;":
        with suppress(csv.Error):
            header, *rows = islice(csv.reader(head, delimiter=separator), _TABLE_ROWS)
            named = sum(bool(re.fullmatch(r"[\w -]{1,40}", cell)) for cell in header)
            if rows and named >= max(3, len(header) - 1) and all(len(row) == len(header) for row in rows):
                return True
    return False
