"""Threads with labels for their summaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from models.message import Message, ThreadedMessage
from models.model import Model
from models.summary.values import State
from models.threader import thread_log


@dataclass(frozen=True)
class LabelledThread:
    """Each role holds the ids of all the messages that would be right to quote for it."""

    file: str
    messages: Sequence[Message]
    state: State
    question: frozenset[str]
    answer: frozenset[str]
    confirmation: frozenset[str]


@dataclass(frozen=True)
class TitledThread:
    file: str
    messages: Sequence[Message]
    words: frozenset[str]
    """The words of its messages that name its topic, in lower case."""


def as_one_thread(model: Model, messages: Sequence[Message]) -> list[ThreadedMessage]:
    """The messages with their moves and addressees, so that errors of threading do not count."""
    return list(thread_log(model, (replace(message, thread="given", root=None) for message in messages)))
