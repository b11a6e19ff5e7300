"""`!publish`: puts a room into the public archive, or takes it out."""

from bot.commands import replies
from bot.commands.markup import Markup, link, text
from bot.commands.request import Command, Refusal, Reply, Request
from bot.threads.access import archive_url
from storage import messages, published, rooms
from storage.visibility import PUBLIC

USAGE = "Use {prefix}publish on or {prefix}publish off."
NOT_ALLOWED = (
    "My operator has not turned the public archive on. That takes publish = true under [web] in my config."
)
NOTHING_PUBLIC = (
    "No message here could be published. The archive shows only messages that were sent unencrypted, while"
    " the room's settings let anyone read its history."
)
ON = "This room's threads are public, and search engines may list them: "
WHAT_IS_SHOWN = (
    "\nThe archive shows, with their senders, the messages that were sent while anyone could read this room's"
    " history. A message that you delete leaves it at once, and {prefix}optout erases all of yours."
)
OFF = "This room is not in the public archive."
TAKEN_OUT = "This room is no longer in the public archive."


def _publish(request: Request) -> Reply | None:
    connection, room_id, wanted = request.connection, request.room.id, request.arguments.lower()
    is_allowed = request.services.config.web.publish
    if not wanted:
        return Reply(_published(request) if is_allowed and published.includes(connection, room_id) else OFF)
    if wanted not in ("on", "off"):
        raise Refusal(USAGE.format(prefix=request.prefix))
    request.require_moderator()
    here, is_on = rooms.matrix_rooms_of(connection, room_id)[-1], wanted == "on"
    if is_on and not is_allowed:
        raise Refusal(NOT_ALLOWED)
    if (
        is_on
        and here.visibility != "world_readable"
        and not messages.latest_message(connection, room_id, PUBLIC)
    ):
        raise Refusal(NOTHING_PUBLIC)
    if not published.change(connection, room_id, is_published=is_on):
        return Reply(_published(request) if is_on else OFF)
    # Everyone must hear of it, even in a room in which the bot answers only by direct chat.
    news, message = _published(request) if is_on else TAKEN_OUT, request.event.message
    in_room = request.matrix_room.id == here.id
    relation = replies.replying_to(message.id) if in_room else None
    replies.announce(connection, here, f"publish {request.edit or message.id}", news, extra=relation)
    return None if in_room else Reply(news)


def _published(request: Request) -> Markup:
    url = archive_url(request.services.config, request.room.id)
    return text(ON, Markup(url, link(url, url).html), WHAT_IS_SHOWN.format(prefix=request.prefix))


COMMANDS = (
    Command("publish", "on|off", "moderators: show the threads in the public archive", _publish, always=True),
)
