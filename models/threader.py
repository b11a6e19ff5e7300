"""The one path of a message: sentences, link, thread, moves and sequences."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from models.link.linker import Linker
from models.link.window import WINDOW, EncodedMessage
from models.message import Message, Origin, ThreadedMessage
from models.model import Model
from models.negotiation.context import CONTEXT
from models.negotiation.cues import ScoredText

HISTORY = WINDOW
"""A threader that is given this many of a room's latest messages goes on as if it had never stopped."""
_BATCH = 256


class Past(Protocol):
    """What is known of a room's earlier messages, however old."""

    def thread_of(self, message_id: str) -> int | None:
        """The thread that holds a message, or None if the message is unknown."""

    def latest_in(self, native_thread: str) -> str | None:
        """The id of the latest message that has this `Message.native_thread`, if any."""


class _Linked(NamedTuple):
    thread: int
    parent: str | None
    confidence: float
    origin: Origin


class Threader:
    """Places the messages of one room, each from what came before it."""

    def __init__(
        self,
        model: Model,
        history: Iterable[ThreadedMessage] = (),
        next_thread: int = 1,
        next_sequence: int = 1,
    ) -> None:
        self.next_thread = next_thread
        self.next_sequence = next_sequence
        self._negotiator = model.negotiator
        self._linker = Linker(model.encoder, model.network)
        self._recent: deque[ThreadedMessage] = deque(maxlen=HISTORY)
        for placed in deque(history, maxlen=HISTORY):
            self.recall(placed)

    def recall(self, placed: ThreadedMessage) -> None:
        """Take in the room's next message, which was placed before."""
        moves = self._negotiator.read(placed.message.text).probabilities
        incoming = self._linker.receive(placed.message, moves, placed.addressees)
        self._linker.append(incoming, placed.thread, placed.parent)
        self._recent.append(placed)

    def place(self, message: Message, past: Past) -> ThreadedMessage:
        """Decide the thread, parent and sentences of the room's next message."""
        return self.place_all([message], past)[0]

    def place_all(self, messages: Sequence[Message], past: Past) -> list[ThreadedMessage]:
        """The same as placing them one by one, but quicker: each stage's code stays in the CPU's cache."""
        scored_texts = [self._negotiator.read(message.text) for message in messages]
        batch = [
            self._linker.receive(message, scored.probabilities)
            for message, scored in zip(messages, scored_texts, strict=True)
        ]
        so_far = LogPast(past)
        links = [self._link(incoming, so_far) for incoming in batch]
        return list(map(self._negotiate, batch, scored_texts, links))

    def replace(self, placed: ThreadedMessage) -> None:
        """Take in a message's new text, thread or sentences, as a rebuilt threader would see them."""
        for place, kept in enumerate(self._recent):
            if kept.message.id == placed.message.id:
                self._recent[place] = placed
                self._linker.replace(placed, self._negotiator.read(placed.message.text).probabilities)
                return

    def _link(self, incoming: EncodedMessage, past: "LogPast") -> _Linked:
        if given := _given_link(incoming.message, past):
            origin, parent, thread = given
            confidence = 1.0
        else:
            origin = Origin.MODEL
            linker = self._linker
            parent, thread, confidence = linker.burst(incoming) or linker.choose(linker.features(incoming))
        if thread is None:
            thread = self.next_thread
            self.next_thread += 1
        self._linker.append(incoming, thread, parent)
        past.add(incoming.message, thread)
        return _Linked(thread, parent, confidence, origin)

    def _negotiate(self, incoming: EncodedMessage, scored: ScoredText, link: _Linked) -> ThreadedMessage:
        thread = link.thread
        in_thread = (placed for placed in reversed(self._recent) if placed.thread == thread)
        earlier = list(islice(in_thread, CONTEXT))[::-1]
        sentences = self._negotiator.decide(incoming.message, scored, earlier, self.next_sequence)
        self.next_sequence += sum(sentence.opens for sentence in sentences)
        placed = ThreadedMessage(incoming.message, *link, incoming.addressees, sentences)
        self._recent.append(placed)
        return placed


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
    """A past that is kept in memory, perhaps on top of an older one."""

    def __init__(self, older: Past | None = None) -> None:
        self._older = older
        self._threads: dict[str, int] = {}
        self._latest: dict[str, str] = {}

    def thread_of(self, message_id: str) -> int | None:
        known = self._threads.get(message_id)
        return self._older.thread_of(message_id) if known is None and self._older else known

    def latest_in(self, native_thread: str) -> str | None:
        known = self._latest.get(native_thread)
        return self._older.latest_in(native_thread) if known is None and self._older else known

    def add(self, message: Message, thread: int) -> None:
        self._threads[message.id] = thread
        if native_thread := message.native_thread:
            self._latest[native_thread] = message.id


def thread_log(model: Model, messages: Iterable[Message]) -> Iterator[ThreadedMessage]:
    """Thread a whole log."""
    threader, past, rest = Threader(model), LogPast(), iter(messages)
    while batch := list(islice(rest, _BATCH)):
        for placed in threader.place_all(batch, past):
            past.add(placed.message, placed.thread)
            yield placed
