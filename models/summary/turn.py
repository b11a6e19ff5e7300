"""A message as the summary reads it: its prose, its code and its cues."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from models.message import Move, ThreadedMessage
from models.negotiation.sentences import Kind, split_sentences
from models.summary.cues import FUNCTION_WORDS, Cue, cues_in, says_little, words_of

LINK = re.compile(r"https?://[^\s<>`\"]+")
_MOST_READ = 700
"""Characters of a message's prose that are searched for cues. Later sentences count only if they ask."""
_LEADING_NAMES = re.compile(r"(?:(?:and |& )?@(?:\*\*[^*]{1,60}\*\*|[\w/.:-]{1,100})[\s,:]*+){1,8}")
_ATTACHMENT = re.compile(
    r"(?:[\w()-]{1,60}|(?:screen ?shot|screen recording|pasted image|bildschirmfoto)[\w .,:()-]{0,60})"
    r"\.(?:png|jpe?g|gif|webp|mp4|mov|webm)",
    re.IGNORECASE,
)
_QUESTION_MARK = re.compile(r"[?？؟](?!\w)")


class Part(NamedTuple):
    """A sentence, a block of code or a quotation of someone else."""

    start: int
    end: int
    kind: Kind
    asks: bool
    empty: bool
    """Whether it is only a greeting or a call for help."""
    cues: frozenset[Cue] = frozenset()


class Turn:
    def __init__(self, placed: ThreadedMessage) -> None:
        self.message = message = placed.message
        self.sender = message.sender
        self.addressed = {named.sender for named in placed.addressees}
        self.names = [message.text[named.start : named.end] for named in placed.addressees]
        self.parts: list[Part] = []
        self.words: list[str] = []
        self.cues: set[Cue] = set()
        self.moves: list[Move] = []
        """Of the sentences that say something."""
        self.marked = False
        """Whether its prose has a question mark."""
        self.fails = False
        """Whether the last thing that it reports is a failure, as in "thanks, but it still fails"."""
        self.has_link = "http" in message.text and LINK.search(message.text) is not None
        self.has_code = "`" in message.text
        self.is_picture = _ATTACHMENT.fullmatch(message.text.strip()) is not None
        """Whether it is only the name of an attached picture or film, which says nothing."""
        if self.is_picture:
            self.parts.append(Part(0, len(message.text), Kind.PROSE, asks=False, empty=True))
        else:
            self._read(placed)
        self.fails |= Cue.STILL in self.cues and self.cues.isdisjoint((Cue.WORKS, Cue.FOUND))
        self.content = set(self.words) - FUNCTION_WORDS
        self.says_little = all(part.empty for part in self.parts)
        self.only_asks = self.marked and all(part.asks or part.empty for part in self.parts)
        self.only_quotes = all(message.text.startswith(">", part.start) for part in self.parts) or (
            message.text.startswith("> ") and "\n" not in message.text
        )

    def _read(self, placed: ThreadedMessage) -> None:
        text, body = placed.message.text, _after_address(placed)
        moves = iter(placed.sentences)
        sentence, read = next(moves, None), 0
        for start, end, kind in split_sentences(text):
            if end <= body:
                continue
            while sentence and sentence.end <= start:
                sentence = next(moves, None)
            start = max(start, body)
            if kind is not Kind.PROSE:
                self.has_code |= kind is Kind.CODE
                self.parts.append(Part(start, end, kind, asks=False, empty=False))
                continue
            prose = text[start : min(end, start + _MOST_READ)]
            if self.has_link:
                prose = LINK.sub(" link ", prose)
            marked = _QUESTION_MARK.search(prose) is not None
            move = sentence.move if sentence else None
            empty, cues = False, {}
            if read < _MOST_READ or marked:
                words = words_of(prose)
                cues = cues_in(words)
                # "Is it working?" reports nothing.
                if "solution" in words[:2] and "solution:" in prose[:30].lower():
                    cues[Cue.FOUND] = 0
                if marked:
                    cues.pop(Cue.WORKS, None)
                if Cue.FAILS in cues or Cue.WORKS in cues:
                    self.fails = cues.get(Cue.FAILS, -1) >= cues.get(Cue.WORKS, -1)
                self.cues.update(cues)
                self.words += words
                empty = says_little(words)
                read += len(prose)
            self.marked |= marked
            if move and not empty:
                self.moves.append(move)
            self.parts.append(Part(start, end, kind, marked or move is Move.K2, empty, frozenset(cues)))


def read_turns(thread: Sequence[ThreadedMessage]) -> list[Turn]:
    """Erased messages have no text, and take no part."""
    return [Turn(placed) for placed in thread if placed.message.text.strip()]


def _after_address(placed: ThreadedMessage) -> int:
    """Where the message goes on after the names that it starts with."""
    text = placed.message.text
    body = len(text) - len(text.lstrip())
    for named in placed.addressees:
        if named.end > body and not text[body : named.start].strip(" @*"):
            body = len(text) - len(text[named.end :].lstrip("*").lstrip(" ,:;>\n"))
    names = _LEADING_NAMES.match(text, body)
    # A lone @word may be a decorator or a macro, and so the whole answer.
    return names.end() if names and names.end() < len(text) else body
