"""Finds whom a message names, among the people who spoke lately."""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from models.link.encoder import Encoder
from models.link.window import WINDOW
from models.message import Addressee, Message

MAX_ADDRESSEES = 4
_SEARCHED = 600
_EVERYDAY = 8.0
"""A name that is a less rare word than this counts only where it stands as an address."""
_NAME = re.compile(r"@?[\w\[\]{}|^`\\][\w\[\]{}|^`\\-]*")
_PUNCTUATION = "@[]{}|^`\\-_"
_BEFORE_A_NAME = ("| ", "> ", "@ ", "hanks ", "hanks, ", "hank you ", "thx ")
_GITTER_SUFFIX = re.compile(r"-[0-9a-f]{24}$")
_SERVER = re.compile(r":[\w-]+(?:\.[\w-]+)*(?::\d+)?")


_DECORATION = re.compile(r"(?<=\w)\s+[^\w]{1,20}\Z")
"""Emoji after a name, which people leave out when they type it."""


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

    def read(
        self, message: Message, position: int, addressees: tuple[Addressee, ...] | None = None
    ) -> tuple[Addressee, ...]:
        """Take in the room's next message, and find its addressees unless they are given."""
        since = position - WINDOW
        if addressees is None:
            addressees = self.addressees(message, since)
        self.note(message, position)
        if position % WINDOW == 0:
            self._speakers = {alias: who for alias, who in self._speakers.items() if who.position >= since}
        return addressees

    def addressees(self, message: Message, since: int) -> tuple[Addressee, ...]:
        """Those named in the text who spoke at or after position `since`, then those only mentioned."""
        text = message.text[:_SEARCHED]
        found: dict[str, Addressee] = {}
        tokens, end = _NAME.findall(text), 0
        for place, token in enumerate(tokens, 1):
            start = text.index(token, end)
            end = start + len(token)
            word = token.lower().strip(_PUNCTUATION)
            if word in self._speakers or place in (1, len(tokens)) or token[0] == "@":
                named = self._named(text, start, end, word, place == 1, since)
                if named and named.sender != message.sender:
                    found.setdefault(named.sender, named)
        for sender in message.mentions:
            if sender != message.sender:
                found.setdefault(sender, Addressee(sender))
        return tuple(found.values())[:MAX_ADDRESSEES]

    def _named(self, text: str, start: int, end: int, word: str, first: bool, since: int) -> Addressee | None:
        """Whom the word at this span names, if anyone."""
        at = text[start] == "@"
        if first:
            marked = at or text[end : end + 2].lstrip().startswith((":", ",", ">"))
        else:
            marked = at or text.endswith(_BEFORE_A_NAME, 0, start)
        known = self._encoder.word(word)
        # A word that the vocabulary has to spell out is likelier a name than its pieces suggest.
        rarity = known.rarity + 2 * (len(known.pieces) > 1) if len(word) > 2 else 0
        speaker = self._speakers.get(word)
        if speaker is None or speaker.position < since:
            worth_guessing = rarity >= (_EVERYDAY - 1.5 if marked else _EVERYDAY)
            speaker = self._nearest(word, since, first or at, marked) if worth_guessing else None
            if speaker is None:
                return None
        name = speaker.name
        if not text[start + at :].lower().startswith(name):
            name = _DECORATION.sub("", name)
        name_end = start + at + len(name)
        spelt_out = text[start + at : name_end].lower() == name and not name.isalpha()
        if not (marked or spelt_out or rarity >= _EVERYDAY):
            return None
        end = max(end, name_end) if spelt_out else end
        server = _SERVER.match(text, end) if at else None
        return Addressee(speaker.sender, start, server.end() if server else end)

    def _nearest(self, word: str, since: int, leading: bool, marked: bool) -> _Speaker | None:
        """The latest speaker whose name was cut short, mistyped, or run into the next word."""
        opening = word[:3]
        matches = [
            speaker
            for alias, speaker in self._speakers.items()
            if alias[:3] == opening
            and speaker.position >= since
            and (
                alias.startswith(word)
                or (marked and len(alias) > 3 and word.startswith(alias))
                or (
                    leading
                    and len(word) < 30
                    and SequenceMatcher(None, word, alias[: len(word) + 1]).ratio() >= 0.8
                )
            )
        ]
        return max(matches, default=None)
