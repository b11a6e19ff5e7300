"""`!helper`, `!ignore` and `!unignore`: moderators say who may correct threads, and who is a bot."""

from bot.commands.request import Command, Request
from bot.replies.outbox import Reply
from storage import people, roles

HELPER_USAGE = (
    "Use {prefix}helper add PERSON or {prefix}helper remove PERSON. {prefix}helper lists the helpers."
)
NO_HELPERS = "This room has no helpers. A moderator can name one with {prefix}helper add PERSON."
HELPERS = "The helpers of this room: {people}."
ABSENT = "{person} (not in the room)"
ADDED = (
    "{person} is now a helper. They can resolve, reopen and rename any thread, choose its answer,"
    " and move or split messages. The login command leads them to the threads that wait for a review."
)
REMOVED = "{person} is no longer a helper. Their corrections stay."
HELPER_ALREADY = "{person} is a helper already."
NOT_LISTED = "{person} is not a helper."
NOT_A_MEMBER = "{person} is not a member of this room. A helper needs a Matrix account that has joined it."
IS_BOT = "{person} counts as a bot here, and cannot be a helper."


def _helper(request: Request) -> Reply:
    verb, _, words = request.arguments.partition(" ")
    if not verb:
        return _list(request)
    if verb.lower() not in ("add", "remove"):
        raise request.refusal(HELPER_USAGE)
    request.require_moderator()
    connection, room_id = request.connection, request.room.id
    person, adds = request.person(words.strip()), verb.lower() == "add"
    if adds and not people.is_member(connection, room_id, person):
        raise request.refusal(NOT_A_MEMBER, person=person)
    if adds and (person == request.services.account or person in roles.ignored_in(connection, room_id)):
        raise request.refusal(IS_BOT, person=person)
    if not roles.set_helper(connection, room_id, person, is_helper=adds):
        raise request.refusal(HELPER_ALREADY if adds else NOT_LISTED, person=person)
    return Reply((ADDED if adds else REMOVED).format(person=person))


def _list(request: Request) -> Reply:
    connection, room_id = request.connection, request.room.id
    listed = ", ".join(
        person if people.is_member(connection, room_id, person) else ABSENT.format(person=person)
        for person in roles.helpers_of(connection, room_id)
    )
    return Reply((HELPERS if listed else NO_HELPERS).format(people=listed, prefix=request.prefix))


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
        listed = ", ".join(roles.ignored_in(connection, room_id))
        return Reply((LISTED if listed else NOBODY).format(people=listed, prefix=request.prefix))
    person = request.person(request.arguments)
    if people.is_moderator(connection, room_id, person):
        raise request.refusal(MODERATOR, person=person)
    changed = roles.set_ignored(connection, room_id, person, is_ignored=True)
    return Reply((IGNORED if changed else ALREADY).format(person=person, what="bot"))


def _unignore(request: Request) -> Reply:
    request.require_moderator()
    listed = request.arguments in roles.ignored_in(request.connection, request.room.id)
    person = request.arguments if listed else request.person(request.arguments)
    changed = roles.set_ignored(request.connection, request.room.id, person, is_ignored=False)
    return Reply((UNIGNORED if changed else ALREADY).format(person=person, what="person"))


COMMANDS = (
    Command("helper", "add|remove PERSON", "moderators: let someone correct threads", _helper),
    Command("ignore", "PERSON", "moderators: treat an account as a bot", _ignore),
    Command("unignore", "PERSON", "moderators: treat it as a person again", _unignore),
)
