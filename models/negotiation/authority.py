"""Information Authoritativeness (Mayfield §5.1): how far a person gives information, or asks for it."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from models.message import Move, ThreadedMessage


class Authority(NamedTuple):
    """A person's contentful sentences."""

    gives: int
    asks: int

    @property
    def authoritativeness(self) -> float:
        """From 0, for someone who only asks, to 1."""
        return self.gives / (self.gives + self.asks)


def authorities(messages: Iterable[ThreadedMessage]) -> dict[str, Authority]:
    """By sender, in order of appearance. People with no K1 or K2 sentence are left out."""
    counts = Counter(
        (placed.message.sender, sentence.move)
        for placed in messages
        for sentence in placed.sentences
        if sentence.move in (Move.K1, Move.K2)
    )
    return {sender: Authority(counts[sender, Move.K1], counts[sender, Move.K2]) for sender, _ in counts}
