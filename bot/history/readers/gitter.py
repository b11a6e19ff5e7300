"""Gitter's archives from before it became a Matrix server: its tables and the pages of its REST API."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from bot.core.json_fields import Json, list_at, text_at
from bot.core.text import storable
from bot.history.readers.parts import LONGEST_TEXT, Format, LogFile
from bot.history.readers.problems import TITLE_LINES
from bot.history.readers.records import Record
from bot.ingest.events import Edit
from models.message import Message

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
                log.report.stray(line, "this is no row of the table", at_top=not log.understood)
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
    """Each row with its first line. A quote that is never closed would swallow the rows after it."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TEXT))
    rest = ((number, piece) for number, line in enumerate(lines, 1) for piece in _at_lone_crs(line))
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        # No row runs over the start of another a second time, or bad quotes could cost quadratic time.
        while not (taken and again and _row_separator(again[0][1])):
            if not (numbered := again.popleft() if again else next(rest, None)):
                return
            taken.append(numbered)
            yield numbered[1]

    while True:
        try:
            for row in csv.reader(feed(), delimiter=separator, strict=True):
                yield taken[0][0], row
                taken.clear()
            return
        except csv.Error as error:
            if log.understood or _row_separator(taken[0][1]):
                log.report.bad(taken[0][0], f"its quotes do not match, or the file is cut short ({error})")
            else:
                log.report.stray(taken[0][0], "this is no row of the table", at_top=True)
        again.extendleft(reversed(taken[1:]))
        taken.clear()
        # The other lines of the damaged row go with it.
        if any(map(_row_separator, feed())):
            again.appendleft(taken[-1])
        taken.clear()


def _at_lone_crs(line: str) -> list[str]:
    """Some spreadsheets end a row with CR alone, and still put LF within its cells."""
    return _AFTER_LONE_CR.split(line) if "\r" in line else [line]


def read_rest(records: Iterable[Record], log: LogFile) -> None:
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
        name=text_at(row, "fromUser", "displayName"),
        mentions=tuple(dict.fromkeys(filter(None, mentioned))),
        root=text_at(row, "parentId") or None,
    )
