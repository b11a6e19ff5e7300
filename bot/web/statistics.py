"""The list of rooms, the satisfaction page, and ratings as CSV."""

import csv
import io
import re
import time
from typing import Any

from aiohttp import web

from bot.threads import statistics as limits
from bot.web import rendering
from bot.web.context import ROOM, RequestContext, Route
from models.measures.satisfaction import Estimate, mean_rating
from models.text import iso
from storage import messages, review, rooms, satisfaction, suggestions
from storage.ratings import LOW
from storage.review import ReviewCause

_LATEST_RATINGS, _COUNTED_REVIEWS = 8, 100
_EVERY_RATING = 2**31
_FORMULA = re.compile(r"""[\s"']*+[-=+@＝＋－＠]""")
_FORMULA_AFTER_SEMICOLON = re.compile(r""";(?=[\s"']{0,500}+(?:[=＝]|[-+@＋－＠][^;]{0,500}[(|!]))""")
_HEADER = "time,room,thread,summary,model,scale,value,bad_case,reason,fault,counted\r\n"


def by_room(context: RequestContext, since: float) -> dict[int, Estimate | None]:
    ids = [room.id for room in context.moderated]
    counts = satisfaction.values_by_room(context.connection, ids, context.viewer, since)
    return {room_id: mean_rating(counts.get(room_id, {})) for room_id in ids}


def ratings_csv(context: RequestContext) -> web.Response:
    file = io.StringIO()
    writer = csv.writer(file)
    for each in reversed(satisfaction.latest_ratings(*context.scope, _EVERY_RATING)):
        about = iso(each.time), context.room.label, each.thread, each.post_id, each.model
        cells = (*about, each.scale, each.value, each.bad_case, each.reason, each.fault, int(each.counted))
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    name = {"Content-Disposition": f'attachment; filename="ratings-room-{context.room.id}.csv"'}
    # Excel reads UTF-8 only after a byte order mark.
    return web.Response(text="\ufeff" + _HEADER + file.getvalue(), content_type="text/csv", headers=name)


def _as_text(cell: str) -> str:
    """The cell, made so that no spreadsheet runs any part of it as a formula."""
    cell = re.sub(r"[\t\r\n]", " ", cell)
    # In some languages a spreadsheet splits cells at semicolons, even within quotes. It ignores a wide one.
    cell = _FORMULA_AFTER_SEMICOLON.sub("；", cell)
    return f"'{cell}" if _FORMULA.match(cell) else cell


def rooms_page(context: RequestContext) -> web.Response:
    connection, viewer, days = context.connection, context.viewer, limits.DAYS
    latest = {room.id: messages.latest_message(connection, room.id, viewer) for room in context.rooms}
    archives = {room.id for room in rooms.archives(connection)}
    means = by_room(context, time.time() - days * 86_400)
    return rendering.page(context, "rooms", latest=latest, archives=archives, means=means, days=days)


def _satisfaction(context: RequestContext) -> dict[str, Any]:
    period = context.period()
    return {
        "days": period.days,
        "waiting": review.to_review(*context.scope, ReviewCause.SUMMARIES, _COUNTED_REVIEWS, None),
        "ratings": period.ratings(context.config.bot.timezone),
        "latest": satisfaction.latest_ratings(*context.scope, _LATEST_RATINGS, only_counted=True),
        "by_room": by_room(context, period.since) if len(context.moderated) > 1 else None,
        "suggested": suggestions.count_made(*context.scope, period.since),
        "answers": period.answers(context.sight()),
        "speakers": period.speakers(),
        "agreement": period.agreement(),
        "limits": limits,
        "low": LOW,
    }


ROUTES = (
    Route("GET", "/", rooms_page, for_members=True),
    Route("GET", f"{ROOM}/satisfaction", rendering.room_page("satisfaction", _satisfaction)),
    Route("GET", f"{ROOM}/ratings.csv", ratings_csv),
)
