"""`!helper`, by which moderators choose who else may correct threads."""

from bot.commands.request import Command, Refusal, Reply, Request
from storage import helpers, ignored, people

USAGE = "Use {prefix}helper add PERSON or {prefix}helper remove PERSON. {prefix}helper lists the helpers."
NOBODY = "This room has no helpers. A moderator can name one with {prefix}helper add PERSON."
LISTED = "The helpers of this room: {people}."
ABSENT = "{person} (not in the room)"
ADDED = (
    "{person} is now a helper. They can resolve, reopen and rename any thread, choose its answer,"
    " and move or split messages."
)
REMOVED = "{person} is no longer a helper. Their corrections stay."
ALREADY = "{person} is a helper already."
NOT_LISTED = "{person} is not a helper."
NOT_A_MEMBER = "{person} is not a member of this room. A helper needs a Matrix account that has joined it."
IS_BOT = "{person} counts as a bot here, and cannot be a helper."


def _helper(request: Request) -> Reply:
    verb, _, words = request.arguments.partition(" ")
    if not verb:
        return _list(request)
    change = {"add": _add, "remove": _remove}.get(verb.lower())
    if change is None:
        raise Refusal(USAGE.format(prefix=request.prefix))
    request.require_moderator()
    return change(request, request.person(words.strip()))


def _list(request: Request) -> Reply:
    connection, room_id = request.connection, request.room.id
    listed = ", ".join(
        person if people.is_member(connection, room_id, person) else ABSENT.format(person=person)
        for person in helpers.of_room(connection, room_id)
    )
    return Reply((LISTED if listed else NOBODY).format(people=listed, prefix=request.prefix))


def _add(request: Request, person: str) -> Reply:
    connection, room_id = request.connection, request.room.id
    if not people.is_member(connection, room_id, person):
        raise Refusal(NOT_A_MEMBER.format(person=person))
    if person == request.services.account or person in ignored.of_room(connection, room_id):
        raise Refusal(IS_BOT.format(person=person))
    if not helpers.add(connection, room_id, person):
        raise Refusal(ALREADY.format(person=person))
    return Reply(ADDED.format(person=person))


def _remove(request: Request, person: str) -> Reply:
    if not helpers.remove(request.connection, request.room.id, person):
        raise Refusal(NOT_LISTED.format(person=person))
    return Reply(REMOVED.format(person=person))


COMMANDS = (Command("helper", "add|remove PERSON", "moderators: let someone correct threads", _helper),)
