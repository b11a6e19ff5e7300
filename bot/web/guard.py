"""Authenticates and authorises every route that needs a login, and turns errors into responses."""

import hmac
import re
from collections.abc import Awaitable, Callable
from functools import partial
from urllib.parse import urlsplit

from aiohttp import web
from pydantic import ValidationError

from bot.core.faults import log, log_fault
from bot.threads import access
from bot.threads.corrections import Conflict, Forbidden, Unknown
from bot.web import rendering
from bot.web.context import SERVICES, HttpError, RequestContext, Route, base_path, redirect, with_query
from bot.web.query import Parameters, csrf_token, fields_of
from models.errors import UnbraidError
from storage import credentials
from storage.credentials import CredentialKind
from storage.database import Connection, Unavailable
from storage.rooms import Room
from storage.visibility import OPERATOR

COOKIE = "unbraid_session"
PUBLIC_HANDLERS = web.AppKey("public_handlers", set[object])
"""Those of the public archive. No path, however it is spelled, can give another page their headers."""
LARGEST_BODY = 1024 * 1024

NOT_LOGGED_IN = {
    CredentialKind.SESSION: "You are not logged in, or your session has ended.",
    CredentialKind.LINK: "This link has been used, has expired, or was replaced by a newer one.",
    CredentialKind.TOKEN: "Send a valid API token, as the header `Authorization: Bearer TOKEN`.",
}
NOT_A_MEMBER = "You are in no room that this bot serves."
MODERATORS_ONLY = "That is only for moderators."
HELPERS_ONLY = "That is only for moderators and helpers."
NO_SUCH_ROOM = "There is no such room that you are in."
READ_ONLY = "This token may only read."
FORGED = "That request did not come from a page of this console. Reload the page, and try again."
UNAVAILABLE = "The database is not available. Nothing was changed; try again in a moment."
FAULT = "Something went wrong. The operator's log says where."
_BY_STATUS = {
    404: "There is nothing at this address.",
    405: "This address does not take that method.",
    413: f"A request may hold at most {LARGEST_BODY:,} bytes.",
}
_STATUSES: dict[type[UnbraidError], int] = {Unknown: 404, Forbidden: 403, Conflict: 409}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " form-action 'self'; base-uri 'none'"
)
_HEADERS = {
    "Content-Security-Policy": f"{_POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, browsers would also blank the Origin of this site's own forms.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
}
_ARCHIVE_HEADERS = {
    # Nothing can be changed here, so any site or app may put these pages into a frame.
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Resource-Policy": "cross-origin",
}

