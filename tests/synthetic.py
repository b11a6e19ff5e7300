"""Invented chat, for tests and benchmarks."""

import itertools
import random
from collections.abc import Iterator

from models.message import Message, Move, Origin, Sentence, ThreadedMessage

USERS = [f"@user{number}:localhost" for number in range(2000)]

_EVERYDAY = (
    "the to it is a in and you that with on for not this error build file run install version use have "
    "works config server try update package set test when after log path python docker change data port"
)
_SYLLABLES = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
WORDS = _EVERYDAY.split() + ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)][::7]
"""Commonest first. They are drawn by Zipf's law, as in real chat."""
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
_FORMS = {
    Move.K2: ("How do I {}?", "Why does {}?", "my build fails with {}"),
    Move.K1: ("You can {}.", "Try {}", "It is because {}."),
    Move.FEEDBACK: ("thanks, that worked", "ok, thank you"),
}


def chat(seed: int, start: float, prefix: str = "$", users: list[str] = USERS) -> Iterator[ThreadedMessage]:
    """Endless interleaved threads of about seven messages, half a minute apart, with their true placement."""
    chance, moment, numbers = random.Random(seed), start, itertools.count(1)
    running: list[tuple[int, str, str, str]] = []
    for count in itertools.count():
        moment += chance.expovariate(1 / 30)
        event_id = f"{prefix}{chance.getrandbits(172):043x}"
        if count == 0 or chance.random() < 1 / 7:
            thread, sender, parent, move = next(numbers), chance.choice(users), None, Move.K2
            running = [*running[-3:], (thread, sender, chance.choice(users), event_id)]
        else:
            thread, asker, helper, parent = chance.choice(running)
            sender, move = chance.choice([(helper, Move.K1)] * 4 + [(asker, Move.K2), (asker, Move.FEEDBACK)])
        words = " ".join(chance.choices(WORDS, cum_weights=_WEIGHTS, k=chance.randint(4, 18)))
        said = chance.choice(_FORMS[move]).format(words)
        message = Message(event_id, moment, sender, said, sender[1:].partition(":")[0].title())
        sentence = Sentence(0, len(said), move, thread, parent is None)
        yield ThreadedMessage(message, thread, parent, chance.uniform(0.4, 1), Origin.MODEL, (), (sentence,))
