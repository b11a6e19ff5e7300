"""Turns what someone said to the bot in plain words into a command, or into a hint."""

import re
from collections.abc import Callable

from bot.commands.catchup import duration_in
from bot.commands.registry import COMMANDS
from bot.commands.request import Command
from bot.replies.outbox import Reply
from models.search.encoder import SearchEncoder
from models.search.requests import REMARK, SEARCH, meaning_of

HINT = (
    "Ask me a question, and I look for earlier answers. I can also summarise a thread, or tell you what you"
    " missed. {prefix}help lists my commands."
)
DID_YOU_MEAN = "I change nothing on a guess. To {purpose}, send {typed}."
_THREAD_NUMBER = re.compile(r"(?:(?:thread|number) #?|#)(\d{1,9})\b|(?<!\S)(\d{1,9})\W*\Z", re.I)


def understand(words: str, encoder: SearchEncoder) -> tuple[Command, str]:
    """The command, and the arguments that it takes from the words."""
    kind, is_sure = meaning_of(words, encoder)
    if kind == REMARK:
        return _hint(lambda prefix: HINT.format(prefix=prefix)), ""
    command = COMMANDS[kind]
    # To follow a thread concerns only the asker, and the reply says how to stop.
    if not (command.reads_only or (kind == "follow" and is_sure)):
        typed, purpose = f"{command.name} {command.usage}".strip(), command.purpose.rpartition(": ")[2]
        return _hint(lambda prefix: DID_YOU_MEAN.format(purpose=purpose, typed=prefix + typed)), ""
    if kind in ("thread", "follow"):
        return command, number[1] or number[2] if (number := _THREAD_NUMBER.search(words)) else ""
    return command, words if kind == SEARCH else duration_in(words) if kind == "catchup" else ""


def _hint(words: Callable[[str], str]) -> Command:
    return Command(
        "hint", "", "", lambda request: Reply(words(request.prefix)), needs_room=False, reads_only=True
    )
