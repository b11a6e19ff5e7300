"""Every chat command, and `!help`, which lists them in this order."""

from bot.commands import (
    catchup,
    correcting,
    digests,
    pages,
    paging,
    privacy,
    rating,
    roles,
    search,
    stats,
    subscribing,
    suggesting,
    summaries,
)
from bot.commands.request import Command, Request
from bot.replies.markup import Markup, code, lines, paragraphs, text
from bot.replies.outbox import Reply

_MAIN = ("thread", "threads", "catchup", "search", "unanswered")
_ALL = ("all", "more")

INTRODUCTION = "I sort this room's chat into threads, and summarise them when you ask."
RATINGS = "React to a summary with 👍 or 👎 to say whether it helped."
IN_PLAIN_WORDS = "You can also mention me and ask in plain words."
IN_DIRECT_CHAT = "You can also ask me in a direct chat. Add a room's name to choose one."


def _help(request: Request) -> Reply:
    """The main COMMANDS, all the others, or one by its name."""
    prefix = request.prefix
    wanted = request.arguments.lower().removeprefix(prefix)

    def line(command: Command) -> Markup:
        return text(code(f"{prefix}{command.name} {command.usage}".strip()), f" — {command.purpose}")

    if wanted in COMMANDS and wanted not in _ALL:
        return Reply(line(COMMANDS[wanted]))
    if wanted in _ALL:
        others = (
            line(command)
            for name, command in COMMANDS.items()
            if name == command.name and name not in (*_MAIN, "help")
        )
        return Reply(paragraphs("The other commands:", lines(*others), IN_DIRECT_CHAT))
    more = text(code(f"{prefix}help more"), " lists the commands for corrections, privacy and moderators.")
    return Reply(
        paragraphs(
            INTRODUCTION,
            lines(*(line(COMMANDS[name]) for name in _MAIN)),
            lines(IN_PLAIN_WORDS, RATINGS),
            more,
        )
    )


COMMANDS: dict[str, Command] = {
    command.name: command
    for command in (
        *summaries.COMMANDS,
        *catchup.COMMANDS,
        *search.COMMANDS,
        paging.MORE,
        *subscribing.COMMANDS,
        *digests.COMMANDS,
        *rating.COMMANDS,
        *correcting.COMMANDS,
        *stats.COMMANDS,
        *suggesting.COMMANDS,
        *roles.COMMANDS,
        *pages.COMMANDS,
        *privacy.COMMANDS,
        Command(
            "help", "[more]", "list the commands", _help, needs_room=False, reads_only=True, in_pause=True
        ),
    )
}


COMMANDS |= dict.fromkeys(("summary", "tldr"), COMMANDS["thread"])
