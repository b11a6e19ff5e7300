"""`!login`."""

from bot.commands.markup import Markup, lines, link
from bot.commands.request import Command, Refusal, Reply, Request
from bot.threads import access

NOT_A_MEMBER = "You are in none of the rooms that I read, so there are no pages to show you."
LOG_IN = "Log in to read and search the threads"
ABOUT_THE_LINK = "It works once, within {minutes} minutes. Whoever opens it is logged in as you."


def _login(request: Request) -> Reply:
    if not access.readable(request.connection, request.user):
        raise Refusal(NOT_A_MEMBER)
    url = access.login_link(request.connection, request.services.config, request.user)
    opening = Markup(f"{LOG_IN}: {url}", link(LOG_IN, url).html)
    return Reply(lines(opening, ABOUT_THE_LINK.format(minutes=access.LINK_SECONDS // 60)), private=True)


COMMANDS = (Command("login", "", "get a link to the threads as web pages", _login, needs_room=False),)
