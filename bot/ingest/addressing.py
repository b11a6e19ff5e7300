"""Tells a command or a question to the bot from chat."""

import re
from collections.abc import Container
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from bot.ingest.events import MessageEvent
from models.message import MessageKind

_MAX_ARGUMENTS = 1000
_MANY_WORDS = 4
_TAKE_PROSE = ("search", "title")
_ASKED_IN_PROSE = ("thread", "summary", "tldr", "threads", "catchup", "unanswered", "follow", "help")
_TAKE_NUMBERS = ("resolve", "reopen", "discussion", "move", "split", "merge", "undo")
_FILLER = re.compile(r"\b(?:me|my|this|that|it|the|of|please|thread)\b", re.I)
_WORD = re.compile(r"([a-z]+)[?!.]?(?!\S)", re.I)
_QUESTION_MARK = re.compile(r"[?？؟](?!\w)|？")
_ASKS = re.compile(
    r"^(?:how|what|why|where|when|which|who|is there|are there|can (?:i|you|we)"
    r"|does|do (?:i|you|we)|any(?:one|body))\b"
    r"|\b(?:errors?|fail(?:s|ed|ing)|crash(?:es)?|cannot|(?:can|won|doesn|isn)['’]?t|looking for|i need)\b",
    re.I,
)


class Invocation(NamedTuple):
    name: str
    arguments: str
    is_implied: bool = False
    """It is what someone said to the bot in plain words, and `bot.commands.understanding` reads it."""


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
        opening, closing = _patterns(self.prefix, self.account, self.display_name, mentioned)
        start = opening.match(text)
        assert start, "all its parts are optional"
        rest = text[start.end() :][:_MAX_ARGUMENTS]
        if start["prefix"] or start["address"] or self.direct:
            if (word := _WORD.match(rest)) and word[1].lower() in self.names:
                name, words = word[1].lower(), rest[word.end() :]
                call = Invocation(name, words.strip() if name == "answer" else " ".join(words.split()))
                if start["prefix"] or not _is_prose(call):
                    return call
        elif len(bare := text[:_MAX_ARGUMENTS].lower().split()) == 2 and self._is_bare_call(*bare):
            return Invocation(bare[1], "")
        elif not (end := closing.search(text[-_MAX_ARGUMENTS:])):
            return None
        else:
            rest = rest.removesuffix(end[0]) + end["mark"]
        # An unknown command may be another bot's, unless it names this one.
        if not start["address"] and (start["prefix"] or message.kind is MessageKind.COMMAND):
            return None
        return Invocation("search", "" if start["prefix"] else " ".join(rest.split()), is_implied=True)

    def _is_bare_call(self, name: str, word: str) -> bool:
        """Such as "unbraid help", which can be nothing else."""
        return word in _ASKED_IN_PROSE and name in (
            self.display_name.lower(),
            self.account[1:].partition(":")[0],
        )


def _is_prose(call: Invocation) -> bool:
    """Without the prefix, "undo a git commit?" and "login fails with an error" only begin like commands."""
    words = call.arguments.split()
    # "answer me" would be stored as a thread's answer.
    if call.name == "answer":
        return True
    if call.name in _ASKED_IN_PROSE and _FILLER.search(call.arguments.partition("in ")[0]):
        return True
    if call.name in _TAKE_NUMBERS and not re.search(r"^(?:$|in |only$)|[\d#]", call.arguments):
        return True
    if call.name in _TAKE_PROSE or len(words) < 2 or words[0].lstrip("#")[:1].isdecimal():
        return False
    names_something = (
        words[0].lower() in ("in", "yes", "no") or "@" in call.arguments or "#" in call.arguments
    )
    asks = _QUESTION_MARK.search(call.arguments) or _ASKS.search(f"{call.name} {call.arguments}")
    is_long = len(words) >= _MANY_WORDS and not any(map(str.isdecimal, call.arguments))
    return not names_something and bool(asks or is_long)


@lru_cache(maxsize=256)
def _patterns(
    prefix: str, account: str, display_name: str, mentioned: bool
) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For the bot's name and the prefix at the start of a message, and for its name at the end."""
    names = "|".join(
        re.escape(name) for name in (account, display_name, account[1:].partition(":")[0]) if name
    )
    # Phones put a space after a punctuation mark.
    start = f"{re.escape(prefix)} ?"
    # A bare name is an address only with a mark, so that "unbraid search is slow" stays chat.
    gap = r"(?:[\s:,]+|[?!.]*\Z)" if mentioned else rf"(?:\s*+[:,]\s*|\s+(?={start}))"
    marked = rf"{re.escape(account)}|@(?:{names})"
    opening = rf"\s*+(?P<address>(?:{marked})(?:[\s:,]+|[?!.]*\Z)|(?:{names}){gap})?(?P<prefix>{start})?"
    closing = rf"(?:(?<=[?？؟])|,) (?:{marked}{f'|{names}' if mentioned else ''}) ?(?P<mark>\??)\Z"
    return re.compile(opening, re.I), re.compile(closing, re.I)
