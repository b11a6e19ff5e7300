"""Logging in and out, and API tokens."""

from aiohttp import web

from bot import access
from bot.web import rendering
from bot.web.forms import fields_of
from bot.web.guard import COOKIE, NOT_LOGGED_IN
from bot.web.visit import Problem, Route, Visit, base_path, redirect
from storage import credentials
from storage.credentials import Kind

NO_SUCH_TOKEN = "You have no such token."


def _ask_to_log_in(visit: Visit) -> web.Response:
    """Link previews fetch the address too, so only the button uses the link up."""
    return rendering.bare_page(visit.config, "login.html", 200)


def _log_in(visit: Visit) -> web.Response:
    if credentials.use_up(visit.connection, Kind.LINK, visit.secret) is None:
        raise Problem(401, NOT_LOGGED_IN[Kind.LINK])
    response = redirect(visit.url(f"/rooms/{visit.rooms[0].id}/threads" if len(visit.rooms) == 1 else "/"))
    response.set_cookie(
        COOKIE,
        credentials.issue(visit.connection, Kind.SESSION, visit.viewer, access.SESSION_SECONDS),
        max_age=access.SESSION_SECONDS,
        path=base_path(visit.config) or "/",
        secure=visit.config.web.url.lower().startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
    return response


def _log_out(visit: Visit) -> web.Response:
    credentials.use_up(visit.connection, Kind.SESSION, visit.secret)
    if "everywhere" in fields_of(visit.body):
        credentials.revoke_all(visit.connection, visit.viewer, Kind.SESSION, Kind.LINK)
    response = redirect(visit.url("/"))
    response.del_cookie(COOKIE, path=base_path(visit.config) or "/")
    return response


def _tokens(visit: Visit, secret: str | None = None) -> web.Response:
    tokens = credentials.tokens(visit.connection, visit.viewer)
    return rendering.page(visit, "tokens", tokens=tokens, secret=secret, longest=access.LONGEST_TOKEN_NAME)


def _new_token(visit: Visit) -> web.Response:
    fields = fields_of(visit.body)
    name, may_correct = fields.get("name", [""])[-1], "may_correct" in fields
    return _tokens(visit, access.new_token(visit.connection, visit.viewer, name, may_correct=may_correct))


def _revoke_token(visit: Visit) -> web.Response:
    if not credentials.revoke_token(visit.connection, visit.viewer, visit.part("token")):
        raise Problem(404, NO_SUCH_TOKEN)
    return redirect(visit.url("/tokens"))


ROUTES = (
    Route("GET", "/login", _ask_to_log_in, Kind.LINK),
    Route("POST", "/login", _log_in, Kind.LINK),
    Route("POST", "/logout", _log_out),
    Route("GET", "/tokens", _tokens),
    Route("POST", "/tokens", _new_token),
    Route("POST", "/tokens/{token:[0-9]{1,18}}/revoke", _revoke_token),
)
