"""A log together with the threads that people, or a model, gave it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from models.message import Message


@dataclass(frozen=True)
class LabelledLog:
    """Messages without a label are context: they are threaded but not scored."""

    name: str
    messages: Sequence[Message]
    threads: Mapping[str, str]
    """Message id to true thread, in the order of the log. IRC joins are labelled but are no messages."""
    links: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Message id to the ids that it answers, its own where it starts a thread. Empty if unknown."""
    samples: Mapping[str, str] = field(default_factory=dict)
    """Message id to sample, for a log that is made of separate samples."""


@dataclass(frozen=True)
class Corpora:
    """What the link model is trained on."""

    linked: Sequence[LabelledLog]
    """One busy channel, with reply links."""
    threaded: Sequence[LabelledLog]
    """Long stretches of several rooms, with threads."""
    sampled: Sequence[LabelledLog]
    """Short samples of further rooms, with threads."""
    topics: Sequence[LabelledLog] = ()
    """Slow modern rooms, whose posters put each message under a topic themselves."""
