"""The JSON API. docs/api.md describes it."""

from collections.abc import Callable
from typing import TypeVar

from bot.core.json_fields import Json
from bot.threads.corrections import Via
from bot.web import editing, records
from bot.web.context import API, ROOM, THREAD, RequestContext, Route, json_route
from bot.web.pages import review_page
from bot.web.query import cursor_text
from bot.web.search import search_page
from bot.web.statistics import ratings_csv
from storage import browsing, corrections, satisfaction
from storage.browsing import Paged, paged
from storage.corrections import Correction
from storage.credentials import CredentialKind
from storage.ids import ThreadNumber
from storage.messages import StoredMessage

T = TypeVar("T")


def _rooms(context: RequestContext) -> Json:
    later = [room for room in context.moderated if room.id > (context.query.key or 0)]
    found = paged(later, context.query.limit, lambda room: room.id)
    return _page("rooms", found, lambda room: records.room(context.connection, room))


def _threads(context: RequestContext) -> Json:
    wanted, query = context.filter(), context.query
    if wanted.words:
        return _page("threads", search_page(context, wanted, query.limit), records.finding)
    return _page("threads", context.listed(wanted, query.limit), records.thread)


def _thread(context: RequestContext) -> Json:
    seen = corrections.last_id(context.connection, context.room.id)
    return records.thread(context.thread()) | {"seen": seen}


def _messages_of_thread(context: RequestContext) -> Json:
    after = context.query.key or 0
    return _messages(context, [each for each in context.thread().messages if each.position > after])


def _messages_of_room(context: RequestContext) -> Json:
    after = context.query.key
    if after is None and (since := context.query.since) is not None:
        after = (browsing.position_at(*context.scope, since) or context.room.next_position) - 1
    return _messages(
        context, browsing.message_range(*context.scope, context.query.limit + 1, after=after or 0)
    )


def _messages(context: RequestContext, following: list[StoredMessage]) -> Json:
    found = paged(following, context.query.limit, lambda each: each.position)
    return _page("messages", found, lambda each: records.message(each, context.config.matrix.server_name))


def _unanswered(context: RequestContext) -> Json:
    since, query = context.period(default=None).since, context.query
    return _listed(
        context, browsing.unanswered(context.connection, context.sight(), since, query.limit, query.cursor)
    )


def _review(context: RequestContext) -> Json:
    return _page("threads", review_page(context, context.query.limit), records.to_review)


def _corrections(context: RequestContext) -> Json:
    limit, thread = context.query.limit, context.query.thread
    found = corrections.entries(*context.scope, limit + 1, before=context.query.key, thread=thread)
    return _page("corrections", paged(found, limit, lambda each: each.correction.id), records.correction)


def _correct(context: RequestContext) -> Json:
    details = editing.Details.model_validate_json(context.body.strip() or b"{}", strict=True)
    return _entry(context, editing.correct(context, Via.API, details))


def _undo(context: RequestContext) -> Json:
    return _entry(context, editing.undo(context, Via.API))


def _ratings(context: RequestContext) -> Json:
    found = satisfaction.latest_ratings(*context.scope, context.query.limit, before=context.query.cursor)
    cursor = (found[-1].time, found[-1].post_id) if found else None
    more = cursor and satisfaction.latest_ratings(*context.scope, 1, before=cursor)
    return _page("ratings", Paged(found, cursor if more else None), records.rating)


def _satisfaction(context: RequestContext) -> Json:
    return records.statistics(context.period(), context.sight(), context.config.bot.timezone)


def _entry(context: RequestContext, correction: Correction) -> Json:
    return records.correction(corrections.entries(*context.scope, 1, before=correction.id + 1)[0])


def _listed(context: RequestContext, found: Paged[ThreadNumber]) -> Json:
    return _page("threads", Paged(context.views_of(found.items), found.next), records.thread)


def _page(name: str, found: Paged[T], record: Callable[[T], Json]) -> Json:
    return {name: list(map(record, found.items)), "next": cursor_text(found.next)}


ROUTES = (
    json_route("GET", "/rooms", _rooms),
    json_route("GET", ROOM, lambda context: records.room(context.connection, context.room)),
    json_route("GET", f"{ROOM}/threads", _threads),
    json_route("GET", THREAD, _thread),
    json_route("GET", f"{THREAD}/messages", _messages_of_thread),
    json_route("GET", f"{ROOM}/messages", _messages_of_room),
    json_route("GET", f"{ROOM}/unanswered", _unanswered),
    json_route("GET", f"{ROOM}/review", _review, for_helpers=True),
    json_route("GET", f"{ROOM}/corrections", _corrections),
    json_route("POST", editing.WRITE, _correct, for_members=True),
    json_route("POST", editing.CORRECT, _correct, for_helpers=True),
    json_route("POST", editing.UNDO, _undo, for_members=True),
    json_route("GET", f"{ROOM}/ratings", _ratings),
    json_route("GET", f"{ROOM}/satisfaction", _satisfaction),
    Route("GET", f"{API}{ROOM}/ratings.csv", ratings_csv, CredentialKind.TOKEN),
)
