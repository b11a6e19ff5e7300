"""`!catchup`."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from bot.commands.paging import Listing
from bot.commands.request import Command, Request
from bot.commands.summaries import wants_it_here
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import Markup, lines, text
from bot.replies.outbox import Reply
from bot.threads.catchup import MAX_LISTED, Missed, Reason, Since, missed_threads
from bot.threads.parts import Role, main_part
from bot.threads.views import ThreadView
from models.text import DAY, counted

_UNITS = {"m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(
    r"(\d{1,6}(?:[.,]\d{1,3})?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|)"
)
PAGE = 10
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
    heading = f"{thread_count(missed, is_cut=any(len(some) > MAX_LISTED for _, some in by_room))} {since}:"
    return listing_of(missed, private=not here).page(request, heading, NOTHING_NEW.format(since=since))


def listing_of(missed: Sequence[Missed], *, private: bool) -> Listing[Missed]:
    # The threads of one room stand together within each page.
    order = sorted(enumerate(missed), key=lambda pair: (pair[0] // PAGE, pair[1].room_id, pair[0]))
    return Listing([(each.room_id, each) for _, each in order], _show, PAGE, private=private)


def thread_count(missed: Sequence[Missed], *, is_cut: bool) -> str:
    return f"The latest {len(missed):,} threads" if is_cut else counted(len(missed), "thread")


def entry_with_quote(page: ReplyBuilder, view: ThreadView, reason: Reason) -> Markup:
    """A thread's line, and beneath it the one quote that tells most."""
    entry, part = text(page.entry(view), _MARKS.get(reason, "")), main_part(view.summary)
    if part is None or (
        part.role is Role.POINT and len(view.messages) == 1 and not view.summary.announcement
    ):
        return entry
    return lines(entry, page.quote(view, part.quote, f"↳ {part.label}", 100))


def _show(request: Request, page: ReplyBuilder, missed: Missed) -> Markup | None:
    view = request.listed_view(missed.number)
    return entry_with_quote(page, view, missed.reason) if view else None


def _missed_in(request: Request, duration: str) -> tuple[str, list[Missed]]:
    """The period in words, and the threads of the request's room in it."""
    if not duration and (own := request.own_latest()):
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
