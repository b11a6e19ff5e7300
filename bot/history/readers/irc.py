"""IRC logs as Ubuntu's log bot, ZNC, irssi, WeeChat and HexChat write them."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import pairwise

from bot.history.readers.irc_relays import Relays
from bot.history.readers.parts import Format, LogFile
from bot.history.readers.spool import Spool
from bot.history.readers.times import CLOCK, DATE, MONTH_AND_DAY, Dates, time_of_day
from models.message import Message, MessageKind
from models.text import storable

Dialect = re.Pattern[str]
"""Matches a line with a time. Where someone speaks, one of nick, actor and notifier is set.

Every dialect has the same groups in the same order.
"""

_EVENT_WORDS = (
    r" (?:\(\S+\) |\[\S+\] )?"
    r"(?:has (?:joined|left)(?: [#&(]|\s*$)|has quit|is now known as |sets mode|has changed the topic"
    r"|has kicked \S+ from [#&]|(?:gives|removes) (?:voice|channel \S*operator status) (?:to|from) "
    r"|(?:sets|removes) (?:(?:ban|quiet|exempt|invite|invite exempt) on |(?:channel|user) (?:limit|keyword)))"
)
_HEXCHAT_STATUS = (
    r"\t(?:Now talking on |Topic for |You(?: are| have|'ve|'re) |Channel [#&]|Users on |Loaded log from "
    r"|Disconnected\b|Connect(?:ed|ing|ion)\b|Looking up |Cannot |Received |No ping |Ping reply |Notify: "
    r"|DCC |Stopped previous |Unknown host|[#&]|\[\S+\] )"
)
_RANK = r"[ @+%&~]?"
_SPEECH = (
    # Irssi adds the channel to a nick if another window was open.
    rf"(?:(?:<{_RANK}(?P<nick>[^>]{{1,64}}?)(?::[#&][^\s>]{{1,200}})?>"
    # Some clients write joins as they write actions. Those that put two spaces before the star do not.
    rf"|(?:(?<=  )|(?!\*(?:\s?\S++{_EVENT_WORDS}|{_HEXCHAT_STATUS})))"
    r"\*\s?[@+%&~]?(?P<actor>[^\s*]\S*?)(?::[#&]\S++)?(?!\S)"
    r"|(?:-|\((?=[^\s/]{1,64}/#))(?P<notifier>[^\s!:(-][^\s:(/]{0,63})(?:[:(/]\S{1,200})?[-)](?=\s))"
    r"(?P<text>.*))?"
)
_BRACKETED = re.compile(
    r"\s*+(?:(?P<channel>[^\s=\d\[]\S{0,200}+) )??"
    rf"\[?(?:(?!\d\d?:)(?:(?P<date>{DATE})|(?P<yearless>{MONTH_AND_DAY}))\]?(?:T|,? +)\[?)?{CLOCK}\]?"
    # Some irssi themes put no space after the time.
    rf"(?:\s++|(?=[<*\[]|-\D)){_SPEECH}",
    re.DOTALL,
)
_WEECHAT = re.compile(
    rf"(?P<channel>) *+(?P<date>{DATE})(?P<yearless>)(?:T|,? +){CLOCK}\t"
    # People set signs such as ▶ for the prefixes of joins and parts, and no nick is only signs.
    rf"(?:(?:{_RANK}(?=\S*?[\w\[\]{{}}|^`])(?P<nick>[^\s<=*-]\S*)\t| ?\*\t[@+%&~]?(?P<actor>\S+)"
    rf"|--\tNotice(?::[^\s(]{{1,9}})?\({_RANK}(?P<notifier>[^\s()]{{1,64}})\)(?: -> \S{{1,200}}?)?:(?=\s))"
    r"(?P<text>.*))?",
    re.DOTALL,
)
_EVENT = re.compile(r"\*\*\* |-!- |-->\t|<--\t|has joined")
_USER_LIST = r"\[Users [#&]|\[[ @+%&~]\S{1,64} {0,64}\](?: \[[ @+%&~]|\s*$)"
_SYSTEM = re.compile(rf"\*+\s|-!-|<?--+>?\s|===|=!=|[^\w\s]{{0,9}} ?\t|{_USER_LIST}")
"""What follows the time in a system line."""
_UNTIMED_SYSTEM = re.compile(r"\s*(?:===\s|--- (?:Log|Day) |\*\*\*\* )")
_DAY_LINE = re.compile(
    # HexChat translates BEGIN LOGGING AT, but not the date after it.
    r"\s*(?:--- (?:Log opened|Day changed)|\*\*\*\* \D{1,60}?) \w+ (\w+  ?\d\d?) (?:[\d:]+ )?(\d{4})"
    r"|\s*--- (?:Log opened|Day changed) (.*)"
)
_STYLES = re.compile(r"\x03(?:\d\d?(?:,\d\d?)?)?|[\x02\x0f\x11\x16\x1d\x1e\x1f]")
_TERMINAL_COLOURS = re.compile(r"\x1b\[[\d;]{0,20}m")
_CLOCK_GROUPS = ("hour", "minute", "second", "am_pm", "offset")
_SYSTEM_LINE = "system line"
_UNKNOWN = "this is neither a message nor a known system line"
_HOUR, _DAY = 3600, 86400
_MID_1970 = 182.0 * _DAY
"""Dates without any year are placed around this time, so they fall in 1970 as undated logs do."""


def dialect_of(head: Sequence[str]) -> Dialect | None:
    """The dialect of a log that starts with these lines, or None if it is no IRC log."""
    head = list(map(_without_terminal_codes, head))
    for dialect in (_WEECHAT, _BRACKETED):
        # In WeeChat's form the second tab sets it apart from other logs that put one after the time.
        lines = (line for line in head if dialect is _BRACKETED or line.count("\t") > 1)
        if any((found := dialect.match(line)) and (found["text"] or _EVENT.search(line)) for line in lines):
            return dialect
    openings = ("=== ", "--- Log opened", "**** BEGIN LOGGING")
    return _BRACKETED if any(line.startswith(openings) for line in head) else None


def _without_terminal_codes(line: str) -> str:
    return (_TERMINAL_COLOURS.sub("", line) if "\x1b" in line else line).removeprefix("\ufeff")


class _Clock:
    """Turns times of day into timestamps. It detects noon and midnight from the earlier lines alone."""

    def __init__(self, midnight: float) -> None:
        self.start_day(midnight)

    def start_day(self, midnight: float) -> None:
        self.midnight, self._last, self._may_be_twelve_hour = midnight, -float(_DAY), True

    def time(self, of_day: float, *, has_am_pm: bool) -> float:
        if has_am_pm or of_day >= 13 * _HOUR:
            self._may_be_twelve_hour = False
        # A step back of up to an hour is a clock being set, not a new day.
        if (back := self._last - of_day) > _HOUR:
            self.midnight += _DAY / 2 if self._may_be_twelve_hour and back <= _DAY / 2 else _DAY
        self._last = of_day
        return self.midnight + of_day


def read(
    lines: Iterable[str],
    log: LogFile,
    dialect: Dialect,
    head: Sequence[str],
    day: float | None,
    relays: Relays,
) -> None:
    """The messages, actions and notices. A message's id is its line number, counted from zero."""
    clock, today, dated = _Clock(day or 0.0), None, False
    near = _first_day(head) or day
    knows_year = near is not None
    numbered = _reversed_lines(lines) if _runs_backwards(head, dialect) else enumerate(lines)
    for number, line in numbered:
        line = _without_terminal_codes(line)
        try:
            # A log that is copied from a web page has no-break spaces.
            if not (found := dialect.match(line) or dialect.match(line := line.replace("\xa0", " "))):
                if (midnight := _read_untimed_line(line, number + 1, log)) is not None:
                    clock.start_day(midnight)
                    today, near, dated = None, midnight, True
                continue
            channel, date, yearless, hour, minute, second, am_pm, offset, nick, actor, notifier, text = (
                found.groups()
            )
            if date and date != today:
                clock.start_day(log.dates.midnight(date))
                today, dated = date, True
            elif yearless and yearless != today:
                clock.start_day(log.dates.nearest_midnight(yearless, near or _MID_1970))
                today, near, dated = yearless, clock.midnight, dated or knows_year
            of_day = time_of_day(hour, minute, second, am_pm, offset)
            time = clock.midnight + of_day if date or yearless else clock.time(of_day, has_am_pm=bool(am_pm))
            if sender := nick or actor or notifier:
                text = text.strip()
                if not (text.isprintable() and sender.isprintable()):
                    text, sender = (storable(_STYLES.sub("", each)).strip() for each in (text, sender))
                is_room = channel and (date or channel[0] == "#")
                part = log.part(Format.IRC, storable(channel.casefold()) if is_room else None)
                message = Message(str(number), time, sender.strip(), text)
                if notifier:
                    message = replace(message, kind=MessageKind.NOTICE)
                # Repeats are matched by the line as it was written, whoever is taken for a relay.
                log.add(part, number + 1, relays.attribute(message), (time, message.sender, text))
            elif _SYSTEM.match(line[found.end() :].lstrip(" ")):
                log.skip(_SYSTEM_LINE)
            else:
                log.report.unrecognised(number + 1, _UNKNOWN, at_top=False)
        except ValueError as error:
            log.report.bad(number + 1, error)
    for part in log.parts.values():
        part.dated = dated or day is not None
        if day is not None and not dated:
            part.day_ends = day + _DAY


