"""Reads a correction from a form or from JSON, and hands it to bot.corrections."""

import re
from typing import Annotated, TypeVar

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bot.corrections import Corrector, Via
from bot.matrix.events import storable
from bot.web.forms import fields_of
from bot.web.visit import ROOM, THREAD, Problem, Route, Visit, redirect
from storage.corrections import Action, Correction

T = TypeVar("T")

CORRECT = f"{THREAD}/{{action:{'|'.join(Action)}}}"
UNDO = ROOM + "/corrections/{correction:[0-9]{1,18}}/undo"
_PAGE_OF_ROOM = re.compile(r"[a-z]+(?:/[0-9]+)?(?:\?[A-Za-z0-9_=&%.+~-]*)?")

Words = Annotated[str, AfterValidator(storable)]


class Details(BaseModel):
    """What an action needs besides its thread."""

    model_config = ConfigDict(extra="forbid")

    messages: list[Words] | None = Field(default=None, max_length=10_000)
    message: Words | None = None
    target: int | None = None
    title: Words | None = None
    seen: int | None = Field(default=None, ge=0, lt=2**62)


def details_of(given: bytes | dict[str, object]) -> Details:
    try:
        if isinstance(given, bytes):
            return Details.model_validate_json(given.strip() or b"{}", strict=True)
        return Details.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Problem(400, f"{str(next(iter(fault['loc']), 'The body'))[:60]}: {fault['msg']}.") from None


def correct(visit: Visit, via: Via, details: Details) -> Correction:
    corrector, number = _corrector(visit, via, details.seen), visit.part("thread")
    match Action(visit.request.match_info["action"]):
        case Action.MOVE:
            ids = _needed(details.messages, "at least one message")
            return corrector.move(number, ids, _needed(details.target, "a target thread"))
        case Action.SPLIT:
            return corrector.split(number, _needed(details.messages, "at least one message"))
        case Action.MERGE:
            return corrector.merge(number, _needed(details.target, "a target thread"))
        case Action.CONFIRM:
            return corrector.confirm(number)
        case Action.RENAME:
            return corrector.rename(number, _needed(details.title, "a title"))
        case Action.RESOLVE:
            return corrector.resolve(number)
        case Action.REOPEN:
            return corrector.reopen(number)
        case Action.ANSWER:
            return corrector.answer(number, _needed(details.message, "a message"))


def undo(visit: Visit, via: Via) -> Correction:
    return _corrector(visit, via, None).undo(visit.part("correction"))


def _corrector(visit: Visit, via: Via, seen: int | None) -> Corrector:
    return Corrector(
        visit.connection, visit.services.model.negotiator, visit.room.id, visit.viewer, via, seen
    )


def _needed(value: T | None, what: str) -> T:
    if value is None:
        raise Problem(400, f"That needs {what}.")
    return value


def _correct_by_form(visit: Visit) -> web.Response:
    fields = fields_of(visit.body)
    given: dict[str, object] = {name: fields[name][-1] for name in Details.model_fields if name in fields}
    given["messages"] = fields.get("messages")
    if "target" in fields:
        given["target"] = fields["target"][-1].strip().removeprefix("#")
    return _back(visit, correct(visit, Via.CONSOLE, details_of(given)))


def _undo_by_form(visit: Visit) -> web.Response:
    return _back(visit, undo(visit, Via.CONSOLE))


def _back(visit: Visit, done: Correction) -> web.Response:
    """To the page that the form names, which then says what was done."""
    page = fields_of(visit.body).get("back", [""])[-1]
    if len(page) > 2000 or not _PAGE_OF_ROOM.fullmatch(page):
        page = f"threads/{done.target if done.action == Action.MERGE else done.thread}"
    return redirect(f"{visit.url(page)}{'&' if '?' in page else '?'}done={done.id}")


ROUTES = (Route("POST", CORRECT, _correct_by_form), Route("POST", UNDO, _undo_by_form))
