"""The filters that people type among the words of a search, such as `from:ada since:2026-03`."""

import re
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, timedelta, tzinfo

from bot.threads.corrections import Rejected
from models.text import DAY
from storage.browsing import Filter
from storage.speakers import PersonMatch

_FILTER = re.compile(
    r"""(?<!\S)(from|by|since|after|until|before|is(?=:checked)):(?:["“]([^"”]+)["”]|([^\s:]\S*))""", re.I
)

_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?")

_AGE = re.compile(r"(\d{1,4})([hdwy])", re.I)

_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "y": 365}

BAD_DATE = "I cannot read that date. Write it as in since:2026-03-31, since:2026-03, until:2025 or since:30d."


def without_filters(typed: str) -> str:
    return _FILTER.sub("", typed).strip()


def read_filters(typed: Filter, look_up: Callable[[str], PersonMatch], zone: tzinfo) -> Filter:
    """Takes the filters out of a search's words. They narrow what it has already."""
    filters = {found[1].lower(): found[2] or found[3] for found in _FILTER.finditer(typed.words)}
    # A period lies within `since` and `until`, and outside `after` and `before`.
    since, until = (
        [_period(filters[word], zone)[end] for end, word in enumerate(pair) if word in filters]
        + ([] if own is None else [own])
        for pair, own in ((("since", "after"), typed.since), (("before", "until"), typed.until))
    )
    name = filters.get("from") or filters.get("by")
    return replace(
        typed,
        person=look_up(name) if name else typed.person,
        since=max(since, default=None),
        until=min(until, default=None),
        words=without_filters(typed.words),
        checked=typed.checked or "is" in filters,
    )


def _period(typed: str, zone: tzinfo) -> tuple[float, float]:
    """The start and the end of a year, a month or a day. An age such as 30d is a moment."""
    if age := _AGE.fullmatch(typed):
        moment = time.time() - int(age[1]) * _DAYS[age[2].lower()] * DAY
        return moment, moment
    if not (found := _DATE.fullmatch(typed)):
        raise Rejected(BAD_DATE)
    try:
        first = date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
        after = (
            first + timedelta(1) if found[3] else (first + timedelta(31 if found[2] else 366)).replace(day=1)
        )
        start, end = (
            datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() for day in (first, after)
        )
    except (ValueError, OverflowError):
        raise Rejected(BAD_DATE) from None
    return start, end
