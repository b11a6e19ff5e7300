"""The JSON API. docs/api.md describes it."""

from collections.abc import Callable, Iterable
from typing import Any

from aiohttp import web

from bot.threads.corrections import Via
from bot.web import editing, records
from bot.web.context import ROOM, THREAD, RequestContext, Route
from bot.web.pages import rows_of
from bot.web.query import cursor_text
from bot.web.search import finding_record, search_page
from bot.web.statistics import ratings_csv
from storage import browsing, corrections, rooms, satisfaction
from storage.browsing import Cursor
from storage.corrections import Correction
from storage.credentials import CredentialKind
from storage.messages import StoredMessage

PREFIX = "/api/v1"

Json = dict[str, Any]


def _rooms(context: RequestContext) -> Json:
    limit, after = context.query.limit, context.query.key or 0
    later = [room for room in context.moderated if room.id > after]
    found = (
        records.room(room, rooms.latest_matrix_room(context.connection, room.id)) for room in later[:limit]
    )
    return _page("rooms", found, (0, later[limit - 1].id) if len(later) > limit else None)


def _room(context: RequestContext) -> Json:
    return records.room(context.room, rooms.latest_matrix_room(context.connection, context.room.id))


def _threads(context: RequestContext) -> Json:
    if context.query.q:
        results = search_page(context, context.filter(), context.query.limit)
        return _page("threads", map(finding_record, results.items), results.next)
    found = browsing.filtered(*context.scope, context.filter(), context.query.limit, context.query.cursor)
    return _page("threads", (records.thread(row.view) for row in rows_of(context, found.items)), found.next)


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
    limit, via = context.query.limit, context.config.matrix.server_name
    cursor = (0, following[limit - 1].position) if len(following) > limit else None
    return _page("messages", (records.message(each, via) for each in following[:limit]), cursor)


def _unanswered(context: RequestContext) -> Json:
    found = browsing.unanswered(
        *context.scope, context.period(default=None).since, context.query.limit, context.query.cursor
    )
    return _page("threads", (records.thread(row.view) for row in rows_of(context, found.items)), found.next)


def _review(context: RequestContext) -> Json:
    found = browsing.to_review(
        *context.scope, context.query.because, context.query.limit, context.query.cursor
    )
    reasons = {reason.thread: records.review_reason(reason) for reason in found.items}
    listed = (
        records.thread(row.view) | {"review": reasons[row.reason.thread]}
        for row in rows_of(context, found.items)
    )
    return _page("threads", listed, found.next)


def _corrections(context: RequestContext) -> Json:
    limit, thread = context.query.limit, context.query.thread
    found = corrections.entries(*context.scope, limit + 1, before=context.query.key, thread=thread)
    cursor = (0, found[limit - 1].correction.id) if len(found) > limit else None
    return _page("corrections", map(records.correction, found[:limit]), cursor)


def _correct(context: RequestContext) -> Json:
    details = editing.Details.model_validate_json(context.body.strip() or b"{}", strict=True)
    return _entry(context, editing.correct(context, Via.API, details))


def _undo(context: RequestContext) -> Json:
    return _entry(context, editing.undo(context, Via.API))


def _ratings(context: RequestContext) -> Json:
    found = satisfaction.latest_ratings(*context.scope, context.query.limit, before=context.query.cursor)
    cursor = (found[-1].time, found[-1].post_id) if found else None
    more = cursor and satisfaction.latest_ratings(*context.scope, 1, before=cursor)
    return _page("ratings", map(records.rating, found), cursor if more else None)


def _satisfaction(context: RequestContext) -> Json:
    return records.statistics(context.period(), context.config.bot.timezone)


def _entry(context: RequestContext, correction: Correction) -> Json:
    return records.correction(corrections.entries(*context.scope, 1, before=correction.id + 1)[0])


def _page(name: str, items: Iterable[Json], cursor: Cursor | None) -> Json:
    return {name: list(items), "next": cursor_text(cursor)}


def json_route(method: str, path: str, answer: Callable[[RequestContext], Json]) -> Route:
    return Route(
        method, PREFIX + path, lambda context: web.json_response(answer(context)), CredentialKind.TOKEN
    )


ROUTES = (
    json_route("GET", "/rooms", _rooms),
    json_route("GET", ROOM, _room),
    json_route("GET", f"{ROOM}/threads", _threads),
    json_route("GET", THREAD, _thread),
    json_route("GET", f"{THREAD}/messages", _messages_of_thread),
    json_route("GET", f"{ROOM}/messages", _messages_of_room),
    json_route("GET", f"{ROOM}/unanswered", _unanswered),
    json_route("GET", f"{ROOM}/review", _review),
    json_route("GET", f"{ROOM}/corrections", _corrections),
    json_route("POST", editing.CORRECT, _correct),
    json_route("POST", editing.UNDO, _undo),
    json_route("GET", f"{ROOM}/ratings", _ratings),
    json_route("GET", f"{ROOM}/satisfaction", _satisfaction),
    Route("GET", f"{PREFIX}{ROOM}/ratings.csv", ratings_csv, CredentialKind.TOKEN),
)
