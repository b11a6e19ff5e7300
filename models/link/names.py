"""Finds whom a message names, among the people who spoke lately."""

import re
from functools import lru_cache
from typing import NamedTuple

from models.link.encoder import Encoder
from models.message import Addressee, Message

MOST_ADDRESSEES = 4
_SEARCHED = 600
_EVERYDAY = 8.0
"""A name that is a less rare word than this counts only where it stands as an address."""
_NAME = re.compile(r"@?[\w\[\]{}|^`\\][\w\[\]{}|^`\\-]*")
_PUNCTUATION = "@[]{}|^`\\-_"
_GITTER_SUFFIX = re.compile(r"-[0-9a-f]{24}$")
_SERVER = re.compile(r":[\w-]+(?:\.[\w-]+)*(?::\d+)?")


class _Speaker(NamedTuple):
    position: int
    sender: str
    name: str


@lru_cache(maxsize=4096)
def _aliases(sender: str, name: str) -> tuple[str, ...]:
    """The single words by which people call someone."""
    account = sender[1:].partition(":")[0] if sender.startswith("@") else sender
    first_words = (_NAME.search(known.lower()) for known in (account, name))
    words = [word[0] for word in first_words if word]
    words += [_GITTER_SUFFIX.sub("", word).removesuffix("[m]") for word in words]
    return tuple({word.strip(_PUNCTUATION) for word in words} - {""})


class Names:
    """Who answers to which name. Where two share one, the latest to speak has it."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._speakers: dict[str, _Speaker] = {}

    def note(self, message: Message, position: int) -> None:
        speaker = _Speaker(position, message.sender, message.speaker.lower())
        for alias in _aliases(message.sender, message.name):
            self._speakers[alias] = speaker

    def forget_before(self, position: int) -> None:
        self._speakers = {alias: who for alias, who in self._speakers.items() if who.position >= position}

    def addressees(self, message: Message, since: int) -> tuple[Addressee, ...]:
        """Those named in the text who spoke at or after position `since`, then those only mentioned."""
        text = message.text[:_SEARCHED]
        found: dict[str, Addressee] = {}
        start = end = 0
        for token in _NAME.findall(text):
            word = token.lower().strip(_PUNCTUATION)
            first = end == 0
            start = text.index(token, end)
            end = start + len(token)
            speaker = self._speakers.get(word)
            if speaker is None and not first and token[0] != "@":
                continue
            marked = token[0] == "@" or (first and text[end : end + 2].lstrip().startswith((":", ",", ">")))
            everyday = len(word) < 3 or self._encoder.word(word).rarity < _EVERYDAY
            if speaker is None or speaker.position < since:
                speaker = None if everyday else self._nearest(word, since, marked)
            if speaker is None or speaker.sender == message.sender:
                continue
            name_start = start + (token[0] == "@")
            whole = (
                " " in speaker.name
                and text[name_start : name_start + len(speaker.name)].lower() == speaker.name
            )
            if marked or whole or not everyday:
                stop = name_start + len(speaker.name) if whole else end
                if token[0] == "@" and (server := _SERVER.match(text, stop)):
                    stop = server.end()
                found.setdefault(speaker.sender, Addressee(speaker.sender, start, stop))
        for sender in message.mentions:
            if sender != message.sender:
                found.setdefault(sender, Addressee(sender))
        return tuple(found.values())[:MOST_ADDRESSEES]

    def _nearest(self, word: str, since: int, marked: bool) -> _Speaker | None:
        """The latest speaker whose name was cut short or, in an address, ran into the next word."""
        matches = [
            speaker
            for alias, speaker in self._speakers.items()
            if alias.startswith(word) or (marked and len(alias) > 3 and word.startswith(alias))
        ]
        latest = max(matches, default=None)
        return latest if latest and latest.position >= since else None
