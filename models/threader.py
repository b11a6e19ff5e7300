"""The one path of a message: sentences, link, thread, moves and sequences."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from models.link.linker import Linker
from models.link.window import WINDOW
from models.message import Message, Origin, Placed
from models.model import Model

HISTORY = WINDOW
"""A threader that is given this many of a room's latest messages goes on as if it had never stopped."""


class Past(Protocol):
    """What is known of a room's earlier messages, however old."""

    def thread_of(self, message_id: str) -> int | None:
        """The thread that holds a message, or None if the message is unknown."""

    def latest_in(self, native_thread: str) -> str | None:
        """The id of the latest message that has this `Message.native_thread`, if any."""


class Threader:
    """Places the messages of one room, each from what came before it."""

    def __init__(
        self, model: Model, history: Iterable[Placed] = (), next_thread: int = 1, next_sequence: int = 1
    ) -> None:
        self.next_thread = next_thread
        self.next_sequence = next_sequence
        self._negotiator = model.negotiator
        self._linker = Linker(model.encoder, model.network)
        for placed in history:
            self._linker.restore(placed, self._negotiator.read(placed.message.text).probabilities)

    def place(self, message: Message, past: Past) -> Placed:
        """Decide the thread, parent and sentences of the room's next message."""
        reading = self._negotiator.read(message.text)
        arrival = self._linker.receive(message, reading.probabilities)
        if given := _given_link(message, past):
            origin, parent, thread = given
            confidence = 1.0
        else:
            origin = Origin.MODEL
            parent, thread, confidence = self._linker.choose(arrival)
        if thread is None:
            thread = self.next_thread
            self.next_thread += 1
        earlier = self._linker.window.latest_of(thread, self._negotiator.context)
        sentences = self._negotiator.decide(message, reading, earlier, self.next_sequence)
        self.next_sequence += sum(sentence.opens for sentence in sentences)
        placed = Placed(message, thread, parent, confidence, origin, arrival.addressees, sentences)
        self._linker.append(placed)
        return placed

    def replace(self, placed: Placed) -> None:
        """Take in a message's new text, thread or sentences, as a rebuilt threader would see them."""
        self._linker.replace(placed, self._negotiator.read(placed.message.text).probabilities)


def _given_link(message: Message, past: Past) -> tuple[Origin, str | None, int | None] | None:
    """The origin, parent and thread that people gave: a native thread outranks an explicit reply."""
    replied = None if message.reply_to is None else past.thread_of(message.reply_to)
    if message.native_thread is None:
        return None if replied is None else (Origin.REPLY, message.reply_to, replied)
    parent = past.latest_in(message.native_thread) or message.root
    thread = None if parent is None else past.thread_of(parent)
    if thread is None:
        return Origin.NATIVE, None, None
    return Origin.NATIVE, message.reply_to if replied == thread else parent, thread


class LogPast:
    """The past of a room that is read from a log, kept in memory."""

    def __init__(self) -> None:
        self._threads: dict[str, int] = {}
        self._latest: dict[str, str] = {}

    def thread_of(self, message_id: str) -> int | None:
        return self._threads.get(message_id)

    def latest_in(self, native_thread: str) -> str | None:
        return self._latest.get(native_thread)

    def add(self, placed: Placed) -> None:
        self._threads[placed.message.id] = placed.thread
        if placed.message.native_thread is not None:
            self._latest[placed.message.native_thread] = placed.message.id


def thread_log(model: Model, messages: Iterable[Message]) -> Iterator[Placed]:
    """Thread a whole log, one message at a time."""
    threader, past = Threader(model), LogPast()
    for message in messages:
        placed = threader.place(message, past)
        past.add(placed)
        yield placed
