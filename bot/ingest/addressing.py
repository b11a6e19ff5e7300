"""Tells a command to the bot from chat."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from bot.ingest.events import MessageEvent
from models.message import MessageKind

_MAX_ARGUMENTS = 1000


class Invocation(NamedTuple):
    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class CommandParser:
    names: Container[str]
    """The commands that the bot knows. Any other may be another bot's, and is stored like chat."""
    prefix: str
    account: str
    display_name: str = ""
    direct: bool = False
    """In a direct chat, the prefix is optional."""

    def parse(self, event: MessageEvent) -> Invocation | None:
        message = event.message
        if message.kind in (MessageKind.NOTICE, MessageKind.ATTACHMENT):
            return None
        text = message.text
        if event.opening_pill:
            # A pill may have any label, and another person's display name may look like a command.
            user, label = event.opening_pill
            text = f"{user} {text.lstrip().removeprefix(label)}"
        mentioned = self.account in message.mentions
        found = _pattern(self.prefix, self.account, self.display_name, self.direct, mentioned).match(text)
        if not found or found["name"].lower() not in self.names:
            return None
        return Invocation(found["name"].lower(), " ".join(text[found.end() :][:_MAX_ARGUMENTS].split()))


@lru_cache(maxsize=256)
def _pattern(prefix: str, account: str, display_name: str, direct: bool, mentioned: bool) -> re.Pattern[str]:
    names = "|".join(
        re.escape(name) for name in (account, display_name, account[1:].partition(":")[0]) if name
    )
    # Phones put a space after a punctuation mark.
    start = f"{re.escape(prefix)} ?"
    # A bare name is an address only with a mark, so that "unbraid search is slow" stays chat.
    gap = r"[\s:,]+" if mentioned else rf"(?:\s*+[:,]\s*|\s+(?={start}))"
    addressed = rf"(?:(?:{re.escape(account)}|@(?:{names}))[\s:,]+|(?:{names}){gap})(?:{start})?"
    return re.compile(
        rf"\s*+(?:{start}|{addressed}{'|' if direct else ''})(?P<name>[a-z]+)[?!.]?(?!\S)", re.I
    )
