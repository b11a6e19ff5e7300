"""What the classifiers see of the conversation: the sequences still open, and who said what last."""

from bisect import bisect
from collections.abc import Sequence
from typing import NamedTuple

from models.message import Message, Move, ThreadedMessage
from models.negotiation.constraints import EMPTY, NEXT
from models.negotiation.linear import Feature

CONTEXT = 10
"""How many earlier messages are looked at. A sequence that began before them is closed."""
MAX_OPEN = 4
_GAPS = (10, 30, 90, 300, 1800)
"""Seconds: buckets of log time, as in Elsner and Charniak 2010."""
_HEAD = 80
"""People are addressed within this many characters of a message's start."""
_K1, _K2 = Move.K1, Move.K2  # Looking a member up is slow on Python 3.11.


class Context(NamedTuple):
    features: list[Feature]
    """For the move and New Cluster classifiers."""
    sequences: list[int]
    """The open sequences, the latest first."""
    states: tuple[int, ...]
    pairs: list[Feature]
    """For the Previous Cluster classifier: equally many features for each open sequence."""


def names(message: Message, other: Message) -> bool:
    """Whether a message addresses the sender of another."""
    name = other.name or other.sender
    return (
        (len(name) > 2 and name[:6].lower() in message.text[:_HEAD].lower())
        or other.sender in message.mentions
        or other.id == message.reply_to
    )


def context_of(message: Message, earlier: Sequence[ThreadedMessage], horizon: float) -> Context:
    """Sequences that have been silent for longer than `horizon` seconds are closed."""
    speaker = message.sender
    said = [placed for placed in earlier[-CONTEXT:] if placed.sentences]
    if not said:
        return Context(["Bias", "First"], [], (), [])
    # A sequence's state, first move, last move and last message. The latest sequence comes last.
    known: dict[int, tuple[int, Move, Move, int]] = {}
    spoke_at: dict[str, int] = {}
    asked = told = 0
    for at, placed in enumerate(said):
        sender = placed.message.sender
        own = sender == speaker
        spoke_at[sender] = at
        for _, _, move, number, opens in placed.sentences:
            if opens:
                known[number] = NEXT[EMPTY][own][move], move, move, at
            elif old := known.pop(number, None):
                known[number] = NEXT[old[0]][own][move], old[1], move, at
            if own:
                asked += move is _K2
                told += move is _K1
    own_at = spoke_at.pop(speaker, -1)
    named = [sender for sender, at in spoke_at.items() if names(message, said[at].message)]
    role = min(asked, 2), min(told, 2)

    sequences: list[int] = []
    states: list[int] = []
    pairs: list[Feature] = []
    for number, (state, first_move, last_move, at) in reversed(known.items()):
        last = said[at].message
        if (seconds := message.time - last.time) > horizon or len(sequences) == MAX_OPEN:
            break
        own = last.sender == speaker
        back = min(len(said) - at, 4)
        since = own_at > at, not own and spoke_at[last.sender] > at
        addressed = 0 if not named else 1 if last.sender in named else 2
        pairs += (
            ("Rank", len(sequences), own),
            ("State", state, own),
            ("Moves", first_move, last_move, own),
            ("Gap", bisect(_GAPS, seconds), own),
            ("Back", back, own, last_move),
            ("Since", *since, own, last_move),
            ("Addressed", addressed, own, not own and names(last, message)),
            ("Asks", "?" in last.text[-_HEAD:] or "？" in last.text[-_HEAD:], own, last_move),
            "Bias",
        )
        sequences.append(number)
        states.append(state)

    previous = said[-1]
    own, last_move = previous.message.sender == speaker, previous.sentences[-1].move
    opener = said[0]
    features: list[Feature] = [
        "Bias",
        ("Previous", own, last_move),
        ("Gap", bisect(_GAPS, message.time - previous.message.time), own),
        ("Role", *role),
        ("Opener", opener.message.sender == speaker, opener.sentences[-1].move, min(len(spoke_at), 2)),
        ("Own", said[own_at].sentences[-1].move if own_at >= 0 else "", own),
        ("Named", bool(named), own),
        ("Latest", states[0] if states else -1, own),
        ("Asked", "?" in previous.message.text or "？" in previous.message.text, own),
        ("Before", states[1] if len(states) > 1 else -1),
    ]
    return Context(features, sequences, tuple(states), pairs)
