"""What a threader knows of a room's earlier messages, however old, and where its decisions go."""

from collections import OrderedDict, defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Protocol

from models.message import ThreadedMessage

LONGEST_TAIL = 200
"""A message stays where it is if its thread has gone on for more messages than this."""


class Past(Protocol):
    def thread_of(self, message_id: str) -> int | None:
        """The thread that holds a message, or None if the message is unknown."""

    def latest_in(self, native_thread: str) -> str | None:
        """The id of the latest message with this `Message.native_thread` that nobody has split off."""

    def roots_in(self, thread: int) -> Collection[str]:
        """The roots of the native threads that a thread holds."""

    def tail(self, message_id: str) -> list[ThreadedMessage]:
        """A message and the later ones of its thread. It may stop once it is longer than `LONGEST_TAIL`."""

    def may_move(self, branch: Sequence[ThreadedMessage], target: int | None) -> bool:
        """Whether people's decisions let these messages go to another thread, or with None to a new one."""

    def add(self, placed: ThreadedMessage) -> None:
        """Take the room's next message."""

    def revise(self, changed: Sequence[ThreadedMessage]) -> None:
        """Take new threads, links and sentences for messages that were added before."""


class LogPast:
    """A past that is kept in memory. Of a message that was released, it keeps little more than the thread."""

    def __init__(self) -> None:
        self.held: OrderedDict[str, ThreadedMessage] = OrderedDict()
        self.threads: dict[str, int] = {}
        self.latest: dict[str, str | None] = {}
        self.roots: defaultdict[int, dict[str, str]] = defaultdict(dict)
        """By thread, each root that it ever held with one of that root's replies."""
        self.settled: set[int | None] = set()
        """The threads that no message may leave or join by a revision."""

    def thread_of(self, message_id: str) -> int | None:
        return self.threads.get(message_id)

    def latest_in(self, native_thread: str) -> str | None:
        return self.latest.get(native_thread)

    def roots_in(self, thread: int) -> Collection[str]:
        ever = self.roots.get(thread, {})
        return [root for root, reply in ever.items() if self.threads.get(reply, thread) == thread]

    def tail(self, message_id: str) -> list[ThreadedMessage]:
        found: list[ThreadedMessage] = []
        for placed in reversed(self.held.values()) if message_id in self.held else ():
            found += [placed] * (placed.thread == self.threads[message_id])
            if placed.message.id == message_id:
                break
        return found[::-1]

    def may_move(self, branch: Sequence[ThreadedMessage], target: int | None) -> bool:
        return self.settled.isdisjoint((branch[0].thread, target))

    def add(self, placed: ThreadedMessage) -> None:
        self.revise([placed])
        if native_thread := placed.message.native_thread:
            self.latest[native_thread] = placed.message.id

    def revise(self, changed: Sequence[ThreadedMessage]) -> None:
        for placed in changed:
            message = placed.message
            self.held[message.id], self.threads[message.id] = placed, placed.thread
            if message.root:
                self.roots[placed.thread][message.root] = message.id

    def release(self, keep: int, awaited: Container[str] = ()) -> Iterator[ThreadedMessage]:
        """Give up the oldest messages, but neither the last `keep` nor any from an awaited one on."""
        while len(self.held) > keep and next(iter(self.held)) not in awaited:
            yield self.held.popitem(last=False)[1]
