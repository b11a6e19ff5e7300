"""What the rival models know of a pair of messages, beside their text."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from math import log1p
from typing import NamedTuple

from models.link.encoder import Encoder, words_of
from models.link.names import Names
from models.link.traits import without_names
from models.link.window import WINDOW
from models.message import Message

_LONGEST_GAP = 86400


class Line(NamedTuple):
    message: Message
    body: str
    """The text without the names in it."""
    words: frozenset[str]
    named: frozenset[str]
    habits: tuple[float, ...]
    """How the speaker last spoke."""


def lines_of(messages: Iterable[Message], encoder: Encoder) -> Iterator[Line]:
    """Names are found as the product finds them, so that no model wins by that."""
    names = Names(encoder)
    recent: deque[Line] = deque(maxlen=WINDOW)
    for position, message in enumerate(messages):
        addressees = names.read(message, position)
        body = without_names(message.text, addressees)
        named = frozenset(addressee.sender for addressee in addressees)
        recent.append(Line(message, body, frozenset(words_of(body)), named, _habits(message, recent)))
        yield recent[-1]


def basics(lines: Sequence[Line]) -> list[list[float]]:
    """Who and when: a row for each candidate. The last candidate is the message itself."""
    own, rows = lines[-1], []
    sender = own.message.sender
    for distance, other in enumerate(reversed(lines)):
        rows.append(
            [
                distance == 0,
                log1p(distance),
                _gap(other.message, own.message),
                other.message.sender == sender,
                other.message.sender in own.named,
                sender in other.named,
                bool(own.named),
                bool(other.named),
            ]
        )
    return rows[::-1]


def with_mention_memory(lines: Sequence[Line]) -> list[list[float]]:
    """Adds how often each of the two speakers has named the other (Yu and Joty 2020)."""
    sender, mentions = lines[-1].message.sender, _mentions(lines)
    return [
        [*row, log1p(mentions[sender, other.message.sender]), log1p(mentions[other.message.sender, sender])]
        for row, other in zip(basics(lines), lines, strict=True)
    ]


def handcrafted(lines: Sequence[Line]) -> list[list[float]]:
    """The kinds of feature in Kummerfeld et al. 2019, less those that read ahead or know the channel."""
    own, rows = lines[-1], basics(lines)
    sender, pace = own.message.sender, _gap(lines[0].message, own.message)
    before, between = _mentions(lines[:-1]), Counter[tuple[str, str]]()
    spoke_between = set()
    for place in reversed(range(len(lines))):
        other = lines[place]
        speaker, common = other.message.sender, len(own.words & other.words) * (other is not own)
        mine, theirs = (sender, speaker), (speaker, sender)
        rows[place] += [
            pace,
            *own.habits,
            *other.habits,
            place < len(lines) - 2,
            sender in spoke_between,
            speaker in spoke_between,
            mine in between,
            theirs in between,
            before.get(mine, 0) > between.get(mine, 0),
            before.get(theirs, 0) > between.get(theirs, 0),
            not own.named.isdisjoint(other.named),
            common / max(len(own.words), 1),
            common / max(len(other.words), 1),
            log1p(common),
        ]
        if other is not own:
            spoke_between.add(speaker)
            for named in other.named:
                between[speaker, named] += 1
    return rows


def _habits(message: Message, recent: Sequence[Line]) -> tuple[float, ...]:
    """Whether the speaker spoke lately, whether to someone, and how many messages and minutes ago."""
    for distance, line in enumerate(reversed(recent)):
        if line.message.sender == message.sender:
            return 1, bool(line.named), log1p(distance), _gap(line.message, message)
    return 0, 0, 0, 0


def _mentions(lines: Iterable[Line]) -> Counter[tuple[str, str]]:
    return Counter((line.message.sender, named) for line in lines for named in line.named)


def _gap(earlier: Message, later: Message) -> float:
    return log1p(min(max(later.time - earlier.time, 0), _LONGEST_GAP) / 60) / 2
