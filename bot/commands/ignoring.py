"""`!ignore` and `!unignore`."""

from bot.commands.request import Command, Refusal, Reply, Request
from storage import ignored, people

NOBODY = "No account is treated as a bot here. Name one with {prefix}ignore @name:example.org."
LISTED = "These accounts are treated as bots here: {people}. {prefix}unignore takes one off the list."
IGNORED = (
    "{person} now counts as a bot. Its messages stay in their threads, but are never quoted as a question,"
    " an answer or a title."
)
UNIGNORED = "{person} counts as a person again."
ALREADY = "{person} counts as a {what} already."
MODERATOR = "{person} is a moderator here, and cannot be treated as a bot."


def _ignore(request: Request) -> Reply:
    request.require_moderator()
    connection, room_id = request.connection, request.room.id
    if not (request.arguments or request.event.message.reply_to):
        listed = ", ".join(ignored.of_room(connection, room_id))
        return Reply((LISTED if listed else NOBODY).format(people=listed, prefix=request.prefix))
    person = request.person(request.arguments)
    if people.is_moderator(connection, room_id, person):
        raise Refusal(MODERATOR.format(person=person))
    changed = ignored.change(connection, room_id, person, is_ignored=True)
    return Reply((IGNORED if changed else ALREADY).format(person=person, what="bot"))


def _unignore(request: Request) -> Reply:
    request.require_moderator()
    listed = request.arguments in ignored.of_room(request.connection, request.room.id)
    person = request.arguments if listed else request.person(request.arguments)
    changed = ignored.change(request.connection, request.room.id, person, is_ignored=False)
    return Reply((UNIGNORED if changed else ALREADY).format(person=person, what="person"))


COMMANDS = (
    Command("ignore", "PERSON", "moderators: treat an account as a bot", _ignore),
    Command("unignore", "PERSON", "moderators: treat it as a person again", _unignore),
)
