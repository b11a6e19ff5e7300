"""What the pages of history show: the list of threads, a thread, the braid, the queues and the record."""

import time
from bisect import bisect_right
from collections import Counter
from datetime import datetime
from typing import Any

from aiohttp import web

from bot.threads.corrections import Rejected
from bot.threads.statistics import DAYS
from bot.threads.views import ThreadView
from bot.web import braid
from bot.web.context import ROOM, THREAD, RequestContext, Route, redirect
from bot.web.discovery import forum_post
from bot.web.rendering import fingerprint, room_page
from bot.web.search import related_views, search_page
from models.search.terms import query_words
from storage import browsing, corrections, review, rooms, satisfaction
from storage.browsing import Filter, Paged
from storage.ids import NO_POSITION, Position, ThreadNumber
from storage.messages import StoredMessage
from storage.review import ReviewReason

THREADS_A_PAGE = 25
MESSAGES_A_PAGE = 100
CORRECTIONS_A_PAGE = 50
_NEARBY_THREADS = 6
_NEARBY_MESSAGES = 20
_IN_SIDEBAR = 8
_SUGGESTED_NAMES = 10

Values = dict[str, Any]


def review_page(context: RequestContext, limit: int) -> Paged[tuple[ThreadView, ReviewReason]]:
    found = review.to_review(*context.scope, context.query.because, limit, context.query.cursor)
    reasons = {reason.thread: reason for reason in found.items}
    return Paged([(view, reasons[view.number]) for view in context.views_of(reasons)], found.next)


def _threads(context: RequestContext) -> Values:
    try:
        wanted = context.filter()
    except Rejected as fault:
        # The search field must stay, since a filter is unfinished while it is typed.
        nothing = dict.fromkeys(("findings", "rows", "next", "names", "words", "numbered"), ())
        return nothing | {"wanted": Filter(context.query.state), "fault": str(fault)}
    if wanted.words:
        results = search_page(context, wanted, THREADS_A_PAGE)
        listed: Values = {"findings": results.items, "rows": [], "next": results.next}
    else:
        found = context.listed(wanted, THREADS_A_PAGE)
        listed = {"findings": [], "rows": found.items, "next": found.next}
    number = wanted.words.removeprefix("#")
    return {
        **listed,
        "wanted": wanted,
        "fault": None,
        "names": wanted.person.names[:_SUGGESTED_NAMES] if wanted.person else [],
        "words": query_words(wanted.words),
        "numbered": context.view(ThreadNumber(int(number))) if number.isdecimal() else None,
    }


def _unanswered(context: RequestContext) -> Values:
    # Years of attached history would bury today's questions.
    attached = rooms.matrix_rooms_of(context.connection, context.room.id) and browsing.message_range(
        *context.scope, 1, before=rooms.first_live_position(context.room.id)
    )
    period = context.period(default=DAYS if attached else None)
    found = browsing.unanswered(
        context.connection, context.sight(), period.since, THREADS_A_PAGE, context.query.cursor
    )
    return {
        "rows": context.views_of(found.items),
        "next": found.next,
        "days": period.days,
        "now": time.time(),
    }


def _review(context: RequestContext) -> Values:
    found = review_page(context, THREADS_A_PAGE)
    return {"rows": found.items, "next": found.next, "latest": review.LATEST_LINKS}


