"""`!login` and `!publish`, which open a room's web pages to a member or to everyone."""

from bot.commands.request import Command, Refusal, Request
from bot.replies.markup import Markup, lines, link, text
from bot.replies.outbox import GIVE_UP_SECONDS, Audience, Reply, enqueue
from bot.threads import access
from bot.threads.access import archive_url
from storage import messages, published
from storage.visibility import PUBLIC

NOT_A_MEMBER = "You are in none of the rooms that I read, so there are no pages to show you."
LOG_IN = "Log in to read and search the threads"
ABOUT_THE_LINK = "It works once, within {minutes} minutes. Whoever opens it is logged in as you."


def _login(request: Request) -> Reply:
    if not access.readable(request.connection, request.user):
        raise Refusal(NOT_A_MEMBER)
    url = access.login_link(request.connection, request.services.config, request.user, GIVE_UP_SECONDS)
    opening = Markup(f"{LOG_IN}: {url}", link(LOG_IN, url).html)
    return Reply(
        lines(opening, ABOUT_THE_LINK.format(minutes=access.LINK_SECONDS // 60)),
        private=True,
        has_login_link=True,
    )


PUBLISH_USAGE = "Use {prefix}publish on or {prefix}publish off."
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
        raise request.refusal(PUBLISH_USAGE)
    request.require_moderator()
    here, is_on = request.live_matrix_room, wanted == "on"
    if is_on:
        if not is_allowed:
            raise Refusal(NOT_ALLOWED)
        if here.visibility != "world_readable" and not messages.latest_message(connection, room_id, PUBLIC):
            raise Refusal(NOTHING_PUBLIC)
    if not published.change(connection, room_id, is_published=is_on):
        return Reply(_published(request) if is_on else OFF)
    # Everyone must hear of it, even in a room in which the bot answers only by direct chat.
    news, message = _published(request) if is_on else TAKEN_OUT, request.event.message
    in_room = request.matrix_room.id == here.id
    audience = Audience.everyone_in(here, message.id if in_room else None)
    enqueue(connection, f"publish {request.edit or message.id}", Reply(news), audience)
    return None if in_room else Reply(news)


def _published(request: Request) -> Markup:
    url = archive_url(request.services.config, request.room.id)
    return text(ON, Markup(url, link(url, url).html), WHAT_IS_SHOWN.format(prefix=request.prefix))


COMMANDS = (
    Command("login", "", "get a link to the threads as web pages", _login, needs_room=False),
    Command(
        "publish",
        "on|off",
        "moderators: show the threads in the public archive",
        _publish,
        in_pause=True,
        never_expires=True,
        takes_back="off",
        amendable=True,
    ),
)
