"""Makes synthetic rooms for training: labelled threads, interleaved again with other timings and habits.

Labelled chat is mostly busy, terse and full of names. Matrix rooms have gaps of hours, long
messages and few names. A room that the bot has just joined also has no history, so there are many
short, lively ones as well.
"""

import math
import random
import re
import string
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from models.link.encoder import Encoder
from models.link.names import Names
from models.message import Addressee, Message
from models.research.labels.threads import LabelledLog

# Another alphabet makes a language that no part of the model knows. Names and paths keep theirs.
_PROSE_WORD = re.compile(r"(?<!\S)[A-Za-z']+(?![\w/:-])")
_LONG_WORD = re.compile(r"\w{5,}")
_LEANS_BACK = re.compile(
    r"\?|\b(?:you|your|u|it|that|this|they)\b"
    r"|^(?:yes|yeah|no|ok|oh|ah|and|but|so|or|then|also|well|try|just)\b",
    re.IGNORECASE,
)
_CYRILLIC = "абцдефгхижклмнопщрстувшчыз"
_OTHER_SCRIPT = str.maketrans(string.ascii_letters, _CYRILLIC + _CYRILLIC.upper())


class SourceMessage(NamedTuple):
    message: Message
    addressees: tuple[Addressee, ...]
    parents: frozenset[str]


Conversation = list[SourceMessage]


class RoomStyle(NamedTuple):
    size: int
    """About this many messages."""
    lively: bool = False
    remarks: bool = False
    """Whether threads often open with a remark, where labelled ones mostly open with a question."""


@dataclass(frozen=True)
class Habits:
    """How the people of one invented room behave."""

    reply_seconds: float
    spread: float
    start_seconds: float
    naming: float
    joining_bursts: float
    tidy: float
    small_talk: float
    regulars: int
    by_the_minute: bool
    lateness: float
    """How often a reply takes as long as a new thread does."""
    foreign: bool

    @classmethod
    def drawn(cls, chance: random.Random, lively: bool) -> "Habits":
        reply_seconds = _log_uniform(chance, *((2, 100) if lively else (40, 900)))
        return cls(
            reply_seconds=reply_seconds,
            spread=chance.uniform(*((0.7, 1.5) if lively else (1.6, 2.5))),
            start_seconds=reply_seconds * _log_uniform(chance, *((1.5, 30) if lively else (10, 500))),
            naming=chance.choice((0.1, 0.4, 0.9) if lively else (0.02, 0.1, 0.25, 0.5)),
            joining_bursts=chance.choice((0.2, 0.6, 0.8, 0.95)),
            tidy=chance.random(),
            small_talk=chance.choice((0.05, 0.3, 1)),
            regulars=chance.randint(3, 25),
            by_the_minute=chance.random() < 0.25,
            lateness=0 if lively else chance.uniform(0, 0.2),
            foreign=chance.random() < 0.1,
        )


def conversations_of(log: LabelledLog, encoder: Encoder) -> list[Conversation]:
    """A log's threads, less those whose beginning it does not hold."""
    names = Names(encoder)
    threads: dict[str, Conversation] = defaultdict(list)
    for position, message in enumerate(log.messages):
        if message.id in log.threads:
            parents = log.links.get(message.id, frozenset())
            threads[log.threads[message.id]].append(
                SourceMessage(message, names.addressees(message, 0), parents)
            )
        names.note(message, position)
    return [turns for turns in threads.values() if turns[0].parents <= {turns[0].message.id}]


def synthetic_room(
    conversations: Sequence[Conversation], style: RoomStyle, chance: random.Random, strangers: bool
) -> LabelledLog:
    """`strangers` says that the conversations share no people, so some are cast."""
    habits = Habits.drawn(chance, style.lively)
    first = chance.randrange(len(conversations))
    messages: list[Message] = []
    threads: dict[str, str] = {}
    start = 0.0
    askers: list[str] = []
    visits: dict[str, list[float]] = defaultdict(list)
    # Taken in their own order, so that neighbours share people and subjects much as they really did.
    in_order = [*conversations[first:], *conversations[:first]][:: 3 if style.remarks else 1]
    for number, turns in enumerate(in_order):
        if len(messages) >= style.size:
            break
        if style.remarks and chance.random() < 0.6:
            turns = _from_a_remark(turns)
        opening = " ".join(
            turn.message.text for turn in turns[:3] if turn.message.sender == turns[0].message.sender
        )
        if (len(opening) < 60 or len(turns) == 1) and chance.random() > habits.small_talk:
            continue
        cast = _cast(turns, askers, habits, chance) if strangers else {}
        start += chance.expovariate(1 / habits.start_seconds) * chance.lognormvariate(0, 0.8)
        for message in _retold(
            turns[: chance.choice((4, 8, 15) if style.lively else (8, 15, 30, 60))],
            start,
            cast,
            visits,
            habits,
            chance,
        ):
            messages.append(replace(message, id=f"{number}.{message.id}"))
            threads[messages[-1].id] = str(number)
            visits[message.sender].append(message.time)
    messages.sort(key=lambda message: message.time)
    return LabelledLog("synthetic room", messages, {message.id: threads[message.id] for message in messages})


