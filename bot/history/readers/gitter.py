"""Gitter's archives from before it became a Matrix server: its tables and the pages of its REST API."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from bot.core.json_fields import Json, list_at, name_at, text_at
from bot.history.readers.parts import LONGEST_TEXT, Format, LogFile
from bot.history.readers.problems import TITLE_LINES
from bot.history.readers.records import JsonRecord
from bot.ingest.events import Edit
from models.message import Message
from models.text import storable

_COLUMNS = ("room id", "room", "time", "user id", "user name", "message id", "text")
_ROW_START = re.compile(r'\s{0,9}"?[0-9a-fA-F]{24}"? {0,9}([\t,;|])')
_TIMED_ROW = re.compile(r"(?:[^\t]*+\t){2}\d{4}-\d\d-\d\d[T ]\d[^\t]*+(?:\t[^\t]*+){4}")
_AFTER_LONE_CR = re.compile(r"(?<=\r)(?=[^\n])")
_HAS_TIME = re.compile(r"\d:\d\d|\d{4}")


def separator_of(head: Sequence[str]) -> str | None:
    """The separator of a Gitter table that starts with these lines, or None if it is no such table."""
    return next(filter(None, map(_row_separator, head[: TITLE_LINES + 1])), None)


def _row_separator(line: str) -> str | None:
    found = _ROW_START.match(line)
    return found[1] if found else "\t" if _TIMED_ROW.match(line) else None


def read_table(lines: Iterable[str], log: LogFile, separator: str) -> None:
    for line, row in _rows(lines, log, separator):
        if not any(map(str.strip, row)):
            continue
        if not (len(row) > 2 and _HAS_TIME.search(row[2])) and not _ROW_START.match(row[0] + separator):
            if log.understood or len(row) < len(_COLUMNS):
                log.report.unrecognised(line, "this is not a row of the table", at_top=not log.understood)
            else:
                log.report.skipped["header row"] += 1
            continue
        try:
            if len(row) < len(_COLUMNS) or any(map(str.strip, row[len(_COLUMNS) :])):
                raise ValueError(f"it has {len(row)} columns, not these seven: {', '.join(_COLUMNS)}")
            room, name, sent, _, sender, message_id = map(str.strip, row[:6])
            if not message_id:
                raise ValueError("its message id is empty")
            text = storable(row[6].replace("\r\n", "\n"))
            message = Message(storable(message_id), log.dates.seconds(sent), storable(sender), text)
            part = log.part(Format.GITTER, storable(room.lower()) or None)
            part.name = part.name or storable(name) or None
            log.add(part, line, message, message.id)
        except ValueError as error:
            log.report.bad(line, error)


def _rows(lines: Iterable[str], log: LogFile, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with its first line. After an unclosed quote, the lines that it took in are parsed again."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
    rest = ((number, piece) for number, line in enumerate(lines, 1) for piece in _split_at_lone_cr(line))
    retry: deque[tuple[int, str]] = deque()
    row_lines: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        # On a retry, a row ends where the next one starts. Otherwise bad quotes would cost quadratic time.
        while not (row_lines and retry and _row_separator(retry[0][1])):
            if not (numbered := retry.popleft() if retry else next(rest, None)):
                return
            row_lines.append(numbered)
            yield numbered[1]

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, strict=True):
                yield row_lines[0][0], row
                row_lines.clear()
            return
        except csv.Error as error:
            if log.understood or _row_separator(row_lines[0][1]):
                log.report.bad(
                    row_lines[0][0], f"its quotes do not match, or the file is cut short ({error})"
                )
            else:
                log.report.unrecognised(row_lines[0][0], "this is not a row of the table", at_top=True)
        retry.extendleft(reversed(row_lines[1:]))
        row_lines.clear()
        # Skip the remaining lines of the damaged row.
        if any(map(_row_separator, feed())):
            retry.appendleft(row_lines[-1])
        row_lines.clear()


def _split_at_lone_cr(line: str) -> list[str]:
    """Some spreadsheets end a row with CR alone, and still put LF within its cells."""
    return _AFTER_LONE_CR.split(line) if "\r" in line else [line]


def read_rest(records: Iterable[JsonRecord], log: LogFile) -> None:
    part = log.part(Format.GITTER, None)
    for line, row, _ in records:
        try:
            message = _from_rest(row, log)
            edited = log.dates.seconds(row["editedAt"]) if row.get("editedAt") else None
            log.add(part, line, message, message.id)
            if edited:
                # A page that was fetched later may hold a later text.
                part.edits.append(
                    Edit(f"{message.id} {edited}", edited, message.sender, message.id, message.text)
                )
        except ValueError as error:
            log.report.bad(line, error)


def _from_rest(row: Json, log: LogFile) -> Message:
    if not (message_id := text_at(row, "id")):
        raise ValueError("'id' is missing")
    if not isinstance(row.get("text"), str):
        raise ValueError("'text' is missing or is no string")
    mentioned = (text_at(mention, "screenName") for mention in list_at(row, "mentions"))
    return Message(
        message_id,
        log.dates.seconds(row.get("sent")),
        # Gitter drops `fromUser` when an account is deleted.
        text_at(row, "fromUser", "username") or "ghost",
        text_at(row, "text"),
        name=name_at(row, "fromUser", "displayName"),
        mentions=tuple(dict.fromkeys(filter(None, mentioned))),
        root=text_at(row, "parentId") or None,
    )
