"""`!catchup`."""

import re
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from bot.commands.builder import ReplyBuilder
from bot.commands.markup import Markup, lines, text
from bot.commands.paging import Listing
from bot.commands.request import Command, Refusal, Reply, Request
from bot.commands.summaries import wants_it_here
from bot.core.text import counted
from bot.threads.parts import Role, main_part
from storage import messages, threads
from storage.ids import RoomId, ThreadNumber

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DURATION = re.compile(
    r"(\d{1,6}(?:[.,]\d{1,3})?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|)"
)
_MAX_CONSIDERED = 200
"""In each room."""
_PAGE = 10

CATCHUP_USAGE = "Use {prefix}catchup, or give a time: {prefix}catchup 30m, 8h or 2d."
NOTHING_NEW = "Nothing new {since}."
SINCE_IN_EACH = "since you last spoke in each room, or else in the last 24h"


class Active(NamedTuple):
    """A thread that someone has missed."""

    room_id: RoomId
    number: ThreadNumber
    size: int
    involves_asker: bool


def _catchup(request: Request) -> Reply:
    here, words = wants_it_here(request)
    by_room = [_active_in(replace(request, about=room), " ".join(words)) for room in request.rooms]
    periods = {since for since, _ in by_room}
    since = periods.pop() if len(periods) == 1 else SINCE_IN_EACH
    active = [each for _, some in by_room for each in some[:_MAX_CONSIDERED]]
    active.sort(key=lambda each: (not each.involves_asker, -each.size))
    is_cut = any(len(some) > _MAX_CONSIDERED for _, some in by_room)
    count = f"Over {len(active)} threads" if is_cut else counted(len(active), "thread")
    # The threads of one room stand together within each page.
    order = sorted(enumerate(active), key=lambda pair: (pair[0] // _PAGE, pair[1].room_id, pair[0]))
    listing = Listing([(each.room_id, each) for _, each in order], _with_quote, _PAGE, private=not here)
    return listing.page(request, f"{count} {since}:", NOTHING_NEW.format(since=since))


def _active_in(request: Request, duration: str) -> tuple[str, list[Active]]:
    """The period in words, and the threads of the request's room in it, the latest first."""
    connection, room_id, user, relayed = (
        request.connection,
        request.room.id,
        request.user,
        request.event.relayed,
    )
    latest = partial(threads.latest, connection, room_id, user, _MAX_CONSIDERED + 1)
    own = (
        None
        if duration or relayed
        else messages.latest_message(connection, room_id, user, by=user, live=True)
    )
    if own:
        since = f"since you last spoke ({ReplyBuilder(request).when(own.message.time)})"
        found = latest(after_position=own.position)
    elif asked := _DURATION.fullmatch(duration or "24h"):
        amount, unit = float(asked[1].replace(",", ".")), asked[2][:1] or "h"
        since, found = f"in the last {amount:g}{unit}", latest(after_time=time.time() - amount * _UNITS[unit])
    else:
        raise Refusal(CATCHUP_USAGE.format(prefix=request.prefix))
    theirs = (
        set() if relayed else threads.involving(connection, room_id, [each.number for each in found], user)
    )
    return since, [Active(room_id, each.number, each.size, each.number in theirs) for each in found]


def _with_quote(request: Request, page: ReplyBuilder, active: Active) -> Markup | None:
    """A thread's line, and beneath it the one quote that tells most."""
    if not (view := request.listed_view(active.number)):
        return None
    entry = text(page.entry(view), " · involves you" if active.involves_asker else "")
    part = main_part(view.summary)
    if part is None or (part.role is Role.POINT and len(view.messages) == 1):
        return entry
    return lines(entry, page.quote(view, part.quote, f"↳ {part.label}", 100))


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
