"""Reads a correction from a form or from JSON, and hands it to bot.threads.corrections."""

import re
from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from bot.threads.corrections import Corrector, Via
from bot.web.context import ROOM, THREAD, HttpError, RequestContext, Route, redirect
from bot.web.query import fields_of
from models.text import storable
from storage.corrections import Correction, CorrectionAction
from storage.ids import ThreadNumber

CORRECT = f"{THREAD}/{{action:{'|'.join(each for each in CorrectionAction if each != 'write')}}}"
WRITE = THREAD + "/{action:write}"
"""It has a route of its own, since an asker who is no helper may use it."""
UNDO = ROOM + "/corrections/{correction:[0-9]{1,18}}/undo"
_PAGE_OF_ROOM = re.compile(r"[a-z]+(?:/[0-9]+)?(?:\?[A-Za-z0-9_=&%.+~-]*)?")

_NEEDS = {
    "move": ["messages", "target"],
    "split": ["messages"],
    "merge": ["target"],
    "rename": ["title"],
    "answer": ["message"],
    "write": ["text"],
}
"""Each action is the `Corrector` method of its name. These take details after the thread."""
Words = Annotated[str, AfterValidator(storable)]


class Details(BaseModel):
    """What an action needs besides its thread."""

    model_config = ConfigDict(extra="forbid")

    messages: list[Words] | None = Field(default=None, max_length=10_000, description="at least one message")
    message: Words | None = Field(default=None, description="a message")
    target: ThreadNumber | None = Field(default=None, description="a target thread")
    title: Words | None = Field(default=None, description="a title")
    text: Words | None = Field(default=None, description="the text of an answer")
    seen: int | None = Field(default=None, ge=0, lt=2**62)


def correct(context: RequestContext, via: Via, details: Details) -> Correction:
    corrector, number = _corrector(context, via, details.seen), ThreadNumber(context.path_number("thread"))
    action = context.request.match_info["action"]
    given = {name: getattr(details, name) for name in _NEEDS.get(action, ())}
    if missing := [name for name, value in given.items() if value is None]:
        raise HttpError(400, f"That needs {Details.model_fields[missing[0]].description}.")
    done: Correction = getattr(corrector, action)(number, *given.values())
    return done


def undo(context: RequestContext, via: Via) -> Correction:
    return _corrector(context, via, None).undo(context.path_number("correction"))


def _corrector(context: RequestContext, via: Via, seen: int | None) -> Corrector:
    return Corrector(context.connection, context.services, context.room.id, context.viewer, via, seen)


def _correct_by_form(context: RequestContext) -> web.Response:
    fields = fields_of(context.body)
    # One form serves several actions, and may hold what was typed for another.
    needed = "seen", *_NEEDS.get(context.request.match_info["action"], ())
    given: dict[str, object] = {name: fields[name][-1] for name in needed if name in fields}
    given["messages"] = fields.get("messages")
    if "target" in given:
        given["target"] = target = fields["target"][-1].strip().removeprefix("#")
        if not (target.isascii() and target.isdecimal()):
            raise HttpError(400, "Give the other thread's number, such as 42.")
    return _back(context, correct(context, Via.CONSOLE, Details.model_validate(given)))


def _undo_by_form(context: RequestContext) -> web.Response:
    return _back(context, undo(context, Via.CONSOLE))


def _back(context: RequestContext, done: Correction) -> web.Response:
    """To the page that the form names, which then says what was done."""
    page = context.field("back")
    if len(page) > 2000 or not _PAGE_OF_ROOM.fullmatch(page):
        page = f"threads/{done.target if done.action == CorrectionAction.MERGE else done.thread}"
    return redirect(f"{context.url(page)}{'&' if '?' in page else '?'}done={done.id}")


ROUTES = (
    Route("POST", WRITE, _correct_by_form, for_members=True),
    Route("POST", CORRECT, _correct_by_form, for_helpers=True),
    Route("POST", UNDO, _undo_by_form, for_members=True),
)
