"""A room's model: the page, its forms, and the same for the API."""

from collections.abc import Callable
from typing import Any

from aiohttp import web
from pydantic import BaseModel, ValidationError

from bot.learning import choices
from bot.learning.choices import Models
from bot.web import records, rendering
from bot.web.api import json_route
from bot.web.context import ROOM, Problem, RequestContext, Route, redirect
from bot.web.forms import fields_of
from storage import room_models

WHICH_MODEL = 'That needs a model: "previous", "base" or a version.'
_LATEST_CHANGES = 20


class _Choice(BaseModel, extra="forbid", str_strip_whitespace=True, str_to_lower=True):
    model: str


def _standing(context: RequestContext) -> dict[str, Any]:
    return {
        "models": Models.of(context.connection, context.room.id, context.services.model.version),
        "rated": choices.rated(*context.scope),
        "changes": room_models.changes(context.connection, context.room.id, _LATEST_CHANGES),
    }


def _choose(context: RequestContext, given: bytes | dict[str, str]) -> None:
    try:
        choice = _Choice.model_validate_json(given) if isinstance(given, bytes) else _Choice(**given)
    except ValidationError:
        raise Problem(400, WHICH_MODEL) from None
    choices.choose(
        context.connection, context.room.id, context.services.model.version, context.viewer, choice.model
    )


def _choose_by_form(context: RequestContext) -> None:
    _choose(context, {name: given[-1] for name, given in fields_of(context.body).items() if name == "model"})


def _ask(context: RequestContext) -> None:
    choices.ask(
        context.connection, context.config, context.room.id, context.services.model.version, context.viewer
    )


def _as_json(context: RequestContext) -> records.Json:
    return records.learning(**_standing(context), enabled=context.config.learning.enabled)


def _form(path: str, act: Callable[[RequestContext], None]) -> Route:
    def handle(context: RequestContext) -> web.Response:
        act(context)
        return redirect(context.url("model"))

    return Route("POST", f"{ROOM}/model/{path}", handle)


def _call(path: str, act: Callable[[RequestContext], None]) -> Route:
    def answer(context: RequestContext) -> records.Json:
        act(context)
        return _as_json(context)

    return json_route("POST", f"{ROOM}/model/{path}", answer)


ROUTES = (
    Route("GET", f"{ROOM}/model", rendering.room_page("model", _standing)),
    _form("use", _choose_by_form),
    _form("learn", _ask),
    json_route("GET", f"{ROOM}/model", _as_json),
    _call("use", lambda context: _choose(context, context.body)),
    _call("learn", _ask),
)
