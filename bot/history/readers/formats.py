"""Reads one file. Its format is detected from its content, never from its name."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice

from bot.core.json_fields import Json, text_at
from bot.history.readers import discord, gitter, irc, matrix, native, slack, telegram
from bot.history.readers.irc_relays import Relays
from bot.history.readers.layout import day_in_path
from bot.history.readers.parts import LogFile
from bot.history.readers.problems import TITLE, TITLE_LINES, NotALog
from bot.history.readers.records import JsonRecord, Records
from bot.history.readers.sources import Source
from bot.history.readers.spool import Spool
from bot.history.readers.times import Dates
from models.errors import UnbraidError

_HEAD_CHARACTERS = 1 << 17
"""The format is detected from this many characters at the start of the file."""
_SAMPLE_RECORDS = 50
_JSON_START = re.compile(r'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[{\]]|\Z))')
_AMBIGUOUS = "the date {!r} could have its day or its month first"

Reader = Callable[[Iterable[JsonRecord], LogFile], None]


def read_file(
    source: Source, spool: Spool, day_first_in_names: bool | None, private: Container[str]
) -> LogFile:
    """Raises UnbraidError where the file as a whole cannot be read."""
    in_name = Dates(day_first_in_names)
    day = day_in_path(source.path, in_name)
    log = _read(LogFile(source, spool, Dates(), private), day)
    if log.dates.ambiguous:
        if log.dates.day_first is None:
            raise UnbraidError(
                f"{source.name}: {_AMBIGUOUS.format(log.dates.ambiguous)}, and no other date in the file "
                "tells. Write the dates as 2024-05-01."
            )
        log = _read(LogFile(source, spool, Dates(log.dates.day_first), private), day)
    if in_name.ambiguous and not all(part.dated for part in log.parts.values()):
        cause = f"in its name, {_AMBIGUOUS.format(in_name.ambiguous)}, so the log is read without a date"
        log.report.remark(None, cause)
    return log


def _read(log: LogFile, day: float | None) -> LogFile:
    source, head = log.source, _head(log.source)
    if not head:
        return log
    if _JSON_START.match(head[0]):
        _read_json(log)
    elif separator := gitter.separator_of(head):
        gitter.read_table(source.lines(log.report), log, separator)
    else:
        refuse_unsupported(source.name, head)
        if dialect := irc.dialect_of(head):
            return _read_irc(log, dialect, head, day)
        if not any(map(_JSON_START.match, head[: TITLE_LINES + 1])):
            raise unknown_format(source.name)
        _read_json(log)
    return log


def _read_irc(log: LogFile, dialect: irc.Dialect, head: Sequence[str], day: float | None) -> LogFile:
    source, relays = log.source, Relays()
    irc.read(source.lines(log.report), log, dialect, head, day, relays)
    # A damaged IRC log starts as one. Other text may merely quote a few lines of IRC.
    starts_otherwise = log.report.skipped[TITLE] > 0
    if log.report.bad_lines > log.understood and (starts_otherwise or not (log.messages or source.named)):
        raise unknown_format(source.name, "most of its lines are not those of an IRC log")
    if detected := relays.detected():
        log = LogFile(source, log.spool, Dates(log.dates.day_first))
        irc.read(source.lines(log.report), log, dialect, head, day, Relays(detected))
    return log


def _head(source: Source) -> Sequence[str]:
    """The first lines that are not blank."""
    text = ""
    for chunk in source.chunks():
        if len(text := (text + chunk).lstrip("\r\n\ufeff ")) >= _HEAD_CHARACTERS:
            break
    return [line for line in text.split("\n")[:2000] if line.strip()]


def _read_json(log: LogFile) -> None:
    records = iter(Records(log.source.chunks(log.report), log.report))
    first = list(islice(records, _SAMPLE_RECORDS))
    votes = Counter(filter(None, (_reader_of(record.row) for record in first)))
    if votes:
        votes.most_common(1)[0][0](chain(first, records), log)
    elif first:
        line, row, _ = first[0]
        missing = ", ".join(repr(key) for key in native.KEYS if key not in native.in_lower_case(row))
        raise unknown_format(log.source.name, f"the object in line {line} lacks {missing}")


def _reader_of(row: Json) -> Reader | None:
    if "sent" in row and "time" not in row:
        return gitter.read_rest
    if "ts" in row and row.get("type") == "message" and "sender" not in row:
        return slack.read
    if "timestamp" in row and isinstance(row.get("author"), dict):
        return discord.read
    if row.get("type") in ("message", "service") and ("date" in row or "date_unixtime" in row):
        return telegram.read
    if "type" in row and "text" not in row and ("event_id" in row or text_at(row, "type").startswith("m.")):
        return matrix.read
    keys = native.in_lower_case(row)
    return native.read if native.OWN_LINE in row or sum(key in keys for key in native.KEYS) > 2 else None


_FORMATS = (
    "an IRC log, an export of Matrix, Gitter, Slack, Discord or Telegram,"
    " or JSON Lines with id, time, sender and text"
)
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
    return NotALog(name, cause, f"Give it {_FORMATS}, saved as UTF-8.")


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
