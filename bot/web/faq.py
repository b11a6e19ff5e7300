"""The FAQ page, and the FAQ and related threads in the API."""

import threading
from typing import Any

from aiohttp import web
from cachetools import TTLCache

from bot.search import faq
from bot.search.faq import FaqEntry
from bot.web import records
from bot.web.api import json_route
from bot.web.context import ROOM, THREAD, RequestContext, Route
from bot.web.rendering import room_page
from bot.web.search import related_views
from storage import search
from storage.ids import ThreadNumber

FAQ_GROUPS = web.AppKey("faq_groups", TTLCache[object, list[list[ThreadNumber]]])
CACHED_SECONDS = 120
_WORTH_CACHING = 1000
"""Indexed threads. A smaller room is grouped afresh for every page."""
_LOCK = threading.Lock()


def _groups(context: RequestContext) -> list[list[ThreadNumber]]:
    """A live page is drawn after every message, and grouping a large room takes a second."""
    connection, room_id, viewer = context.scope
    key, since = (
        (room_id, context.room.revision, viewer, context.query.days),
        context.period(default=None).since,
    )
    cache = context.request.app[FAQ_GROUPS]
    with _LOCK:
        groups = cache.get(key)
    if groups is None:
        groups = faq.repeated_questions(connection, context.services, room_id, viewer, since)
        if search.last_stamp(connection, room_id) > _WORTH_CACHING:
            with _LOCK:
                cache[key] = groups
    return groups


def _entries(context: RequestContext) -> list[FaqEntry]:
    entries = list[FaqEntry]()
    for group in _groups(context):
        if len(entries) < faq.MAX_ENTRIES:
            entry = faq.faq_entry(group, list(context.views(group[: faq.COMPARED]).values()))
            entries += [entry] if entry else []
    return entries


def _page(context: RequestContext) -> dict[str, Any]:
    return {"entries": _entries(context), "days": context.period(default=None).days, "limits": faq}


def _listed(context: RequestContext) -> dict[str, Any]:
    found = (
        records.thread(entry.best) | {"times_asked": len(entry.threads), "asked_in": entry.threads}
        for entry in _entries(context)
    )
    return {"questions": list(found)}


def _related(context: RequestContext) -> dict[str, Any]:
    return {"threads": [records.thread(view) for view in related_views(context, context.thread())]}


faq_page = room_page("faq", _page)

ROUTES = (
    Route("GET", f"{ROOM}/faq", faq_page, for_members=True),
    json_route("GET", f"{ROOM}/faq", _listed),
    json_route("GET", f"{THREAD}/related", _related),
)
