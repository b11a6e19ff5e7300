"""What a page or an API call is given once its caller is known, and how it reads its input."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from typing import NamedTuple, TypeVar
from urllib.parse import urlencode, urlsplit

from aiohttp import web

from bot.core.config import Config
from bot.core.services import Services
from bot.core.text import storable
from bot.threads.cache import ViewCache
from bot.threads.corrections import NO_SUCH_THREAD
from bot.threads.statistics import DAYS, StatisticsPeriod
from bot.threads.views import ThreadView
from models.summary import State
from storage import threads
from storage.browsing import Cursor, Filter
from storage.credentials import Credential, CredentialKind
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.rooms import Room
from storage.visibility import Viewer

Choice = TypeVar("Choice", bound=StrEnum)

SERVICES = web.AppKey("services", Services)
VIEW_CACHE = web.AppKey("remembered", ViewCache)
ROOM = r"/rooms/{room:[0-9]{1,9}}"
THREAD = ROOM + r"/threads/{thread:[0-9]{1,9}}"

LONGEST_PARAMETER = 500
_LARGEST_NUMBER = 2**62
_MAX_DAYS = 3650
_CURSOR = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,20})?)_([0-9]{1,18})")


class Problem(Exception):
    """An answer other than success, with one line that says what to do."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class RequestContext:
    """A request from a moderator or the operator. It runs off the event loop, in one transaction."""

    request: web.Request
    connection: Connection
    credential: Credential
    secret: str
    rooms: list[Room]
    """Those that they moderate now."""
    about: Room | None
    """The one of them that the address names."""
    body: bytes

    @property
    def services(self) -> Services:
        return self.request.app[SERVICES]

    @property
    def config(self) -> Config:
        return self.services.config

    @property
    def viewer(self) -> Viewer:
        return self.credential.user

    @property
    def room(self) -> Room:
        assert self.about, "only a route under ROOM has one"
        return self.about

    @property
    def scope(self) -> tuple[Connection, RoomId, Viewer]:
        """The first arguments of most queries."""
        return self.connection, self.room.id, self.viewer

    def url(self, path: str, **query: object) -> str:
        """Of a page of the console; without a leading slash, of the room's."""
        whole = path if path.startswith("/") else f"/rooms/{self.room.id}/{path}"
        given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return base_path(self.config) + whole + (f"?{given}" if given else "")

    def part(self, name: str) -> int:
        """A number in the path."""
        return int(self.request.match_info[name])

    def view(self, number: ThreadNumber) -> ThreadView | None:
        row = threads.get(self.connection, self.room.id, number)
        return self.views([row.number]).get(row.number) if row else None

    def views(self, numbers: Iterable[ThreadNumber]) -> dict[ThreadNumber, ThreadView]:
        return self.request.app[VIEW_CACHE].views(*self.scope, numbers)

    def thread(self) -> ThreadView:
        """The one in the path. A hidden thread is refused like one that does not exist."""
        if view := self.view(ThreadNumber(self.part("thread"))):
            return view
        raise Problem(404, NO_SUCH_THREAD.format(number=self.part("thread")))

    def text(self, name: str) -> str:
        value = self.request.query.get(name, "").strip()
        if len(value) > LONGEST_PARAMETER:
            raise Problem(400, f"{name} is longer than {LONGEST_PARAMETER} characters.")
        return storable(value)

    def number(self, name: str, limit: int = _LARGEST_NUMBER) -> int | None:
        value = self.text(name)
        if value and not (value.isdecimal() and 0 < int(value) <= limit):
            raise Problem(400, f"{name} should be a whole number from 1 to {limit}.")
        return int(value) if value else None

    def moment(self, name: str, *, end_of_day: bool = False) -> float | None:
        """A date or time without a zone is in the bot's."""
        if not (value := self.text(name)):
            return None
        try:
            if len(value) <= len("2000-01-01"):
                moment = datetime.combine(date.fromisoformat(value) + timedelta(end_of_day), time())
            else:
                # A plus that was not escaped arrives as a space.
                moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", value))
            return moment.replace(tzinfo=moment.tzinfo or self.config.bot.timezone).timestamp()
        except (ValueError, OverflowError):
            raise Problem(400, f"{name} should look like 2026-03-31 or 2026-03-31T14:00:00Z.") from None

    def cursor(self) -> Cursor | None:
        if not (value := self.text("cursor")):
            return None
        if found := _CURSOR.fullmatch(value):
            return float(found[1]), int(found[2])
        raise Problem(400, "cursor should be the `next` of the page before.")

    def choice(self, name: str, kind: type[Choice]) -> Choice | None:
        value = self.text(name).lower()
        if value and value not in list(kind):
            raise Problem(400, f"{name} should be one of {', '.join(kind)}.")
        return kind(value) if value else None

    def filter(self) -> Filter:
        dates = self.moment("since"), self.moment("until", end_of_day=True)
        return Filter(self.choice("state", State), self.text("person"), *dates, self.text("q"))

    def period(self, default: int | None = DAYS) -> StatisticsPeriod:
        everything = self.text("days").lower() == "all"
        return StatisticsPeriod(
            *self.scope, None if everything else self.number("days", _MAX_DAYS) or default
        )


class Route(NamedTuple):
    method: str
    path: str
    handle: Callable[[RequestContext], web.Response]
    """A GET runs beside the worker, and a POST on it."""
    needs: CredentialKind = CredentialKind.SESSION


def base_path(config: Config) -> str:
    """The path under which a reverse proxy serves the console, if any."""
    return urlsplit(config.web.url).path


def cursor_text(cursor: Cursor | None) -> str | None:
    return f"{max(cursor[0], 0):.9f}".rstrip("0").rstrip(".") + f"_{cursor[1]}" if cursor else None


def redirect(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url})
