"""The values that every layer shares: a message, and where it was placed."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple


class MessageKind(StrEnum):
    """What a message is. Every kind can belong to a thread."""

    TEXT = "text"
    """A person's own words, which includes polls and the captions of files."""
    NOTICE = "notice"
    """Something that a bot wrote."""
    ATTACHMENT = "attachment"
    """A sticker, or a file without a caption. The text is its description or its file name."""
    COMMAND = "command"
    """A command to another bot."""


class Speaker(NamedTuple):
    """The parts of a sender's id. Only this class knows how the id of a relayed speaker is spelled."""

    name: str
    relay: str = ""
    """The account or nick of the bot that passes their words on, if any."""

    @classmethod
    def of(cls, sender: str) -> "Speaker":
        # A name may hold the word too, but a relay's account or nick has no spaces.
        name, via, relay = sender.rpartition(" via ")
        return cls(name, relay) if via else cls(sender)

    @property
    def sender(self) -> str:
        return f"{self.name} via {self.relay}" if self.relay else self.name

    @property
    def account(self) -> str:
        """Who sent the event, as far as Matrix knows."""
        return self.relay if self.relay.startswith("@") else self.sender


@dataclass(frozen=True, slots=True)
class Message:
    """One chat message, from a live room or a log."""

    id: str
    time: float
    """Seconds since the epoch, as the source gives them. They may run backwards."""
    sender: str
    """Who speaks, for threading: a user id, a nick, or the person behind a relay bot."""
    text: str
    name: str = ""
    """The sender's display name, where it differs from `sender`."""
    mentions: tuple[str, ...] = ()
    """Senders that the platform says are mentioned. Typed names are found in the text."""
    reply_to: str | None = None
    """The id of the message that this one explicitly replies to."""
    root: str | None = None
    """The id of the message on which this one's native thread started."""
    thread: str | None = None
    """A log's own label: messages with the same label are one thread."""
    kind: MessageKind = MessageKind.TEXT
    audience: tuple[object, ...] = field(default=(), compare=False)
    """Equal for messages that the same people may read. No message regroups those of another audience."""

    @property
    def quotable(self) -> bool:
        """Whether the message can be a thread's question or answer, or give it its title."""
        return self.kind is MessageKind.TEXT

    @property
    def speaker(self) -> str:
        """What people call the sender."""
        return self.name or self.sender

    @property
    def relay(self) -> str:
        return Speaker.of(self.sender).relay

    @property
    def native_thread(self) -> str | None:
        """The key shared by messages that people themselves put in one thread."""
        return self.root or self.thread


class Move(StrEnum):
    """Negotiation moves (Mayfield et al. 2012, §3.1), in the order of the classifier's columns."""

    K1 = "K1"
    """Gives information."""
    K2 = "K2"
    """Asks for information."""
    FEEDBACK = "f"
    OTHER = "o"


class Sentence(NamedTuple):
    """A span of a message's text, with its move and its sequence."""

    start: int
    end: int
    move: Move
    sequence: int
    """Counts up in each room."""
    opens: bool
    """Whether this is the first sentence of its sequence."""


class Addressee(NamedTuple):
    """Someone whom a message names. The span is empty where the name is not in the text."""

    sender: str
    start: int = 0
    end: int = 0


class Origin(StrEnum):
    """What decided a link."""

    MODEL = "model"
    REPLY = "reply"
    NATIVE = "native"


Chances = tuple[tuple[int, int], ...]
"""The link network's likeliest candidates: how many messages back each lies, and its chance in 1,000.

The distance 0 stands for a new thread.
"""


@dataclass(frozen=True, slots=True)
class ThreadedMessage:
    """A message with all that was decided about it. A room's window is rebuilt from these alone."""

    message: Message
    thread: int
    parent: str | None
    """The id of the message that it answers; None where it starts a thread."""
    confidence: float
    origin: Origin
    addressees: tuple[Addressee, ...]
    sentences: tuple[Sentence, ...]
    chances: Chances = field(default=(), compare=False)
    """What the second pass reads. A message without them is never reconsidered."""

    def with_text(self, text: str) -> "ThreadedMessage":
        """The same placement after an edit or an erasure. Its sentences must be decided again."""
        old = self.message.text
        addressees = tuple(
            named
            if old[named.start : named.end] == text[named.start : named.end]
            else Addressee(named.sender)
            for named in self.addressees
        )
        return replace(self, message=replace(self.message, text=text), addressees=addressees, sentences=())
