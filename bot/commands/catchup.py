"""`!catchup`."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from bot.commands.paging import Listing
from bot.commands.request import Command, Request
from bot.commands.summaries import wants_it_here
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import Markup, lines, text
from bot.replies.outbox import Reply
from bot.threads.catchup import MAX_LISTED, Missed, Reason, Since, missed_threads
from bot.threads.views import ThreadView
from models.text import DAY, counted
from storage import messages

_UNITS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(
    r"(\d{1,6}(?:[.,]\d{1,3})?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|)"
)
_SPOKEN_DURATION = re.compile(r"\b(\d{1,4}) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\b")
_NAMED_DURATIONS = {"hour": "1h", "today": "24h", "yesterday": "2d", "week": "1w", "month": "30d"}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_JUST_BACK = 30 * 60
"""What someone wrote so shortly before they ask, such as a greeting, is no sign that they were here."""
PAGE = 10
_PROBLEM_LENGTH, _OUTCOME_LENGTH = 140, 160
_TOPICS = {
    Reason.ANNOUNCEMENT: "announcement",
    Reason.OPEN_QUESTION: "open question",
    Reason.ANSWERED_QUESTION: "answered question",
    Reason.OTHER: "discussion",
}
_MARKS = {
    Reason.NAMES_READER: " · names you",
    Reason.READERS_OWN: " · involves you",
    Reason.FOLLOWED: " · you follow it",
}

CATCHUP_USAGE = "Use {prefix}catchup, or give a time: {prefix}catchup 30m, 8h or 2d."
NOTHING_NEW = "Nothing new {since}."
SINCE_IN_EACH = "since you last spoke in each room, or else in the last 24h"


def _catchup(request: Request) -> Reply:
    here, words = wants_it_here(request)
    by_room = [_missed_in(replace(request, about=room), " ".join(words)) for room in request.rooms]
    periods = {since for since, _ in by_room}
    since = periods.pop() if len(periods) == 1 else SINCE_IN_EACH
    missed = sorted(each for _, some in by_room for each in some)
    heading = overview(missed, since, is_cut=any(len(some) > MAX_LISTED for _, some in by_room))
    return listing_of(missed, private=not here).page(request, heading, NOTHING_NEW.format(since=since))


def listing_of(missed: Sequence[Missed], *, private: bool) -> Listing[Missed]:
    # The threads of one room stand together within each page.
    order = sorted(enumerate(missed), key=lambda pair: (pair[0] // PAGE, pair[1].room_id, pair[0]))
    return Listing([(each.room_id, each) for _, each in order], _show, PAGE, private=private)


def duration_in(words: str) -> str:
    """The time that a request in plain words names, as the command takes it. Empty if it names none."""
    if found := _SPOKEN_DURATION.search(words := words.lower()):
        return f"{found[1]}{found[2][0]}"
    # Counted in whole days, so that all of the named day is covered.
    days = {day: f"{(time.gmtime().tm_wday - number - 1) % 7 + 2}d" for number, day in enumerate(WEEKDAYS)}
    named = _NAMED_DURATIONS | days | {"weekend": days["friday"]}
    return next((named[word] for word in re.findall(r"\w+", words) if word in named), "")


def overview(missed: Sequence[Missed], since: str, *, is_cut: bool) -> str:
    counts = Counter(each.topic for each in missed)
    kinds = ", ".join(counted(counts[topic], name) for topic, name in _TOPICS.items() if counts[topic])
    own = sum(each.reason <= Reason.READERS_OWN for each in missed)
    total = f"The latest {len(missed):,} threads" if is_cut else counted(len(missed), "thread")
    return f"{total} {since}: {kinds}." + (f" You are in {own:,} of them." if own else "")


def entry_with_quotes(page: ReplyBuilder, view: ThreadView, reason: Reason) -> Markup:
    """A thread's line, and beneath it its problem and its outcome."""
    quotes = page.problem_and_outcome(view, view.summary, _PROBLEM_LENGTH, _OUTCOME_LENGTH)
    return lines(text(page.entry(view), _MARKS.get(reason, "")), *quotes)


def _show(request: Request, page: ReplyBuilder, missed: Missed) -> Markup | None:
    view = request.listed_view(missed.number)
    return entry_with_quotes(page, view, missed.reason) if view else None


def _missed_in(request: Request, duration: str) -> tuple[str, list[Missed]]:
    """The period in words, and the threads of the request's room in it."""
    # A relay bot's last message would be someone else's.
    own, scope = None, (request.connection, request.room.id, request.user)
    if not (duration or request.event.relayed):
        own = messages.latest_message(*scope, by=request.user, live=True, until=time.time() - _JUST_BACK)
    if own:
        words = f"since you last spoke ({ReplyBuilder(request.services.config).when(own.message.time)})"
        since = Since(position=own.position)
    elif asked := _DURATION.fullmatch(duration or "24h"):
        amount, unit = float(asked[1].replace(",", ".")), asked[2][:1] or "h"
        words, since = f"in the last {amount:g}{unit}", Since(time=time.time() - amount * _UNITS[unit])
    else:
        raise request.refusal(CATCHUP_USAGE)
    about = request.connection, request.services.analyser, request.room.id, request.user
    return words, missed_threads(*about, since, is_personal=not request.event.relayed)


COMMANDS = (
    Command(
        "catchup",
        "[8h]",
        "see what happened since you last spoke",
        _catchup,
        reads_only=True,
        across_rooms=True,
    ),
)
