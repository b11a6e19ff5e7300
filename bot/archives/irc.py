"""IRC logs as Ubuntu's log bot, ZNC, irssi and WeeChat write them."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from bot.archives.lines import BadLine
from bot.matrix.events import storable
from models.message import Message

Dialect = re.Pattern[str]
"""Matches a line with a time. Where someone speaks, one of nick, actor and notifier is set.

Every dialect has the same groups in the same order.
"""

_DATE = r"(?P<date>\d{4}-\d\d-\d\d)"
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d)(?:\.\d+)?)?"
    r"(?: ?(?P<half>[AaPp])[Mm])?"
)
_COMES_OR_GOES = r" (?:\(\S+\) )?(?:has (?:joined|left) #|has quit|is now known as |sets mode)"
_RANK = r"[ @+%&~]?"
_SPEECH = (
    rf"(?:(?:<{_RANK}(?P<nick>[^>]{{1,64}})>|\*\s(?P<actor>\S++)(?!{_COMES_OR_GOES})"
    r"|-(?P<notifier>[^\s!:(-][^\s:(]{0,63})(?:[:(]\S{1,200})?-(?=\s))(?P<text>.*))?"
)
_ANGLED = re.compile(rf"\s*+(?:[^\s=]++ )??\[?(?:{_DATE}[ T]\[?)?{_CLOCK}Z?\]?\s++{_SPEECH}", re.DOTALL)
_WEECHAT = re.compile(
    rf"{_DATE} {_CLOCK}\t(?:(?:{_RANK}(?P<nick>[^\s<=*-]\S*)\t| ?\*\t(?P<actor>\S+)|(?!)(?P<notifier>))"
    r"(?P<text>.*))?",
    re.DOTALL,
)
_EVENT = re.compile(r"\*\*\* |-!- |-->\t|<--\t|has joined")
_DAY_LINE = re.compile(r"--- (?:Log opened|Day changed) \w+ (\w{3} \d\d?) (?:[\d:]+ )?(\d{4})")
_DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?!\d)")
_STYLES = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|[\x02\x0f\x11\x16\x1d\x1e\x1f]")
_TERMINAL_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")
_HOUR, _DAY = 3600, 86400


def dialect_of(head: Sequence[str]) -> Dialect | None:
    """The dialect of a log that starts with these lines, or None if it is no IRC log."""
    for dialect in (_WEECHAT, _ANGLED):
        # In WeeChat's form the second tab sets it apart from other logs that put one after the time.
        lines = (line for line in head if dialect is _ANGLED or line.count("\t") > 1)
        if any((found := dialect.match(line)) and (found["text"] or _EVENT.search(line)) for line in lines):
            return dialect
    return _ANGLED if any(line.startswith(("=== ", "--- Log opened")) for line in head) else None


class _Clock:
    """Turns times of day into times that go on through noon and midnight, from earlier lines alone."""

    def __init__(self, midnight: float) -> None:
        self.midnight = midnight
        self._last = 0
        self._may_be_twelve_hour = True

    def start_day(self, midnight: float) -> None:
        self.midnight, self._last, self._may_be_twelve_hour = midnight, 0, False

    def time(self, of_day: int) -> float:
        if of_day >= 13 * _HOUR:
            self._may_be_twelve_hour = False
        # A step back of up to an hour is a clock being set, not a new day.
        if (back := self._last - of_day) > _HOUR:
            self.midnight += _DAY / 2 if self._may_be_twelve_hour and back <= _DAY / 2 else _DAY
        self._last = of_day
        return self.midnight + of_day


def _midnight(written: str, form: str) -> float:
    return datetime.strptime(written, form).replace(tzinfo=UTC).timestamp()


def _midnight_in_name(path: Path) -> float:
    found = _DATE_IN_NAME.search(path.name)
    try:
        return _midnight("".join(found.groups()), "%Y%m%d") if found else 0.0
    except ValueError:
        return 0.0


def read(lines: Iterable[str], path: Path, dialect: Dialect) -> list[Message]:
    """The messages, actions and notices. A message's id is its line number, counted from zero."""
    messages = []
    clock, today = _Clock(_midnight_in_name(path)), None
    for number, line in enumerate(lines):
        line = _TERMINAL_COLOURS.sub("", line) if "\x1b" in line else line
        try:
            if not (found := dialect.match(line)):
                if day := _DAY_LINE.match(line):
                    clock.start_day(_midnight(" ".join(day.groups()), "%b %d %Y"))
                continue
            date, hour, minute, second, half, nick, actor, notifier, text = found.groups()
            if date != today and date:
                today = date
                clock.start_day(_midnight(date, "%Y-%m-%d"))
        except ValueError as error:
            raise BadLine(path, number + 1, "its date does not exist") from error
        hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
        of_day = hours * _HOUR + int(minute) * 60 + int(second or 0)
        time = clock.midnight + of_day if date else clock.time(of_day)
        if sender := nick or actor or notifier:
            text = text.strip()
            if not (text.isprintable() and sender.isprintable()):
                text, sender = (storable(_STYLES.sub("", each)).strip() for each in (text, sender))
            messages.append(Message(str(number), time, sender.strip(), text))
    return messages
