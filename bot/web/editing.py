"""Reads a correction from a form or from JSON, and hands it to bot.threads.corrections."""

import re
from typing import Annotated, TypeVar

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from bot.threads.corrections import Corrector, Via
from bot.web.context import ROOM, THREAD, HttpError, RequestContext, Route, redirect
from bot.web.query import fields_of
from models.text import storable
from storage.corrections import Correction, CorrectionAction
from storage.ids import ThreadNumber

T = TypeVar("T")

CORRECT = f"{THREAD}/{{action:{'|'.join(CorrectionAction)}}}"
UNDO = ROOM + "/corrections/{correction:[0-9]{1,18}}/undo"
_PAGE_OF_ROOM = re.compile(r"[a-z]+(?:/[0-9]+)?(?:\?[A-Za-z0-9_=&%.+~-]*)?")

Words = Annotated[str, AfterValidator(storable)]


class Details(BaseModel):
    """What an action needs besides its thread."""

    model_config = ConfigDict(extra="forbid")

    messages: list[Words] | None = Field(default=None, max_length=10_000)
    message: Words | None = None
    target: ThreadNumber | None = None
    title: Words | None = None
    seen: int | None = Field(default=None, ge=0, lt=2**62)


def correct(context: RequestContext, via: Via, details: Details) -> Correction:
    corrector, number = _corrector(context, via, details.seen), ThreadNumber(context.path_number("thread"))
    match CorrectionAction(context.request.match_info["action"]):
        case CorrectionAction.MOVE:
            ids = _needed(details.messages, "at least one message")
            return corrector.move(number, ids, _needed(details.target, "a target thread"))
        case CorrectionAction.SPLIT:
            return corrector.split(number, _needed(details.messages, "at least one message"))
        case CorrectionAction.MERGE:
            return corrector.merge(number, _needed(details.target, "a target thread"))
        case CorrectionAction.CONFIRM:
            return corrector.confirm(number)
        case CorrectionAction.RENAME:
            return corrector.rename(number, _needed(details.title, "a title"))
        case CorrectionAction.RESOLVE:
            return corrector.resolve(number)
        case CorrectionAction.REOPEN:
            return corrector.reopen(number)
        case CorrectionAction.DISCUSSION:
            return corrector.discussion(number)
        case CorrectionAction.ANSWER:
            return corrector.answer(number, _needed(details.message, "a message"))


def undo(context: RequestContext, via: Via) -> Correction:
    return _corrector(context, via, None).undo(context.path_number("correction"))


def _corrector(context: RequestContext, via: Via, seen: int | None) -> Corrector:
    return Corrector(context.connection, context.services, context.room.id, context.viewer, via, seen)


def _needed(value: T | None, what: str) -> T:
    if value is None:
        raise HttpError(400, f"That needs {what}.")
    return value


def _correct_by_form(context: RequestContext) -> web.Response:
    fields = fields_of(context.body)
    given: dict[str, object] = {name: fields[name][-1] for name in Details.model_fields if name in fields}
    given["messages"] = fields.get("messages")
    if "target" in fields:
        given["target"] = fields["target"][-1].strip().removeprefix("#")
    return _back(context, correct(context, Via.CONSOLE, Details.model_validate(given)))


def _undo_by_form(context: RequestContext) -> web.Response:
    return _back(context, undo(context, Via.CONSOLE))


def _back(context: RequestContext, done: Correction) -> web.Response:
    """To the page that the form names, which then says what was done."""
    page = fields_of(context.body).get("back", [""])[-1]
    if len(page) > 2000 or not _PAGE_OF_ROOM.fullmatch(page):
        page = f"threads/{done.target if done.action == CorrectionAction.MERGE else done.thread}"
    return redirect(f"{context.url(page)}{'&' if '?' in page else '?'}done={done.id}")


ROUTES = (Route("POST", CORRECT, _correct_by_form), Route("POST", UNDO, _undo_by_form))