def _first_day(head: Sequence[str]) -> float | None:
    """The first day that a line announces. It gives the year to a HexChat log whose start was cut off."""
    for found in filter(None, map(_DAY_LINE.match, head)):
        with suppress(ValueError):
            return Dates().midnight(f"{found[1]} {found[2]}") if found[1] else None
    return None


def _read_untimed_line(line: str, number: int, log: LogFile) -> float | None:
    """Counts or reports a line that has no time. If the line announces a day, returns its midnight."""
    midnight = None
    if found := _DAY_LINE.match(line):
        written = f"{found[1]} {found[2]}" if found[1] else found[3].strip()
        if not (date := re.match(DATE, written)):
            raise ValueError(f"the date {written!r:.40} is not understood; write it as Wed May 01 2024")
        midnight = log.dates.midnight(date[0])
    if _UNTIMED_SYSTEM.match(line):
        log.skip(_SYSTEM_LINE)
    elif line.strip():
        log.report.unrecognised(number, _UNKNOWN, at_top=not log.understood)
    return midnight


def _runs_backwards(head: Sequence[str], dialect: Dialect) -> bool:
    """Whether the newest line is first. Without dates, a long step back may just be midnight."""
    dates, times = Dates(), []
    for line in head[:200]:
        if found := dialect.match(line):
            with suppress(ValueError):
                midnight = dates.midnight(found["date"]) if found["date"] else 0
                if found["yearless"]:
                    midnight = dates.nearest_midnight(found["yearless"], _MID_1970)
                times.append(midnight + time_of_day(*found.group(*_CLOCK_GROUPS)))
        elif _DAY_LINE.match(line):
            # NaN keeps the times before and after a change of day from being compared.
            times.append(math.nan)
    longest = math.inf if times and times[0] > _DAY and not dates.ambiguous else 3 * _HOUR
    steps = [later - earlier for earlier, later in pairwise(times) if 0 < abs(later - earlier) <= longest]
    back = sum(step < 0 for step in steps)
    return back > max(1, 2 * (len(steps) - back))


def _reversed_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    with closing(Spool()) as spool:
        for number in range(max(map(spool.add, lines), default=-1), -1, -1):
            yield number, spool[number]
