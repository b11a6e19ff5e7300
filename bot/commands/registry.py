"""Every chat command, in the order in which `!help` lists them."""

from bot.commands import (
    catchup,
    correcting,
    digests,
    following,
    helpers,
    ignoring,
    login,
    paging,
    privacy,
    publishing,
    rating,
    search,
    stats,
    suggesting,
    summaries,
    unanswered,
)
from bot.commands.help import help_reply
from bot.commands.request import Command, Reply, Request


def _help(request: Request) -> Reply:
    return help_reply(request, COMMANDS)


COMMANDS = {
    command.name: command
    for command in (
        *summaries.COMMANDS,
        *catchup.COMMANDS,
        *unanswered.COMMANDS,
        *search.COMMANDS,
        paging.MORE,
        *following.COMMANDS,
        *digests.COMMANDS,
        *rating.COMMANDS,
        *correcting.COMMANDS,
        *stats.COMMANDS,
        *suggesting.COMMANDS,
        *helpers.COMMANDS,
        *ignoring.COMMANDS,
        *login.COMMANDS,
        *publishing.COMMANDS,
        *privacy.COMMANDS,
        Command("help", "[more]", "list the commands", _help, needs_room=False, reads_only=True, always=True),
    )
}