_TRAILING_MARKS = re.compile(r"(/(?:archive|rooms)(?:/[a-z0-9]{1,20}){0,3})[/.,;:!)\]>'\"]{1,5}\Z")

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@web.middleware
async def protect(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Turns every failure into one line, and adds the headers that confine a page."""
    try:
        response = await handler(request)
    except HttpError as error:
        response = _failure(request, error.status, str(error))
    except ValidationError as error:
        first = error.errors()[0]
        field, cause = str(next(iter(first["loc"]), "The body")), first["msg"].removeprefix("Value error, ")
        response = _failure(request, 400, f"{field[:60]}: {cause}.")
    except web.HTTPException as error:
        mended = _without_trailing_marks(request) if error.status == 404 else None
        message = _BY_STATUS.get(error.status, error.reason)
        response = redirect(mended) if mended else _failure(request, error.status, message)
        if "Allow" in error.headers:
            response.headers["Allow"] = error.headers["Allow"]
    except Unavailable as error:
        log.warning("The console cannot answer. %s", error)
        response = _failure(request, 503, UNAVAILABLE)
    except UnbraidError as error:
        response = _failure(request, _STATUSES.get(type(error), 400), str(error))
    except ConnectionError:
        raise
    except Exception as error:
        log_fault("A fault in the console", error)
        response = _failure(request, 500, FAULT)
    for name, value in (_HEADERS | _ARCHIVE_HEADERS if _is_public(request) else _HEADERS).items():
        response.headers.setdefault(name, value)
    return response


def _without_trailing_marks(request: web.Request) -> str | None:
    """Chat clients take a full stop or a bracket after an address for a part of it."""
    if request.method != "GET" or not (found := _TRAILING_MARKS.search(request.path)):
        return None
    config = request.app[SERVICES].config
    is_served = config.web.publish or not found[1].startswith(access.ARCHIVE)
    return with_query(base_path(config) + found[1], dict(request.query)) if is_served else None


def _is_public(request: web.Request) -> bool:
    return request.match_info.handler in request.app[PUBLIC_HANDLERS]


def authenticated(route: Route) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        services, authorise = request.app[SERVICES], partial(_authorise, request, route)
        if route.method == "GET":
            return await services.read(lambda connection: route.handle(authorise(connection)))
        # Once before the body is read, so that a stranger never holds up the worker.
        secret = (await services.read(authorise)).secret
        body = await request.read()
        if route.needs is not CredentialKind.TOKEN and not _is_own_form(request, route, secret, body):
            raise HttpError(403, FORGED)
        return await services.write(lambda connection: route.handle(authorise(connection, body)))

    return handle


def _authorise(
    request: web.Request, route: Route, connection: Connection, body: bytes = b""
) -> RequestContext:
    secret = _secret(request, route.needs)
    credential = credentials.find(connection, route.needs, secret) if secret else None
    if credential is None:
        raise HttpError(401, NOT_LOGGED_IN[route.needs])
    user = credential.user
    rooms, moderated = access.readable(connection, user), access.moderated(connection, user)
    if not rooms and user is not OPERATOR and route.path != "/logout":
        raise HttpError(403, NOT_A_MEMBER)
    room = named_room(request, rooms, NO_SUCH_ROOM)
    context = RequestContext(
        request, connection, user, secret, rooms, moderated, room, query_of(request), body
    )
    if not (route.for_members or (context.curates if route.for_helpers else context.moderates)):
        raise HttpError(403, HELPERS_ONLY if route.for_helpers else MODERATORS_ONLY)
    if route.method != "GET" and not credential.may_correct:
        raise HttpError(403, READ_ONLY)
    return context


def named_room(request: web.Request, rooms: list[Room], refusal: str) -> Room | None:
    """The room in the address, if there is one. It must be among these."""
    named = request.match_info.get("room")
    room = next((each for each in rooms if named and each.id == int(named)), None)
    if named and not room:
        raise HttpError(404, refusal)
    return room


def query_of(request: web.Request) -> Parameters:
    given = {name: value.strip() for name, value in request.query.items() if value.strip()}
    return Parameters.model_validate(given, context=request.app[SERVICES].config.bot.timezone)


def _secret(request: web.Request, kind: CredentialKind) -> str:
    """The API takes no cookie, so no other site can make a browser call it."""
    if kind is CredentialKind.TOKEN:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""
    return request.query.get("token", "") if kind is CredentialKind.LINK else request.cookies.get(COOKIE, "")


def _is_own_form(request: web.Request, route: Route, secret: str, body: bytes) -> bool:
    if site := request.headers.get("Sec-Fetch-Site"):
        from_here = site in ("same-origin", "none")
    else:
        # Browsers send Sec-Fetch-Site only over HTTPS and to loopback.
        origin = request.headers.get("Origin")
        hosts = request.host, urlsplit(request.app[SERVICES].config.web.url).netloc.lower()
        from_here = origin is None or origin.partition("://")[2] in hosts
    if route.needs is CredentialKind.LINK:
        return from_here
    sent = fields_of(body).get("csrf", [""])[-1]
    return from_here and hmac.compare_digest(sent.encode(), csrf_token(secret).encode())


def _failure(request: web.Request, status: int, message: str) -> web.Response:
    config = request.app[SERVICES].config
    if request.path.startswith(("/api/", f"{base_path(config)}/api/")):
        challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
        return web.json_response({"error": message}, status=status, headers=challenge)
    return rendering.bare_page(
        config,
        "problem.html",
        status,
        public=config.web.publish and access.ARCHIVE in request.path,
        message=message,
        csrf=csrf_token(request.cookies[COOKIE])
        if COOKIE in request.cookies and not _is_public(request)
        else None,
        may_log_out=message == NOT_A_MEMBER,
    )
