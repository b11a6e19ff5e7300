"""The public archive: the reading pages of published rooms, for people who are not logged in."""

from collections.abc import AsyncIterator

from aiohttp import web

from bot.threads.access import ARCHIVE
from bot.web import discovery, guard, pages, search, statistics
from bot.web.context import SERVICES, Page, RequestContext, redirect
from bot.web.throttle import Throttle, TooManyRequests, client_of
from storage import published
from storage.visibility import PUBLIC

NOT_PUBLISHED = "There is no such room in the archive."
BUSY = "The archive has had too many requests. Please try again in a moment."
_THROTTLE = web.AppKey("throttle", Throttle)
_ROOM = ARCHIVE + r"/{room:[0-9]{1,9}}"


def _to_threads(context: RequestContext) -> web.Response:
    return redirect(context.url("threads"))


PAGES: dict[str, Page] = {
    ARCHIVE: lambda context: redirect(context.url("/")),
    f"{ARCHIVE}/": statistics.rooms_page,
    f"{ARCHIVE}/sitemap.xml": discovery.sitemap_index,
    _ROOM: _to_threads,
    f"{_ROOM}/": _to_threads,
    f"{_ROOM}/threads": pages.threads_page,
    f"{_ROOM}/threads/{{thread:[0-9]{{1,9}}}}": pages.thread_page,
    f"{_ROOM}/braid": pages.braid_page,
    f"{_ROOM}/faq": search.faq_page,
    f"{_ROOM}/feed.xml": discovery.feed,
    f"{_ROOM}/sitemap.xml": discovery.sitemap,
    "/robots.txt": discovery.robots,
}


async def throttling(app: web.Application) -> AsyncIterator[None]:
    app[_THROTTLE] = Throttle()
    yield
    app[_THROTTLE].close()


def public(page: Page) -> guard.Handler:
    """It reads no cookie, so someone who is logged in gets the same page as everyone else."""

    def render(request: web.Request) -> web.Response:
        with request.app[SERVICES].database.read() as connection:
            rooms = published.every(connection)
            room, query = guard.named_room(request, rooms, NOT_PUBLISHED), guard.query_of(request)
            return page(RequestContext(request, connection, PUBLIC, "", rooms, [], room, query, b""))

    async def handle(request: web.Request) -> web.Response:
        try:
            response = await request.app[_THROTTLE].run(client_of(request), lambda: render(request))
        except TooManyRequests as refusal:
            response = web.Response(status=429, text=BUSY, headers={"Retry-After": str(refusal.seconds)})
        # Searches and filters only repeat what the threads' own pages hold.
        is_original = response.status == 200 and request.query.keys() <= {"page"}
        response.headers["X-Robots-Tag"] = "all" if is_original else "noindex"
        return response

    return handle
