"""Every chat command, in the order in which `!help` lists them."""

from bot.commands import correcting, finding, ignoring, login, privacy, rating, stats, summaries
from bot.commands.markup import bold, code, lines, text
from bot.commands.request import Command, Reply, Request

INTRODUCTION = " sorts this room's chat into threads."
IN_DIRECT_CHAT = "You can also ask me in a direct chat. If we share several rooms, add the room's name."


def _help(request: Request) -> Reply:
    listed = (
        text(code(f"{request.prefix}{command.name} {command.usage}".strip()), f" — {command.purpose}")
        for command in COMMANDS.values()
    )
    return Reply(lines(text(bold("Unbraid"), INTRODUCTION), *listed, IN_DIRECT_CHAT))


COMMANDS = {
    command.name: command
    for command in (
        *summaries.COMMANDS,
        *finding.COMMANDS,
        *rating.COMMANDS,
        *correcting.COMMANDS,
        *stats.COMMANDS,
        *ignoring.COMMANDS,
        *login.COMMANDS,
        *privacy.COMMANDS,
        Command("help", "", "this list", _help, needs_room=False, reads_only=True, always=True),
    )
}
