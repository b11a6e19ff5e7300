"""The objects of a JSON file, one at a time, whether they stand on lines, in lists or in pages."""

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
_AHEAD, _MAX_BEHIND = 4096, 1 << 17
_decode = json.JSONDecoder().raw_decode


class Record(NamedTuple):
    line: int
    """Where it starts, counted from one."""
    row: Json
    page: Json
    """The other keys of the object whose list holds it."""


class _Broken(Exception):
    pass


class Records:
    """After a damaged record it goes on at the next. It holds little more text than the longest record."""

    def __init__(self, chunks: Iterable[str], report: Report) -> None:
        self._chunks, self._report = iter(chunks), report
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._cut = False
        self._lists: list[Json | None] = []
        """The lists that are open: each one's page, or None."""

    def __iter__(self) -> Iterator[Record]:
        at_top = True
        while first := self._next_character():
            line = self._line_now()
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
                    self._report.stray(line, "this is not a JSON object", at_top=at_top)
                    self._skip_to(re.compile("\n"))
            except _Broken as error:
                self._report.bad(line, error)
                self._skip_damage()
        if self._lists and not self._cut:
            self._report.bad(self._line_now(), "the list is not closed, so the file may be cut short")

    def _opens_list(self) -> bool:
        return bool(re.match(r"\[\s*(?:[{\]]|\Z)", self._text[self._at : self._at + _AHEAD]))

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
        end = self._text.find("\n", self._at, self._at + _AHEAD)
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
                raise _Broken("this is not valid JSON (a key was expected after the list)")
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
                    raise _Broken(cause) from None
                if len(self._text) - self._at > LONGEST_RECORD:
                    raise _Broken(f"this record is longer than {LONGEST_RECORD:,} characters") from None
                if not self._read_more():
                    self._cut = not self._text[error.pos :].rstrip().endswith(("}", "]"))
                    raise _Broken(cause + "; the file may be cut short" * self._cut) from None
            except (RecursionError, ValueError):
                raise _Broken("this JSON is too deep, or a number in it too long") from None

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
            self._at = max(self._at, len(self._text) - _AHEAD)
            if not self._read_more():
                self._at, self._cut = len(self._text), True
                return
        self._at = found.end()

    def _next_character(self) -> str:
        # An error costs the decoder a pass over all text before it.
        if self._at > _MAX_BEHIND:
            self._drop_what_is_read()
        while True:
            between = _BETWEEN.match(self._text, self._at)
            assert between
            self._at = between.end()
            if len(self._text) - self._at > _AHEAD or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _read_more(self) -> bool:
        """At least doubles what is unread, so that a long record is parsed only a few times."""
        pieces, wanted = [], len(self._text) - self._at
        for chunk in self._chunks:
            pieces.append(chunk)
            if (wanted := wanted - len(chunk)) < 0:
                break
        if pieces:
            self._drop_what_is_read()
            self._text += "".join(pieces)
        return bool(pieces)

    def _drop_what_is_read(self) -> None:
        """A little stays, for the indent of the record at hand."""
        self._line_now()
        start = max(0, self._at - 100)
        self._text = self._text[start:]
        self._at = self._counted = self._at - start

    def _line_now(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line


def _is_page(row: Json) -> bool:
    has_list = isinstance(row.get("messages"), list) or isinstance(row.get("chunk"), list)
    return has_list and row.keys().isdisjoint(("text", "sender", "unbraid"))
