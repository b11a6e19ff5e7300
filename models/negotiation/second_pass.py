"""Mayfield's two passes as a way to thread a log, in place of the link model.

The second pass judges whole sequences, so this method needs the whole log and is not for live rooms.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from models.message import Message, Origin, ThreadedMessage
from models.model import Model
from models.negotiation.grouper import Grouper, units_of
from models.negotiation.negotiator import Negotiator


def thread_log(model: Model, messages: Iterable[Message]) -> Iterator[ThreadedMessage]:
    """Find the room's sequences, then group them into threads."""
    return second_pass(model.negotiator.grouper, first_pass(model.negotiator, messages))


def first_pass(negotiator: Negotiator, messages: Iterable[Message]) -> list[ThreadedMessage]:
    """Moves and sequences. Threads are left at 0."""
    room, next_sequence = [], 1
    timelines: dict[str | None, list[ThreadedMessage]] = defaultdict(list)
    for message in messages:
        earlier = timelines[message.native_thread]
        sequencer = negotiator.in_room if message.native_thread is None else negotiator.in_thread
        scored = negotiator.read(message.text)
        sentences = sequencer.decide(message, scored, earlier, next_sequence, negotiator.decode)
        next_sequence += sum(sentence.opens for sentence in sentences)
        room.append(ThreadedMessage(message, 0, None, 1.0, Origin.MODEL, (), sentences))
        earlier.append(room[-1])
    return room


def second_pass(grouper: Grouper, room: Sequence[ThreadedMessage]) -> Iterator[ThreadedMessage]:
    """A message's parent is the one it replies to, or else the one before it in its thread."""
    units = units_of(room)
    decided = {
        id(placed): choice
        for unit, choice in zip(units, grouper.group(units), strict=True)
        for placed in unit.placed
    }
    latest: dict[int, str] = {}
    thread_of: dict[str | None, int] = {}
    for placed in room:
        message, (thread, confidence) = placed.message, decided[id(placed)]
        parent, origin = latest.get(thread), Origin.MODEL
        if thread_of.get(message.reply_to) == thread:
            parent, origin, confidence = message.reply_to, Origin.REPLY, 1.0
        if message.native_thread is not None:
            origin, confidence = Origin.NATIVE, 1.0
        latest[thread], thread_of[message.id] = message.id, thread
        yield replace(placed, thread=thread, parent=parent, confidence=confidence, origin=origin)
