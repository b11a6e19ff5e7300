"""Turns what someone said to the bot in plain words into a command, or into a hint."""

import re

from bot.commands.catchup import duration_in
from bot.commands.registry import COMMANDS
from bot.commands.request import Command, Request
from bot.replies.outbox import Reply
from models.search.encoder import SearchEncoder
from models.search.requests import REMARK, SEARCH, THANKS, meaning_of

HINT = (
    "Ask me a question, and I look for earlier answers. I can also summarise a thread, or tell you what you"
    " missed. {prefix}help lists my commands."
)
WELCOME = "You are welcome."
COMMAND_FOR_THAT = (
    "I make changes only by command. The one for that is {{prefix}}{name},"
    " and {{prefix}}help {name} explains it."
)
_NAMED_NUMBER = re.compile(r"(?:(?:thread|number) #?|#)(\d{1,9})\b", re.I)
_BARE_NUMBER = re.compile(r"(?<!\S)(\d{1,9})(?=\W*\Z|[,;]| (?:is|gets|has|was|for|please|thanks)\b)", re.I)
_SUBJECT = re.compile(r"\b(?:thread|discussion|conversation|question|one) (?:about|regarding) (.{3,})", re.I)


def understand(words: str, encoder: SearchEncoder) -> tuple[Command, str]:
    """The command, and the arguments that it takes from the words."""
    kind, is_sure = meaning_of(words, encoder)
    if kind in (REMARK, THANKS):
        return _saying(HINT if kind == REMARK else WELCOME), ""
    if kind in ("thread", "follow") and (subject := _SUBJECT.search(words)):
        return COMMANDS[SEARCH], subject[1]
    command = COMMANDS[kind]
    # To follow a thread concerns only the asker, and the reply says how to stop.
    if not (command.reads_only or (kind == "follow" and is_sure)):
        return _saying(COMMAND_FOR_THAT.format(name=kind)), ""
    if kind in ("thread", "follow"):
        number = _NAMED_NUMBER.search(words) or _BARE_NUMBER.search(words)
        return command, number[1] if number else ""
    return command, words if kind == SEARCH else duration_in(words) if kind == "catchup" else ""


def _saying(words: str) -> Command:
    def say(request: Request) -> Reply:
        return Reply(words.format(prefix=request.prefix))

    return Command("hint", "", "", say, needs_room=False, reads_only=True)
