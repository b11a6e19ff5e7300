"""Streams the objects of a JSON file: JSON Lines, a list, or the list inside an export or an API page."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bot.core.json_fields import Json
from bot.history.readers.problems import Report
from bot.history.readers.sources import LONGEST_RECORD

_LISTS = ("messages", "chunk")
"""Where Element's export and the Matrix API keep their events."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_PAGE_START = re.compile(
    rf'\{{(?:\s*+{_STRING}\s*+:\s*+(?:{_STRING}|[\w.+-]++)\s*+,)*?\s*+"(?:{"|".join(_LISTS)})"\s*+:\s*+\['
)
_BETWEEN = re.compile(r"[\s,\ufeff]*+")
"""Files that were joined end to end keep their byte order marks."""
_NEXT_IN_LINE = re.compile(r"\n|\}\s?,\s?(?=\{)|\}(?=\]\}?\r?\n)")
_LOOKAHEAD, _MAX_BEHIND = 4096, 1 << 17
_decode = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    line: int
    """The line on which it starts, counted from one."""
    row: Json
    page: Json
    """The other keys of the object whose list holds it."""


class _DamagedRecord(Exception):
    pass


class Records:
    """Skips a damaged record and goes on with the next. Its buffer is about as long as the longest record."""

    def __init__(self, chunks: Iterable[str], report: Report) -> None:
        self._chunks, self._report = iter(chunks), report
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._truncated = False
        self._lists: list[Json | None] = []
        """For each open list, the object that holds it, or None for a list at the top level."""

    def __iter__(self) -> Iterator[Record]:
        at_top = True
        while first := self._next_character():
            line = self._current_line()
            try:
                if first == "{":
                    at_top = False
                    yield from self._object(line)
                elif first == "[" and not self._lists and self._opens_list():
                    self._lists.append(None)
                    self._at += 1
                elif first == "]" and self._lists:
                    self._close_list()
                elif self._lists:
                    self._value()
                    self._report.bad(line, "this is not a JSON object")
                else:
                    self._report.unrecognised(line, "this is not a JSON object", at_top=at_top)
                    self._skip_to(re.compile("\n"))
            except _DamagedRecord as error:
                self._report.bad(line, error)
                self._skip_damage()
        if self._lists and not self._truncated:
            self._report.bad(self._current_line(), "the list is not closed, so the file may be cut short")

    def _opens_list(self) -> bool:
        return bool(re.match(r"\[\s*(?:[{\]]|\Z)", self._text[self._at : self._at + _LOOKAHEAD]))

    def _object(self, line: int) -> Iterator[Record]:
        if not self._lists and self._open_page():
            return
        row = self._value()
        if not self._lists and _is_page(row):
            entries = next(row[key] for key in _LISTS if isinstance(row.get(key), list))
            for entry in entries:
                if isinstance(entry, dict):
                    yield Record(line, entry, row)
                else:
                    self._report.bad(line, "an entry of this list is not a JSON object")
        else:
            yield Record(line, row, (self._lists[-1] if self._lists else None) or {})

    def _open_page(self) -> bool:
        """Step into a page's list, so that an export of any size is read an event at a time."""
        # Most lines are plain messages, for which a look at their first line's keys is enough.
        end = self._text.find("\n", self._at, self._at + _LOOKAHEAD)
        if end > 0 and self._text[end - 2 : end].rstrip().endswith("}"):
            start = self._text[self._at : end]
            if '"messages"' not in start and '"chunk"' not in start:
                return False
        if not (found := _PAGE_START.match(self._text, self._at)):
            return False
        try:
            page = json.loads(found[0] + "]}")
        except ValueError:
            return False
        if _is_page(page):
            self._lists.append(page)
            self._at = found.end()
        return bool(self._lists)

    def _close_list(self) -> None:
        page = self._lists.pop()
        self._at += 1
        if page is None:
            return
        while self._next_character() != "}":
            key = self._value()
            if self._next_character() != ":" or not isinstance(key, str):
                raise _DamagedRecord("this is not valid JSON (a key was expected after the list)")
            self._at += 1
            self._next_character()
            page[key] = self._value()
        self._at += 1

    def _value(self) -> Any:
        while True:
            try:
                value, self._at = _decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                cause = f"this is not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting')})"
                if error.pos < len(self._text) - 16 and not error.msg.startswith("Unterminated"):
                    raise _DamagedRecord(cause) from None
                if len(self._text) - self._at > LONGEST_RECORD:
                    raise _DamagedRecord(
                        f"this record is longer than {LONGEST_RECORD:,} characters"
                    ) from None
                if not self._read_more():
                    self._truncated = not self._text[error.pos :].rstrip().endswith(("}", "]"))
                    raise _DamagedRecord(cause + "; the file may be cut short" * self._truncated) from None
            except (RecursionError, ValueError):
                raise _DamagedRecord("this JSON is too deep, or a number in it too long") from None

    def _skip_damage(self) -> None:
        """Go to the next record, which is indented as the damaged one is."""
        line_start = self._text.rfind("\n", 0, self._at) + 1
        indent = self._text[line_start : self._at]
        self._at += 1
        if not self._lists:
            spans_lines = self._text[self._at : self._at + 1] in "\r\n"
            self._skip_to(re.compile(r"\n(?=[{\[])" if spans_lines else "\n"))
        elif line_start and not indent.strip():
            depth = len(indent)
            self._skip_to(re.compile(rf"\n(?=[ \t]{{0,{depth}}}\{{|[ \t]{{0,{max(0, depth - 1)}}}\])"))
        else:
            self._skip_to(_NEXT_IN_LINE)

    def _skip_to(self, end: re.Pattern[str]) -> None:
        while not (found := end.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - _LOOKAHEAD)
            if not self._read_more():
                self._at, self._truncated = len(self._text), True
                return
        self._at = found.end()

    def _next_character(self) -> str:
        # The decoder counts the lines before an error, so a long buffer would make errors slow.
        if self._at > _MAX_BEHIND:
            self._discard_consumed()
        while True:
            between = _BETWEEN.match(self._text, self._at)
            assert between
            self._at = between.end()
            if len(self._text) - self._at > _LOOKAHEAD or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long record is parsed only a few times."""
        pieces, wanted = [], len(self._text) - self._at
        for chunk in self._chunks:
            pieces.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        if pieces:
            self._discard_consumed()
            self._text += "".join(pieces)
        return bool(pieces)

    def _discard_consumed(self) -> None:
        """Keeps the last 100 characters, in which `_skip_damage` finds the indent of the record."""
        self._current_line()
        start = max(0, self._at - 100)
        self._text = self._text[start:]
        self._at = self._counted = self._at - start

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line


def _is_page(row: Json) -> bool:
    has_list = isinstance(row.get("messages"), list) or isinstance(row.get("chunk"), list)
    return has_list and row.keys().isdisjoint(("text", "sender", "unbraid"))
