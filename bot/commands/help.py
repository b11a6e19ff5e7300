"""The text of `!help`."""

from collections.abc import Mapping

from bot.commands.markup import Markup, code, lines, paragraphs, text
from bot.commands.request import Command, Reply, Request

_MAIN = ("thread", "threads", "catchup", "search", "unanswered")
_ALL = ("all", "more")

INTRODUCTION = "I sort this room's chat into threads, and summarise them when you ask."
RATINGS = (
    "React to a summary with 👍 or 👎 to say whether it helped."
    " React to a thread's list of messages with 1️⃣\u2003to 5️⃣\u2003to say how well they are grouped."
)
IN_DIRECT_CHAT = "You can also ask me in a direct chat. Add a room's name to choose one."


def help_reply(request: Request, commands: Mapping[str, Command]) -> Reply:
    """The main commands, all the others, or one by its name."""
    prefix = request.prefix
    wanted = request.arguments.lower().removeprefix(prefix)

    def line(command: Command) -> Markup:
        return text(code(f"{prefix}{command.name} {command.usage}".strip()), f" — {command.purpose}")

    if wanted in commands and wanted not in _ALL:
        return Reply(line(commands[wanted]))
    if wanted in _ALL:
        others = (line(command) for name, command in commands.items() if name not in (*_MAIN, "help"))
        return Reply(paragraphs("The other commands:", lines(*others), IN_DIRECT_CHAT))
    more = text(code(f"{prefix}help more"), " lists the commands for corrections, privacy and moderators.")
    return Reply(paragraphs(INTRODUCTION, lines(*(line(commands[name]) for name in _MAIN)), RATINGS, more))
