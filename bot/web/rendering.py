"""Fills the templates, and serves the static files. Everything is escaped unless bot.web.text made it."""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from datetime import date, datetime, tzinfo
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from bot.core.config import Config
from bot.threads.access import ARCHIVE
from bot.threads.corrections import LONGEST_ANSWER, LONGEST_TITLE
from bot.threads.parts import main_part, parts_of, state_label
from bot.threads.views import permalink
from bot.web import text
from bot.web.braid import HUES, hue
from bot.web.context import Page, RequestContext, base_path, redirect, with_query
from bot.web.query import csrf_token, cursor_text
from models.measures.satisfaction import BadCase
from models.text import counted, duration, iso, one_line
from storage import browsing, corrections
from storage.visibility import user_id_of

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FOLDER = Path(__file__).parent / "static"
_FILES = {path.name: path.read_bytes() for path in sorted(_FOLDER.iterdir()) if path.suffix in _TYPES}
VERSION = hashlib.sha256(b"".join(_FILES.values())).hexdigest()[:12]
"""It is in each file's address, so that browsers may keep the files for good."""


async def static_file(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _FILES:
        raise web.HTTPNotFound
    lasting = {"Cache-Control": "public, max-age=31536000, immutable"}
    return web.Response(
        body=_FILES[name], content_type=_TYPES[Path(name).suffix], charset="utf-8", headers=lasting
    )


class Clock:
    """Writes times in the bot's zone, as briefly as today's date allows."""

    def __init__(self, zone: tzinfo) -> None:
        self._zone = zone
        self._today = datetime.now(zone).date()

    def local(self, seconds: float) -> datetime:
        return datetime.fromtimestamp(seconds, self._zone)

    def hour(self, seconds: float) -> str:
        return f"{self.local(seconds):%H:%M}"

    def date(self, day: date) -> str:
        return f"{day.day} {day:%b}" + ("" if 0 <= (self._today - day).days < 300 else f" {day.year}")

    def day(self, seconds: float) -> str:
        day = self.local(seconds).date()
        return {0: "Today", 1: "Yesterday"}.get((self._today - day).days) or self.date(day)

    def short(self, seconds: float) -> str:
        return self.hour(seconds) if self.local(seconds).date() == self._today else self.day(seconds)

    def both(self, seconds: float) -> str:
        return f"{self.day(seconds)}, {self.hour(seconds)}"

    def exact(self, seconds: float) -> str:
        return f"{self.local(seconds):%Y-%m-%d %H:%M:%S %Z}"


def page(context: RequestContext, name: str, **values: Any) -> web.Response:
    config = context.config
    values |= {
        "name": name,
        "url": context.url,
        "here": partial(_here, context),
        "query": context.request.query,
        "viewer": user_id_of(context.viewer),
        "rooms": context.rooms,
        "room": context.current_room,
        "public": context.is_public,
        "rooms_path": context.rooms_path,
        "address": context.address,
        "moderates": context.moderates,
        "curates": context.curates,
        "csrf": csrf_token(context.secret),
        "clock": Clock(config.bot.timezone),
        "permalink": partial(permalink, via=config.matrix.server_name),
    }
    return bare_page(config, f"{name}.html", 200, **values)


def room_page(name: str, gather: Callable[[RequestContext], dict[str, Any]]) -> Page:
    """A handler for a page that stays up to date, and from which corrections are made."""

    def handle(context: RequestContext) -> web.Response:
        # Before the content: on PostgreSQL each statement sees later commits than the one before.
        marks = {
            "fingerprint": None if context.is_public else fingerprint(context),
            "seen": corrections.last_id(context.connection, context.room.id) if context.curates else None,
        }
        number = None if context.is_public else context.query.done
        latest = corrections.entries(*context.scope, 1, before=number + 1) if number else []
        done = next((entry for entry in latest if entry.correction.id == number), None)
        done = done if done and (context.curates or done.correction.user_id == context.viewer) else None
        values = gather(context)
        if context.query.cursor and values.get("rows") == [] and not values.get("findings"):
            # A later page has emptied, and earlier pages may still hold threads.
            return redirect(context.url(_here(context, cursor=None, done=number)))
        return page(context, name, **marks, **values, done=done)

    return handle


def fingerprint(context: RequestContext) -> str:
    """A hash that changes whenever something that a page shows of the room changes."""
    marks = browsing.fingerprint(context.connection, context.room.id)
    return hashlib.sha256(
        ascii((context.room, context.moderates, context.curates, *marks)).encode()
    ).hexdigest()[:16]


def bare_page(
    config: Config, template: str, status: int, *, public: bool = False, **values: Any
) -> web.Response:
    html = render(template, **values, public=public, base=base_path(config), config=config, status=status)
    return web.Response(status=status, text=html, content_type="text/html")


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _here(context: RequestContext, **changes: object) -> str:
    """This page's address within its room, with some parameters changed."""

    within_rooms = context.request.path.rpartition(f"{ARCHIVE}/" if context.is_public else "/rooms/")[2]
    return with_query(within_rooms.partition("/")[2], {**context.request.query, "done": None, **changes})


def _hues(senders: Iterable[str]) -> dict[str, str]:
    """People keep their colour from thread to thread, unless someone in this one has it already."""
    hues: dict[str, str] = {}
    for sender in senders:
        own = zlib.crc32(sender.encode())
        free = (each for each in map(hue, range(own, own + HUES)) if each not in hues.values())
        hues[sender] = next(free) if len(hues) < HUES else hue(own)
    return hues


def _initial(name: str) -> str:
    return next((letter.upper() for letter in name if letter.isalnum()), "?")


_TEMPLATES = Environment(
    loader=PackageLoader("bot.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals |= {
    "version": VERSION,
    "BadCase": BadCase,
    "longest_title": LONGEST_TITLE,
    "longest_answer": LONGEST_ANSWER,
}
_TEMPLATES.filters |= {
    "counted": counted,
    "cursor": cursor_text,
    "duration": duration,
    "excerpt": text.excerpt,
    "hue": hue,
    "hues": _hues,
    "initial": _initial,
    "inline": text.inline,
    "iso": iso,
    "main_part": main_part,
    "parts_of": parts_of,
    "state_label": state_label,
    "message": text.message_html,
    "name": text.name_html,
    "one_line": one_line,
    "percent": "{:.0%}".format,
    "thousands": "{:,}".format,
}