def _from_a_remark(turns: Conversation) -> Conversation:
    """The rest of a conversation, from a later message that stands by itself, if there is one."""
    for place, (message, addressees, _) in enumerate(turns[3:-1], 3):
        if 50 < len(message.text) < 400 and not addressees and not _LEANS_BACK.search(message.text):
            return turns[place:]
    return turns


def _cast(turns: Conversation, askers: list[str], habits: Habits, chance: random.Random) -> dict[str, str]:
    """A few regulars answer everyone, and askers come back."""
    asker, *helpers = dict.fromkeys(turn.message.sender for turn in turns)
    askers.append(chance.choice(askers[-15:]) if askers and chance.random() < 0.45 else asker)
    cast = {asker: askers[-1]}
    for helper in helpers:
        regular = f"regular{int(habits.regulars * chance.random() ** 2)}x"
        if chance.random() < 0.85 and regular not in cast.values():
            cast[helper] = regular
    return cast


def _retold(
    turns: Conversation,
    time: float,
    cast: dict[str, str],
    visits: dict[str, list[float]],
    habits: Habits,
    chance: random.Random,
) -> list[Message]:
    told: list[Message] = []
    pace = habits.reply_seconds * chance.lognormvariate(0, 0.6)
    people = {turn.message.sender for turn in turns}
    previous = turns[0].message
    for message, addressees, _ in turns:
        sender, text = cast.get(message.sender, message.sender), message.text
        for named in reversed(addressees):
            kept = named.sender in people and chance.random() < habits.naming
            name = f"@{cast.get(named.sender, named.sender)}" if kept else ""
            text = text[: named.start] + name + text[named.end :]
        text = text.lstrip(" :,")
        if chance.random() < habits.tidy:
            text = text[:1].upper() + text[1:]
        if habits.foreign:
            text = _PROSE_WORD.sub(lambda word: word[0].translate(_OTHER_SCRIPT), text)
        really, previous = max(message.time - previous.time, 0), message
        if told and told[-1].sender == sender:
            if really < 180 and chance.random() < habits.joining_bursts:
                told[-1] = replace(told[-1], text=f"{told[-1].text}\n{text}")
                continue
            time += max(really, chance.lognormvariate(math.log(pace / 4), habits.spread))
        elif told:
            newcomer = all(earlier.sender != sender for earlier in told)
            wait = _wait(text, told[0].text, pace * (4 if newcomer else 1), newcomer, habits, chance)
            wait = max(really, wait)
            # Whoever comes by answers all that is waiting for them.
            sooner = [visit for visit in visits[sender][-30:] if time + 300 < visit < time + 3 * wait]
            time = (
                min(sooner) + chance.uniform(-240, 400) if sooner and chance.random() < 0.7 else time + wait
            )
        told.append(Message(message.id, time // 60 * 60 if habits.by_the_minute else time, sender, text))
    return told


def _wait(
    text: str, opening: str, pace: float, newcomer: bool, habits: Habits, chance: random.Random
) -> float:
    """Seconds until another person replies."""
    wait = 5 + chance.lognormvariate(math.log(pace), habits.spread)
    if chance.random() < habits.lateness:
        wait += habits.start_seconds * chance.lognormvariate(-1.2, 1.2)
    # Only a reply that can be understood by itself revives a thread from far back.
    echoes = len(set(_LONG_WORD.findall(text)) & set(_LONG_WORD.findall(opening)))
    clarity = 4 if echoes > 1 else 0.7 if len(text) > 80 or "@" in text else 0
    if chance.random() < habits.lateness * clarity * (1 if newcomer else 0.15):
        wait += habits.start_seconds * _log_uniform(chance, 2, 35)
    return wait


def _log_uniform(chance: random.Random, low: float, high: float) -> float:
    return math.exp(chance.uniform(math.log(low), math.log(high)))
