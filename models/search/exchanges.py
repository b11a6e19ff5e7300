"""Cuts a thread into exchanges, which a search finds: a question with the messages that answer it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from models.message import Move, Origin, ThreadedMessage
from models.search.terms import query_words
from models.summary.markup import QUESTION_MARK, has_words

OPENING_MESSAGES = 6
"""A question this early in a thread is taken to be about the opening one."""
_QUESTION_WORDS = 4
"""A later question needs this many words of substance to be understood by itself."""


class Exchange(NamedTuple):
    messages: list[ThreadedMessage]
    """Oldest first. The first one opens the thread, or asks a later question."""
    sequence: int | None
    """The Negotiation sequence of a later question. None for the thread's opening."""


def exchanges_of(thread: Sequence[ThreadedMessage]) -> list[Exchange]:
    """The opening, and each later question that was answered or that a newcomer asked.

    A message belongs with its Negotiation sequence, and otherwise with the message before it.
    """
    answerers = defaultdict(set)
    for each in thread:
        for sentence in each.sentences:
            if sentence.move is Move.K1 and has_words(each.message):
                answerers[sentence.sequence].add(each.message.sender)
    found = [Exchange([], None)]
    current, of_sequence, senders = found[0], dict[int, Exchange](), set[str]()
    for place, each in enumerate(thread):
        # The link model often takes a newcomer's question for part of a thread that has the same words.
        is_newcomer = (
            place
            and each.message.sender not in senders
            and each.origin is Origin.MODEL
            and not each.addressees
        )
        senders.add(each.message.sender)
        asked = _asks_in(each) if place >= OPENING_MESSAGES or is_newcomer else None
        if asked is not None and (
            is_newcomer or (asked not in of_sequence and answerers[asked] - {each.message.sender})
        ):
            found.append(current := Exchange([], asked))
        else:
            known = (of_sequence[own.sequence] for own in each.sentences if own.sequence in of_sequence)
            current = next(known, current)
        current.messages.append(each)
        for sentence in each.sentences:
            of_sequence.setdefault(sentence.sequence, current)
    return found if thread else []


def _asks_in(threaded: ThreadedMessage) -> int | None:
    """The sequence in which a message asks a question that can stand alone."""
    asking = [each for each in threaded.sentences if each.move is Move.K2]
    text = " ".join(threaded.message.text[each.start : each.end] for each in asking)
    stands_alone = QUESTION_MARK.search(text) and len(query_words(text)) >= _QUESTION_WORDS
    return asking[0].sequence if stands_alone and has_words(threaded.message) else None