def _thread(context: RequestContext) -> Values:
    view = context.thread()
    pages = -(-len(view.messages) // MESSAGES_A_PAGE)
    page = min(context.query.page, pages)
    page_of = {each.position: index // MESSAGES_A_PAGE + 1 for index, each in enumerate(view.messages)}
    page = page_of.get(context.query.at or NO_POSITION, page)
    shown = view.messages[(page - 1) * MESSAGES_A_PAGE : page * MESSAGES_A_PAGE]
    sequences = dict.fromkeys(
        sentence.sequence for each in view.messages for sentence in each.threaded.sentences
    )
    counts = Counter(each.message.sender for each in view.messages)
    latest = {each.message.sender: each for each in view.messages}
    values = {
        "view": view,
        "asked_for": context.path_number("thread"),
        "shown": shown,
        "page": page,
        "pages": pages,
        "page_of": page_of,
        "by_id": {each.message.id: each for each in view.messages},
        "sequences": {sequence: number for number, sequence in enumerate(sequences, 1)},
        # A search for each page that a crawler fetches would use up the time that strangers are given.
        "related": [] if context.is_public else related_views(context, view),
        "forum_post": forum_post(context, view) if context.is_public else None,
        "people": [(latest[sender], count) for sender, count in counts.most_common(_IN_SIDEBAR)],
    }
    return values | (_for_correcting(context, view, shown) if context.curates else {})


def _for_correcting(context: RequestContext, view: ThreadView, shown: list[StoredMessage]) -> Values:
    return {
        "moved": corrections.moved_into(context.connection, context.room.id, view.number),
        "record": corrections.entries(*context.scope, _IN_SIDEBAR, thread=view.number),
        "ratings": satisfaction.latest_ratings(*context.scope, _IN_SIDEBAR, thread=view.number),
        "nearby": _nearby(context, shown),
        "doubtful": review.DOUBTFUL,
    }


def _nearby(context: RequestContext, shown: list[StoredMessage]) -> list[ThreadView]:
    """The threads to which these messages most likely belong instead: those spoken in closest to them."""
    own, first, last = shown[0].thread, shown[0].position, shown[-1].position
    # Counted in messages, since an import leaves gaps between positions.
    around = [
        *browsing.message_range(*context.scope, _NEARBY_MESSAGES, before=first),
        *browsing.message_range(*context.scope, MESSAGES_A_PAGE, after=first - 1, before=last + 1),
        *browsing.message_range(*context.scope, _NEARBY_MESSAGES, after=last),
    ]
    places = [place for place, each in enumerate(around) if each.thread == own]
    closest = sorted(range(len(around)), key=lambda place: min(abs(place - each) for each in places))
    numbers = dict.fromkeys(around[place].thread for place in closest if around[place].thread != own)
    return context.views_of(list(numbers)[:_NEARBY_THREADS])


def _braid(context: RequestContext) -> Values:
    before, after = context.query.before, context.query.after
    moment, zone = context.query.date, context.config.bot.timezone
    if hour := context.query.time:
        day = datetime.fromtimestamp(time.time() if moment is None else moment, zone)
        moment = datetime.combine(day, hour, zone).timestamp()
    if moment is not None:
        first = browsing.position_at(*context.scope, moment)
        before, after = None, first and first - 1
    shown = browsing.message_range(*context.scope, MESSAGES_A_PAGE, before=before, after=after)
    strands = braid.strands([each.thread for each in shown])
    views, hues = context.views(each.thread for each in shown), braid.hues(strands)
    places = {each.position: place for place, each in enumerate(shown)}
    values = {"views": views, "hues": hues, "places": places}
    if context.query.thread and (isolated := context.view(context.query.thread)):
        hues.setdefault(isolated.number, braid.hue(isolated.number))
        views.setdefault(isolated.number, isolated)
        return values | _isolated(context, isolated, shown[-1].position if shown else NO_POSITION)
    has_earlier = shown and browsing.message_range(*context.scope, 1, before=shown[0].position)
    has_later = shown and browsing.message_range(*context.scope, 1, after=shown[-1].position)
    return values | {
        "isolated": None,
        "rows": list(zip(shown, strands, strict=True)),
        "earlier": has_earlier and {"before": shown[0].position},
        "later": has_later and {"after": shown[-1].position},
        "at_end": after is None,
    }


def _isolated(context: RequestContext, view: ThreadView, near: Position) -> Values:
    """A page of one thread's own messages, however far they are from the others on the page."""
    query, positions = context.query, [each.position for each in view.messages]
    end = max(bisect_right(positions, query.at or near), MESSAGES_A_PAGE)
    start = max(min(end, len(positions)) - MESSAGES_A_PAGE, 0)
    strands = braid.strands([view.number] * len(positions))
    same = {name: context.request.query.get(name) for name in ("before", "after", "date", "time", "thread")}
    return {
        "isolated": view.number,
        "rows": list(zip(view.messages[start:end], strands[start:end], strict=True)),
        "earlier": start and same | {"at": positions[start - 1]},
        "later": end < len(positions) and same | {"at": positions[: end + MESSAGES_A_PAGE][-1]},
        "at_end": end >= len(positions) and not (query.after or query.date or query.time),
    }


def _corrections(context: RequestContext) -> Values:
    found = corrections.entries(*context.scope, CORRECTIONS_A_PAGE + 1, before=context.query.before)
    return {"record": found[:CORRECTIONS_A_PAGE], "has_more": len(found) > CORRECTIONS_A_PAGE}


threads_page = room_page("threads", _threads)
thread_page = room_page("thread", _thread)
braid_page = room_page("braid", _braid)

ROUTES = (
    Route("GET", ROOM, lambda context: redirect(context.url("threads")), for_members=True),
    Route("GET", f"{ROOM}/threads", threads_page, for_members=True),
    Route("GET", THREAD, thread_page, for_members=True),
    Route("GET", f"{ROOM}/braid", braid_page, for_members=True),
    Route("GET", f"{ROOM}/unanswered", room_page("unanswered", _unanswered), for_members=True),
    Route("GET", f"{ROOM}/review", room_page("review", _review), for_helpers=True),
    Route("GET", f"{ROOM}/corrections", room_page("corrections", _corrections)),
    Route(
        "GET",
        f"{ROOM}/fingerprint",
        lambda context: web.Response(text=fingerprint(context)),
        for_members=True,
    ),
)
