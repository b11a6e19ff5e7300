"""Streams the objects of a JSON file: JSON Lines, a list, or the list inside an export or an API page."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from bot.core.json_fields import Json
from bot.history.readers.problems import Report
from bot.history.readers.sources import LONGEST_RECORD
from models.errors import UnbraidError

_LISTS = ("messages", "chunk")
"""Where exports and the Matrix API keep their messages."""
OF_ACCOUNT = "of an account"
"""A key that is added to the page of each chat in Telegram's export of a whole account."""
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_VALUE = rf'(?:{_STRING}|[\w.+-]++|\{{(?:{_STRING}|[^{{}}"])*+\}})'
_PAGE_START = re.compile(
    rf'\{{(?:\s*+{_STRING}\s*+:\s*+{_VALUE}\s*+,)*?\s*+"(?:{"|".join(_LISTS)})"\s*+:\s*+\['
)
_ACCOUNT_START = re.compile(r'\{\s*+"(?:about"\s*+:\s*+"|(?:personal_information|chats)"\s*+:\s*+\{)')
_LIST_START = re.compile(r"\[\s*(?:[{\]]|\Z)")
_TOKEN = re.compile(r"[^\s,\ufeff]|\Z")
"""Files that were joined end to end keep their byte order marks."""
_LOOKAHEAD, _MAX_BEHIND = 4096, 1 << 17
_NO_OBJECT = "this is not a JSON object"
_decode = json.JSONDecoder().raw_decode


class JsonRecord(NamedTuple):
    line: int
    """The line on which it starts, counted from one."""
    row: Json
    page: Json
    """The other keys of the object whose list holds it."""


class _Damaged(UnbraidError):
    def __init__(self, source: str, line: int, column: int, cause: str) -> None:
        super().__init__(f"{source}, line {line}, column {column}: {cause}. Correct it, or export it again.")
        self.cause = cause


class Records:
    """A damaged line of JSON Lines is reported and skipped. A damaged list or export raises UnbraidError.

    The buffer is about as long as the longest record.
    """

    def __init__(self, chunks: Iterable[str], report: Report) -> None:
        self._chunks, self._report = iter(chunks), report
        self._text, self._at = "", 0
        self._line, self._counted = 1, 0
        self._column = 0
        """How much of the buffer's first line has been discarded."""

    def __iter__(self) -> Iterator[JsonRecord]:
        at_top, is_lines = True, False
        while first := self._next_character():
            line, at_top = self._current_line(), at_top and first != "{"
            is_document = self._text.startswith(("[", "{\n", "{\r"), self._at)
            try:
                if is_document and _LIST_START.match(self._text, self._at):
                    self._at, at_top = self._at + 1, False
                    yield from self._entries({})
                elif first != "{":
                    self._report.unrecognised(line, _NO_OBJECT, at_top=at_top)
                    self._skip_line()
                elif not is_lines and _ACCOUNT_START.match(self._text, self._at):
                    is_document = True
                    yield from self._chats_in("chats", "left_chats")
                elif page := self._open_page():
                    is_document = True
                    yield from self._entries(page)
                    self._close_page(page)
                elif (entries := _list_in(row := self._value())) is not None:
                    yield from (
                        JsonRecord(line, each, row) for each in entries if self._is_object(line, each)
                    )
                else:
                    is_lines = not is_document
                    yield JsonRecord(line, row, {})
            except _Damaged as error:
                if is_document and not is_lines:
                    raise
                self._report.bad(line, error.cause)
                self._skip_line()

    def _entries(self, page: Json) -> Iterator[JsonRecord]:
        while self._next_character() != "]":
            if self._is_object(line := self._current_line(), entry := self._value()):
                yield JsonRecord(line, entry, page)
        self._at += 1

    def _is_object(self, line: int, entry: object) -> bool:
        if not isinstance(entry, dict):
            self._report.bad(line, _NO_OBJECT)
        return isinstance(entry, dict)

    def _open_page(self) -> Json | None:
        """Step into a page's list, so that an export of any size is read an event at a time."""
        # Most lines are plain messages, for which a look at their first line's keys is enough.
        end = self._text.find("\n", self._at, self._at + _LOOKAHEAD)
        if end > 0 and self._text[end - 2 : end].rstrip().endswith("}"):
            start = self._text[self._at : end]
            if '"messages"' not in start and '"chunk"' not in start:
                return None
        if found := _PAGE_START.match(self._text, self._at):
            with suppress(ValueError):
                page: Json = json.loads(found[0] + "]}")
                if _list_in(page) is not None:
                    self._at = found.end()
                    return page
        return None

    def _close_page(self, page: Json) -> None:
        for key in self._keys():
            page[key] = self._value()

    def _keys(self) -> Iterator[str]:
        """The remaining keys of an object. The caller reads each one's value."""
        while self._next_character() != "}":
            key = self._value()
            if self._next_character() != ":" or not isinstance(key, str):
                raise self._damaged(self._at, "this is not valid JSON (a key was expected)")
            self._at += 1
            self._next_character()
            yield key
        self._at += 1

    def _chats_in(self, *keys: str) -> Iterator[JsonRecord]:
        """Steps into an object of Telegram's export, down to the list of chats under one of these keys."""
        self._at += 1
        for key in self._keys():
            if key in keys and self._next_character() == "{":
                yield from self._chats_in("list")
            elif key in keys and self._next_character() == "[":
                self._at += 1
                while self._next_character() != "]":
                    if page := self._open_page():
                        yield from self._entries(page | {OF_ACCOUNT: True})
                        self._close_page(page)
                    else:
                        self._value()
                self._at += 1
            else:
                self._value()

    def _value(self) -> Any:
        while True:
            try:
                value, self._at = _decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                cause = f"this is not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting')})"
                if error.pos >= len(self._text) - 16 or error.msg.startswith("Unterminated"):
                    if len(self._text) - self._at > LONGEST_RECORD:
                        cause = f"this record is longer than {LONGEST_RECORD:,} characters"
                    elif self._read_more():
                        continue
                    elif not self._text[error.pos :].rstrip().endswith(("}", "]")):
                        cause += "; the file may be cut short"
                raise self._damaged(error.pos, cause) from None
            except (RecursionError, ValueError):
                raise self._damaged(self._at, "this JSON is too deep, or a number in it too long") from None

    def _damaged(self, at: int, cause: str) -> _Damaged:
        line = self._current_line() + self._text.count("\n", self._at, at)
        return _Damaged(self._report.source, line, self._column_of(at) + 1, cause)

    def _skip_line(self) -> None:
        while (end := self._text.find("\n", self._at)) < 0:
            self._at = len(self._text)
            if not self._read_more():
                return
        self._at = end

    def _next_character(self) -> str:
        # The decoder counts the lines before an error, so a long buffer would make errors slow.
        if self._at > _MAX_BEHIND:
            self._discard_consumed()
        while token := _TOKEN.search(self._text, self._at):
            self._at = token.start()
            if len(self._text) - self._at > _LOOKAHEAD or not self._read_more():
                break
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
        self._current_line()
        self._column, self._text = self._column_of(self._at), self._text[self._at :]
        self._at = self._counted = 0

    def _column_of(self, at: int) -> int:
        start = self._text.rfind("\n", 0, at) + 1
        return at - start if start else at + self._column

    def _current_line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        return self._line


def _list_in(row: Json) -> list[Any] | None:
    """The entries, if the object is a page."""
    for key in _LISTS:
        if isinstance(entries := row.get(key), list) and row.keys().isdisjoint(("text", "sender", "unbraid")):
            return entries
    return None
