"""`!login`."""

from bot.commands.markup import Markup, lines, link
from bot.commands.request import Command, Refusal, Reply, Request
from bot.threads import access

NOT_A_MODERATOR = "The console is for moderators, and you moderate none of the rooms that I read."
ABOUT_THE_LINK = "It works once, within {minutes} minutes. Whoever opens it is logged in as you."


def _login(request: Request) -> Reply:
    if not access.moderated(request.connection, request.user):
        raise Refusal(NOT_A_MODERATOR)
    url = access.login_link(request.connection, request.services.config, request.user)
    opening = Markup(f"Log in to the console: {url}", link("Log in to the console", url).html)
    return Reply(lines(opening, ABOUT_THE_LINK.format(minutes=access.LINK_SECONDS // 60)), private=True)


COMMANDS = (Command("login", "", "moderators: get a link to the console", _login, needs_room=False),)
