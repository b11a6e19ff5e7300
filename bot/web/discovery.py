"""What search engines and feed readers get of the public archive."""

import re
from typing import Any

from aiohttp import web

from bot.threads.access import ARCHIVE
from bot.threads.parts import parts_of
from bot.threads.views import ThreadView
from bot.web import rendering
from bot.web.context import RequestContext, base_path
from models.text import iso
from storage import browsing, published
from storage.browsing import Filter
from storage.messages import StoredMessage

THREADS_A_SITEMAP = 1000
THREADS_IN_FEED = 25
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def robots(context: RequestContext) -> web.Response:
    """It keeps crawlers from the endless combinations of filters."""
    archive = base_path(context.config) + ARCHIVE
    rules = "User-agent: *", f"Allow: {archive}/*?page=", f"Disallow: {archive}/*?"
    return web.Response(text="\n".join([*rules, f"Sitemap: {context.address('/sitemap.xml')}", ""]))


def sitemap_index(context: RequestContext) -> web.Response:
    addresses = [
        context.address(f"/{room.id}/sitemap.xml", page=page)
        for room in context.rooms
        for page, _ in enumerate(range(1, room.next_thread, THREADS_A_SITEMAP), 1)
    ]
    return _xml("sitemap_index.xml", "application/xml", addresses=addresses)


def sitemap(context: RequestContext) -> web.Response:
    numbers = range(1, context.room.next_thread)[(context.query.page - 1) * THREADS_A_SITEMAP :]
    if not numbers:
        raise web.HTTPNotFound
    times = published.last_times(context.connection, context.room.id, numbers[:THREADS_A_SITEMAP])
    return _xml("sitemap.xml", "application/xml", threads=context.address("threads"), times=times)


def feed(context: RequestContext) -> web.Response:
    found = browsing.filtered(context.connection, context.sight(), Filter(), THREADS_IN_FEED, None)
    views = context.views_of(found.items)
    updated = max((view.messages[-1].message.time for view in views), default=0)
    values = {"room": context.room, "views": views, "updated": updated, "address": context.address}
    return _xml("feed.xml", "application/atom+xml", **values)


def forum_post(context: RequestContext, view: ThreadView) -> dict[str, Any]:
    """A thread's opening and quoted replies. Google allows QAPage only where visitors can answer."""
    summary, address = view.summary, context.address(f"threads/{view.number}")
    quoted = {part.quote.message.id for part in parts_of(summary)}

    def post(kind: str, stored: StoredMessage) -> dict[str, Any]:
        message = stored.message
        return {
            "@type": kind,
            "text": message.text,
            "author": {"@type": "Person", "name": message.speaker},
            "datePublished": iso(message.time),
            "url": f"{address}?at={stored.position}#m{stored.position}",
        }

    comments = [each for each in view.messages if each.message.id in quoted and each is not view.asked]
    return post("DiscussionForumPosting", view.asked) | {
        "@context": "https://schema.org",
        "headline": summary.title,
        "url": address,
        "commentCount": len(view.messages) - 1,
        "comment": [post("Comment", each) for each in comments],
    }


def _xml(template: str, content_type: str, **values: Any) -> web.Response:
    return web.Response(
        text=_NOT_IN_XML.sub("", rendering.render(template, **values)), content_type=content_type
    )
