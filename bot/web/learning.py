"""A room's model: the page, its forms, and the same for the API."""

from collections.abc import Callable
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from bot.learning import choices
from bot.learning.choices import Models
from bot.web import records, rendering
from bot.web.api import json_route
from bot.web.context import ROOM, RequestContext, Route, redirect
from bot.web.forms import fields_of
from storage import room_models

_LATEST_CHANGES = 20


class _Choice(BaseModel, extra="forbid", str_strip_whitespace=True, str_to_lower=True, str_min_length=1):
    model: str


def _status(context: RequestContext) -> dict[str, Any]:
    return {
        "models": Models.checked(context.connection, context.room.id, context.services.model),
        "rated": choices.rated(*context.scope),
        "changes": room_models.changes(context.connection, context.room.id, _LATEST_CHANGES),
    }


def _choose(context: RequestContext, choice: _Choice) -> None:
    choices.choose(context.connection, context.room.id, context.services.model, context.viewer, choice.model)


def _choose_by_form(context: RequestContext) -> None:
    _choose(context, _Choice(model=fields_of(context.body).get("model", [""])[-1]))


def _ask(context: RequestContext) -> None:
    choices.ask(
        context.connection, context.config, context.room.id, context.services.model.version, context.viewer
    )


def _as_json(context: RequestContext) -> records.Json:
    return records.learning(**_status(context), enabled=context.config.learning.enabled)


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
    Route("GET", f"{ROOM}/model", rendering.room_page("model", _status)),
    _form("use", _choose_by_form),
    _form("learn", _ask),
    json_route("GET", f"{ROOM}/model", _as_json),
    _call("use", lambda context: _choose(context, _Choice.model_validate_json(context.body))),
    _call("learn", _ask),
)
