"""Search in the console and the API."""

from typing import Any

from bot.search.faq import related
from bot.search.findings import Finding, finding_of
from bot.search.query import MAX_FOUND, Search
from bot.threads.parts import Role
from bot.threads.views import ThreadView
from bot.web import records
from bot.web.context import RequestContext
from storage.browsing import Filter, Paged
from storage.ids import ThreadNumber

_RELATED = 5


def search_page(context: RequestContext, wanted: Filter, limit: int) -> Paged[Finding]:
    """The page of results at the query's cursor."""
    search = Search(context.connection, context.services, context.viewer, wanted)
    start = context.query.key or 0
    matches = search.matches(context.room.id, min(start + limit + 1, MAX_FOUND))[start:]
    views = context.views(ThreadNumber(match.thread) for match in matches[:limit])
    found = [
        finding_of(view, match, search.query.terms)
        for match in matches[:limit]
        if (view := views.get(ThreadNumber(match.thread)))
    ]
    return Paged(found, (0, start + limit) if len(matches) > limit else None)


def related_views(context: RequestContext, view: ThreadView) -> list[ThreadView]:
    numbers = related(context.connection, context.services, context.room.id, context.viewer, view, _RELATED)
    return list(context.views(numbers).values())


def finding_record(finding: Finding) -> dict[str, Any]:
    quotes = {role: part.quote if (part := finding.part(role)) else None for role in Role}
    match = {
        "score": round(finding.match.score, 3),
        "weak": finding.match.weak,
        "message": finding.message.message.id,
        "question": records.quote(quotes[Role.QUESTION]),
        "answer": records.quote(quotes[Role.ANSWER]),
    }
    return records.thread(finding.view) | {"match": match}
