"""What a page or an API call is given once its caller is known."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from aiohttp import web

from bot.core.config import Config
from bot.core.json_fields import Json
from bot.core.services import Services
from bot.search.filters import read_filters
from bot.threads.access import ARCHIVE
from bot.threads.corrections import NO_SUCH_THREAD, Rejected
from bot.threads.statistics import DAYS, StatisticsPeriod
from bot.threads.views import ThreadView, ViewCache, sight_of
from bot.web.query import Parameters, fields_of
from storage import roles, speakers, threads
from storage.browsing import Filter, Paged, filtered
from storage.credentials import CredentialKind
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.rooms import Room
from storage.threads import Sight
from storage.visibility import OPERATOR, PUBLIC, Viewer

SERVICES = web.AppKey("services", Services)
VIEW_CACHE = web.AppKey("view_cache", ViewCache)
_PUBLIC_DAYS = (30, 365)
API = "/api/v1"
ROOM = r"/rooms/{room:[0-9]{1,9}}"
THREAD = ROOM + r"/threads/{thread:[0-9]{1,9}}"


class HttpError(Exception):
    """An error response, with one line that says what to do."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class RequestContext:
    """A request whose sender has been let in. It runs off the event loop, in one transaction."""

    request: web.Request
    connection: Connection
    viewer: Viewer
    secret: str
    rooms: list[Room]
    """The rooms that the caller may open now."""
    moderated: list[Room]
    """Those of them that the caller moderates."""
    current_room: Room | None
    """The room that the address names."""
    query: Parameters
    body: bytes

    @property
    def services(self) -> Services:
        return self.request.app[SERVICES]

    @property
    def config(self) -> Config:
        return self.services.config

    @property
    def moderates(self) -> bool:
        """Whether the caller moderates the room that the address names, or else any room."""
        if self.current_room:
            return self.current_room in self.moderated
        return bool(self.moderated) or self.viewer is OPERATOR

    @cached_property
    def curates(self) -> bool:
        """Whether the caller is a moderator or a helper of the room that the address names."""
        room = self.current_room
        return self.moderates or bool(room and roles.is_helper(self.connection, room.id, str(self.viewer)))

    @property
    def is_public(self) -> bool:
        return self.viewer == PUBLIC

    @property
    def rooms_path(self) -> str:
        """What stands before a room's number in a path for `url`."""
        return "" if self.is_public else "/rooms"

    @property
    def room(self) -> Room:
        assert self.current_room, "only a route under ROOM has one"
        return self.current_room

    @property
    def scope(self) -> tuple[Connection, RoomId, Viewer]:
        """The first arguments of most queries."""
        return self.connection, self.room.id, self.viewer

    def sight(self) -> Sight:
        return sight_of(self.connection, self.services.analyser, self.room.id, self.viewer)

    def url(self, path: str, **query: object) -> str:
        """The address of a page. A path without a leading slash is relative to the room."""
        whole = path if path.startswith("/") else f"{self.rooms_path}/{self.room.id}/{path}"
        return with_query(base_path(self.config) + (ARCHIVE if self.is_public else "") + whole, query)

    def address(self, path: str, **query: object) -> str:
        """`url` with the scheme and the host, for use outside this site."""
        return urljoin(self.config.web.url, self.url(path, **query))

    def path_number(self, name: str) -> int:
        return int(self.request.match_info[name])

    def field(self, name: str) -> str:
        """The last value that the form gave. Empty if it gave none."""
        return fields_of(self.body).get(name, [""])[-1]

    def view(self, number: ThreadNumber) -> ThreadView | None:
        row = threads.get(self.connection, self.room.id, number)
        return self.views([row.number]).get(row.number) if row else None

    def views(self, numbers: Iterable[ThreadNumber]) -> dict[ThreadNumber, ThreadView]:
        return self.request.app[VIEW_CACHE].views(*self.scope, numbers)

    def views_of(self, numbers: Iterable[ThreadNumber]) -> list[ThreadView]:
        return list(self.views(numbers).values())

    def listed(self, wanted: Filter, limit: int) -> Paged[ThreadView]:
        """The page of threads at the query's cursor."""
        found = filtered(self.connection, self.sight(), wanted, limit, self.query.cursor)
        return Paged(
            [each for each in self.views_of(found.items) if each.summary.checked or not wanted.checked],
            found.next,
        )

    def thread(self) -> ThreadView:
        """The thread that the path names. A hidden thread is refused like one that does not exist."""
        if view := self.view(ThreadNumber(self.path_number("thread"))):
            return view
        raise HttpError(404, NO_SUCH_THREAD.format(number=self.path_number("thread")))

    def filter(self) -> Filter:
        def look_up(name: str) -> speakers.PersonMatch:
            is_own = name.lower() == "me"
            if is_own and (self.is_public or self.viewer is OPERATOR):
                raise Rejected("from:me works only if you are logged in as a member. Give a name instead.")
            return speakers.look_up(*self.scope, str(self.viewer) if is_own else name)

        query = self.query
        person = speakers.look_up(*self.scope, query.person) if query.person else None
        typed = Filter(query.state, person, query.since, query.until, query.q, query.checked)
        return read_filters(typed, look_up, self.config.bot.timezone)

    def period(self, default: int | None = DAYS) -> StatisticsPeriod:
        days = self.query.days
        if self.is_public and isinstance(days, int):
            # Strangers share a few periods, since each new one is costly.
            days = next((each for each in _PUBLIC_DAYS if days <= each), "all")

        return StatisticsPeriod(*self.scope, None if days == "all" else days or default)


Page = Callable[[RequestContext], web.Response]


class Route(NamedTuple):
    method: str
    path: str
    handle: Page
    """A GET runs beside the worker, and a POST on it."""
    needs: CredentialKind = CredentialKind.SESSION
    for_members: bool = False
    for_helpers: bool = False
    """Without either, only moderators and the operator get through."""


def json_route(method: str, path: str, answer: Callable[[RequestContext], Json], **access: bool) -> Route:
    return Route(
        method, API + path, lambda context: web.json_response(answer(context)), CredentialKind.TOKEN, **access
    )


def base_path(config: Config) -> str:
    """The path under which a reverse proxy serves the console, if any."""
    return urlsplit(config.web.url).path


def with_query(path: str, query: dict[str, object]) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


def redirect(url: str) -> web.Response:
    return web.Response(status=303, headers={"Location": url})
