"""Threads with labels for their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from models.message import Message, Origin, ThreadedMessage
from models.summary.analysis import Span
from models.summary.values import State


class Category(StrEnum):
    """What the network takes a thread for, in the order of its outputs. The last three are no questions."""

    UNANSWERED = "unanswered"
    ANSWERED = "answered"
    RESOLVED = "resolved"
    ANNOUNCEMENT = "announcement"
    DISCUSSION = "discussion"
    SMALL_TALK = "small talk"

    @property
    def state(self) -> State:
        return State.DISCUSSION if self in (Category.ANNOUNCEMENT, Category.SMALL_TALK) else State(self)


@dataclass(frozen=True)
class Labels:
    """One reading of a thread. Each role lists the ids of all messages that fit it, the best first."""

    state: State
    question: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    category: Category | None = None
    """None for labels that stop at the roles above."""
    continuations: tuple[str, ...] = ()
    """The messages of `answer` that continue the message before them."""
    points: tuple[str, ...] = ()
    title: Span | None = None
    unsure: bool = False
    """Whether careful readers could well disagree about the state."""

    def fits(self, category: Category) -> bool:
        return category is self.category if self.category else category.state is self.state


@dataclass(frozen=True)
class LabelledThread:
    file: str
    messages: Sequence[Message]
    labellings: tuple[Labels, ...] = ()
    """Independent readings. A thread that has none teaches only its poster's title."""
    posted_title: str = ""
    """The title that its first poster gave it, on a platform that has titles."""


def as_one_thread(messages: Sequence[Message]) -> list[ThreadedMessage]:
    """Takes the thread as given, so that errors of threading do not count."""
    parents = [None, *(message.id for message in messages)]
    return [
        ThreadedMessage(message, 1, parent, 1.0, Origin.NATIVE, (), ())
        for message, parent in zip(messages, parents, strict=False)
    ]
