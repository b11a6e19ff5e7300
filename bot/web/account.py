"""Logging in and out, and API tokens."""

from aiohttp import web
from pydantic import TypeAdapter

from bot.threads import access
from bot.web import rendering
from bot.web.context import HttpError, RequestContext, Route, base_path, redirect
from bot.web.guard import COOKIE, NOT_LOGGED_IN
from storage import credentials
from storage.credentials import CredentialKind

MADE_ALREADY = "That token has been created already. If you did not copy it, revoke it and create another."
NO_SUCH_TOKEN = "You have no such token."


def _ask_to_log_in(context: RequestContext) -> web.Response:
    """Link previews fetch the address too, so only the button uses the link up."""
    return rendering.bare_page(context.config, "login.html", 200)


def _log_in(context: RequestContext) -> web.Response:
    if credentials.consume(context.connection, CredentialKind.LINK, context.secret) is None:
        raise HttpError(401, NOT_LOGGED_IN[CredentialKind.LINK])
    response = redirect(
        context.url(f"/rooms/{context.rooms[0].id}/threads" if len(context.rooms) == 1 else "/")
    )
    response.set_cookie(
        COOKIE,
        credentials.issue(context.connection, CredentialKind.SESSION, context.viewer, access.SESSION_SECONDS),
        max_age=access.SESSION_SECONDS,
        path=base_path(context.config) or "/",
        secure=context.config.web.url.lower().startswith("https:"),
        httponly=True,
        samesite="Lax",
    )
    return response


def _log_out(context: RequestContext) -> web.Response:
    credentials.consume(context.connection, CredentialKind.SESSION, context.secret)
    if context.field("everywhere"):
        credentials.revoke_all(
            context.connection, context.viewer, CredentialKind.SESSION, CredentialKind.LINK
        )
    response = redirect(context.url("/"))
    response.del_cookie(COOKIE, path=base_path(context.config) or "/")
    return response


def _tokens(context: RequestContext, secret: str | None = None) -> web.Response:
    tokens = credentials.tokens(context.connection, context.viewer)
    return rendering.page(context, "tokens", tokens=tokens, secret=secret, longest=access.LONGEST_TOKEN_NAME)


def _new_token(context: RequestContext) -> web.Response:
    name, may_correct = context.field("name"), bool(context.field("may_correct"))
    latest = TypeAdapter(int | None).validate_python(context.field("latest") or None)
    # The form names the latest token that its page listed, so a form that is sent again is recognised.
    for token in credentials.tokens(context.connection, context.viewer):
        if latest is not None and token.id > latest and token.name == " ".join(name.split()):
            raise HttpError(409, MADE_ALREADY)
    secret = access.new_token(context.connection, context.viewer, name, may_correct=may_correct)
    return _tokens(context, secret)


def _revoke_token(context: RequestContext) -> web.Response:
    if not credentials.revoke_token(context.connection, context.viewer, context.path_number("token")):
        raise HttpError(404, NO_SUCH_TOKEN)
    return redirect(context.url("/tokens"))


ROUTES = (
    Route("GET", "/login", _ask_to_log_in, CredentialKind.LINK, for_members=True),
    Route("POST", "/login", _log_in, CredentialKind.LINK, for_members=True),
    Route("POST", "/logout", _log_out, for_members=True),
    Route("GET", "/tokens", _tokens),
    Route("POST", "/tokens", _new_token),
    Route("POST", "/tokens/{token:[0-9]{1,18}}/revoke", _revoke_token),
)
