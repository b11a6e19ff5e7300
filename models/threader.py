"""The one path of a message: sentences, link, thread, moves and sequences, and then the second pass."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from models.hindsight.revising import LATER, due, reconsider
from models.link.linker import Link, Linker
from models.link.window import WINDOW, EncodedMessage
from models.message import Message, Origin, ThreadedMessage
from models.model import Model
from models.negotiation.context import CONTEXT
from models.negotiation.cues import ScoredText
from models.past import LONGEST_TAIL, LogPast, Past

HISTORY = WINDOW
"""A threader that is given this many of a room's latest messages goes on as if it had never stopped."""
_BATCH = 256


class Threader:
    """Places each message of one room from what came before it. A little later, it may move it."""

    def __init__(
        self,
        model: Model,
        history: Iterable[ThreadedMessage] = (),
        next_thread: int = 1,
        next_sequence: int = 1,
        *,
        first_pass: bool = False,
    ) -> None:
        """With `first_pass`, no message is ever moved."""
        self.next_thread = next_thread
        self.next_sequence = next_sequence
        self._first_pass = first_pass
        self._hindsight = None if first_pass else model.hindsight
        self._negotiator = model.negotiator
        self._linker = Linker(model.encoder, model.network)
        self._recent: deque[ThreadedMessage] = deque(maxlen=HISTORY)
        for placed in deque(history, maxlen=HISTORY):
            self.recall(placed)

    def recall(self, placed: ThreadedMessage) -> None:
        """Take in the room's next message, which was placed before."""
        moves = self._negotiator.read(placed.message.text).probabilities
        incoming = self._linker.receive(placed.message, moves, placed.addressees)
        self._linker.append(incoming, placed.thread, placed.parent, placed.chances)
        self._recent.append(placed)

    def place(self, messages: Sequence[Message], past: Past) -> None:
        """Add the room's next messages to its past. Many at once get the same places, but more quickly."""
        scored_texts = [self._negotiator.read(message.text) for message in messages]
        batch = [
            self._linker.receive(message, scored.probabilities)
            for message, scored in zip(messages, scored_texts, strict=True)
        ]
        for incoming, scored in zip(batch, scored_texts, strict=True):
            past.add(self._placed(incoming, scored, past))
            for back in due(self._recent) if self._hindsight else ():
                if self._hindsight and (link := reconsider(self._hindsight, self._linker.window, back)):
                    self._move(list(islice(reversed(self._recent), back + 1))[::-1], link, past)

    def replace(self, placed: ThreadedMessage) -> None:
        """Take in a message's new text, thread or sentences, as a rebuilt threader would see them."""
        for place, kept in enumerate(self._recent):
            if kept.message.id == placed.message.id:
                self._recent[place] = replace(placed, chances=kept.chances)
                self._linker.replace(placed, self._negotiator.read(placed.message.text).probabilities)
                return

    def _placed(self, incoming: EncodedMessage, scored: ScoredText, past: Past) -> ThreadedMessage:
        message, linker = incoming.message, self._linker
        latest = None if message.native_thread is None else past.latest_in(message.native_thread)
        if message.root and not latest and not self._first_pass:
            self._part_native_threads(message, message.root, past)
        origin, link = _given_link(message, latest, past) or (
            Origin.MODEL,
            linker.burst(incoming) or linker.choose(linker.features(incoming)),
        )
        thread = self._number(link)
        linker.append(incoming, thread, link.parent, link.chances)
        in_thread = (placed for placed in reversed(self._recent) if placed.thread == thread)
        earlier = list(islice(in_thread, CONTEXT))[::-1]
        sentences = self._negotiator.decide(message, scored, earlier, self.next_sequence)
        self.next_sequence += sum(sentence.opens for sentence in sentences)
        placed = ThreadedMessage(
            message,
            thread,
            link.parent,
            link.confidence,
            origin,
            incoming.addressees,
            sentences,
            link.chances,
        )
        self._recent.append(placed)
        return placed

    def _number(self, link: Link) -> int:
        if link.thread is not None:
            return link.thread
        self.next_thread += 1
        return self.next_thread - 1

    def _part_native_threads(self, reply: Message, root: str, past: Past) -> None:
        """If the model had joined a new native thread's root with another one, the later of them leaves."""
        thread = past.thread_of(root)
        if thread is None or not (others := set(past.roots_in(thread)) - {root}):
            return
        tail = past.tail(root)
        if len(tail) <= LONGEST_TAIL and all(each.message.audience == reply.audience for each in tail):
            tail = tail[next((at for at, each in enumerate(tail) if each.message.id in others), 0) :]
            if tail and tail[0].origin is Origin.MODEL and tail[0].parent:
                self._move(tail, Link(None, None, 1.0), past)

    def _move(self, later: Sequence[ThreadedMessage], link: Link, past: Past) -> None:
        """Give the first of these messages another link, unless people have decided otherwise."""
        first = later[0]
        branch = {first.message.id: first}
        for each in later[1:]:
            if each.parent in branch and each.thread == first.thread:
                branch[each.message.id] = each
        # A native thread stays with its root, and joins no other thread.
        natives = [each.message for each in branch.values() if each.message.native_thread]
        if any(link.parent or each.root not in branch for each in natives):
            return
        if not past.may_move(list(branch.values()), link.thread):
            return
        target = self._number(link)
        moved = {id_: replace(each, thread=target) for id_, each in branch.items()}
        moved[first.message.id] = replace(
            first, thread=target, parent=link.parent, confidence=link.confidence
        )
        changed = self._resequenced(
            [moved.get(each.message.id, each) for each in later], first.thread, target
        )
        for place, kept in enumerate(list(self._recent)):
            if new := changed.get(kept.message.id):
                self._recent[place] = replace(new, chances=kept.chances)
        self._linker.relink(moved.values())
        past.revise(list(changed.values()))

    def _resequenced(self, later: Sequence[ThreadedMessage], *threads: int) -> dict[str, ThreadedMessage]:
        """Those of these messages that lie in these threads, with their moves and sequences decided again."""
        ids, decided = {each.message.id for each in later}, {}
        is_recent = any(each.message.id == later[0].message.id for each in self._recent)
        before = list(takewhile(lambda each: is_recent and each.message.id not in ids, self._recent))
        for thread in threads:
            earlier = [each for each in before if each.thread == thread][-CONTEXT:]
            own = earlier + [each for each in later if each.thread == thread]
            for each in self._negotiator.resequence(own, len(earlier), self.next_sequence):
                self.next_sequence += sum(sentence.opens for sentence in each.sentences)
                decided[each.message.id] = each
        return decided


def _given_link(message: Message, latest: str | None, past: Past) -> tuple[Origin, Link] | None:
    """The link that people gave: a native thread, whose latest message is given, outranks a reply."""
    replied = None if message.reply_to is None else past.thread_of(message.reply_to)
    if message.native_thread is None:
        return None if replied is None else (Origin.REPLY, Link(message.reply_to, replied, 1.0))
    parent = latest or message.root
    thread = None if parent is None else past.thread_of(parent)
    if thread is None:
        return Origin.NATIVE, Link(None, None, 1.0)
    return Origin.NATIVE, Link(message.reply_to if replied == thread else parent, thread, 1.0)


def thread_log(
    model: Model, messages: Collection[Message], *, first_pass: bool = False
) -> Iterator[ThreadedMessage]:
    """Thread a whole log. Each message is given out once nothing in the log can move it any more."""
    threader, past, rest = Threader(model, first_pass=first_pass), LogPast(), iter(messages)
    awaited = set() if first_pass else {message.root for message in messages if message.root}
    while batch := list(islice(rest, _BATCH)):
        threader.place(batch, past)
        awaited.difference_update(message.root for message in batch)
        yield from past.release(LATER, awaited)
    yield from past.release(0)
