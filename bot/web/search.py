"""Search, the FAQ and related threads, in the console and the API."""

import threading
from typing import Any

from aiohttp import web
from cachetools import TTLCache

from bot.search import faq
from bot.search.faq import FaqEntry
from bot.search.findings import Finding, findings_of
from bot.search.query import MAX_FOUND, Search
from bot.threads.views import ThreadView
from bot.web import records
from bot.web.context import ROOM, THREAD, RequestContext, Route, json_route
from bot.web.rendering import room_page
from storage.browsing import Filter, Paged, sliced, with_given
from storage.corrections import FAQ
from storage.ids import ThreadNumber
from storage.search import last_stamp
from storage.threads import Sight

_RELATED = 5
FAQ_GROUPS = web.AppKey("faq_groups", TTLCache[object, list[list[ThreadNumber]]])
CACHED_SECONDS = 120
_WORTH_CACHING = 1000
"""Indexed threads. A smaller room is grouped afresh for every page."""
_LOCK = threading.Lock()


def search_page(context: RequestContext, wanted: Filter, limit: int) -> Paged[Finding]:
    """The page of results at the query's cursor."""
    search = Search(context.connection, context.services, context.viewer, wanted)
    start = context.query.key or 0
    matches = sliced(search.matches(context.room.id, min(start + limit + 1, MAX_FOUND)), limit, start)
    views = context.views(ThreadNumber(match.thread) for match in matches.items)
    return Paged(findings_of(views, matches.items, search.terms, context.services.analyser), matches.next)


def related_views(context: RequestContext, view: ThreadView) -> list[ThreadView]:
    numbers = faq.related(
        context.connection, context.services, context.room.id, context.viewer, view, _RELATED
    )
    return context.views_of(numbers)


def _groups(context: RequestContext, sight: Sight) -> list[list[ThreadNumber]]:
    """A live page is drawn after every message, and grouping a large room takes a second."""
    connection, room_id, viewer = context.scope
    period = context.period(default=None)
    key = room_id, context.room.revision, viewer, period.days
    cache = context.request.app[FAQ_GROUPS]
    with _LOCK:
        groups = cache.get(key)
    if groups is None:
        groups = faq.repeated_questions(connection, context.services, sight, period.since)
        if last_stamp(connection, room_id) > _WORTH_CACHING:
            with _LOCK:
                cache[key] = groups
    return groups


def _entries(context: RequestContext) -> list[FaqEntry]:
    sight = context.sight()
    decided = with_given(context.connection, sight, FAQ)[: faq.MAX_DECIDED]
    return faq.faq_entries(_groups(context, sight), decided, context.views_of)


def _page(context: RequestContext) -> dict[str, Any]:
    return {"entries": _entries(context), "days": context.period(default=None).days, "limits": faq}


def _listed(context: RequestContext) -> dict[str, Any]:
    return {"questions": list(map(records.faq_entry, _entries(context)))}


def _related(context: RequestContext) -> dict[str, Any]:
    return {"threads": [records.thread(view) for view in related_views(context, context.thread())]}


faq_page = room_page("faq", _page)
ROUTES = (
    Route("GET", f"{ROOM}/faq", faq_page, for_members=True),
    json_route("GET", f"{ROOM}/faq", _listed),
    json_route("GET", f"{THREAD}/related", _related),
)
