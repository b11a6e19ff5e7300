"""What a summary is made of, and the model's analysis that it is made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple

from models.message import Message

CONFIDENT = 0.8
"""From this confidence on, a summary shows one answer and calls it the answer."""


class State(StrEnum):
    UNANSWERED = "unanswered"
    ANSWERED = "answered"
    RESOLVED = "resolved"
    DISCUSSION = "discussion"
    """Nobody asked anything."""


class Standing(NamedTuple):
    """What lists and statistics need of a summary."""

    state: State
    asked_at: float | None
    answered_at: float | None


class Passage(NamedTuple):
    """A sentence, a clause or a line of code, as a quote shows it."""

    text: str
    worth: float
    """The chance that a reader needs it."""
    space: str = " "
    """What stands between it and the next passage."""
    is_code: bool = False


@dataclass(frozen=True, slots=True)
class Quote:
    """People's own words, and the message that holds them. An ellipsis marks where words are left out."""

    message: Message
    text: str
    continued_in: tuple[Message, ...] = ()
    """The same person's other messages that this quote may draw on."""
    passages: tuple[Passage, ...] = field(default=(), compare=False, repr=False)
    """All that it was chosen from, so that a list can show the best of them in less room."""


@dataclass(frozen=True, slots=True)
class Summary:
    title: str
    """Words of the thread's own messages. Empty only where no message has any text."""
    state: State
    question: Quote | None = None
    answers: tuple[Quote, ...] = ()
    """Up to two, the best first."""
    outcome: Quote | None = None
    """What the asker said of the answer: a confirmation if the state is resolved, else that it failed."""
    points: tuple[Quote, ...] = ()
    """A discussion's main points, in the order in which they were made."""
    people: tuple[str, ...] = ()
    """Senders, in the order in which they first spoke."""
    links: tuple[Quote, ...] = ()
    code: tuple[Quote, ...] = ()
    announcement: bool = False
    """Whether the thread is news. Its state is then `DISCUSSION`, and its first point is the news."""
    answer_confidence: float | None = None
    """The chance that the best answer is right. None where no answer is shown."""
    tracked: Quote | None = None
    """The address of the issue or pull request that the problem went into."""
    reply: Quote | None = None
    """For an unanswered question, the reply that comes closest to an answer."""
    doubtful: bool = False
    """Whether the model is unsure that the asker confirmed an answer. The state is then worded as a guess."""
    is_state_given: bool = False
    """Whether a person decided the state."""
    checked: bool = False
    """Whether a person chose or wrote the answer."""
    disputed: bool = False
    """Whether people have since said that the answer is wrong."""
    outside: Quote | None = None
    """An answer that is no message of the thread. It lies in `outside_thread`, or else someone wrote it."""
    outside_thread: int | None = None

    @property
    def answer(self) -> Quote | None:
        return self.answers[0] if self.answers else None

    @property
    def confident(self) -> bool:
        return not self.disputed and (self.checked or (self.answer_confidence or 0.0) >= CONFIDENT)

    @property
    def standing(self) -> Standing:
        times = (said.message.time if said else None for said in (self.question, self.answer))
        return Standing(self.state, *times)


class Category(StrEnum):
    """What the network takes a thread for, in the order of its outputs."""

    UNANSWERED = "unanswered"
    ANSWERED = "answered"
    RESOLVED = "resolved"
    ANNOUNCEMENT = "announcement"
    DISCUSSION = "discussion"
    SMALL_TALK = "small talk"
    TRACKED = "tracked"
    """The problem went into an issue or a pull request."""

    @property
    def state(self) -> State:
        if self is Category.TRACKED:
            return State.ANSWERED
        return State.DISCUSSION if self in (Category.ANNOUNCEMENT, Category.SMALL_TALK) else State(self)


class Excerpt(NamedTuple):
    """The characters from `start` to `end` of the text of the message with this id."""

    message: str
    start: int
    end: int


class PassageRole(IntEnum):
    """The tagger's outputs for each passage: the log odds that a reader needs it in this role."""

    PROBLEM = 0
    FIX = 1
    OUTCOME = 2
    POINT = 3


class Pick(NamedTuple):
    """The chance that a reader needs, in this role, the passage that starts here in this message."""

    role: int
    message: str
    start: int
    chance: float


@dataclass(frozen=True, slots=True)
class Analysis:
    """What the summary model decided. It holds message ids and no text, so it can be stored."""

    state: State = State.DISCUSSION
    announcement: bool = False
    question: str | None = None
    answers: tuple[tuple[str, ...], ...] = ()
    """The best first. Each is the messages of one person, again the best first."""
    answer_confidence: float | None = None
    """The chance that the first answer is right."""
    outcome: str | None = None
    """The asker's report on the advice, or the message that ended a discussion."""
    points: tuple[str, ...] = ()
    """The main points of a thread that is no question, oldest first."""
    title: Excerpt | None = None
    tracked: Excerpt | None = None
    picks: tuple[Pick, ...] = ()
    reply: str | None = None
    doubtful: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            "state": self.state.value,
            "announcement": self.announcement,
            "question": self.question,
            "answers": [list(answer) for answer in self.answers],
            "answer_confidence": self.answer_confidence,
            "outcome": self.outcome,
            "points": list(self.points),
            "title": list(self.title) if self.title else None,
            "tracked": list(self.tracked) if self.tracked else None,
            "picks": [list(each) for each in self.picks],
            "reply": self.reply,
            "doubtful": self.doubtful,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Analysis":
        return cls(
            state=State(data["state"]),
            announcement=data["announcement"],
            question=data["question"],
            answers=tuple(map(tuple, data["answers"])),
            answer_confidence=data["answer_confidence"],
            outcome=data["outcome"],
            points=tuple(data["points"]),
            title=Excerpt(*data["title"]) if data["title"] else None,
            tracked=Excerpt(*data["tracked"]) if data.get("tracked") else None,
            picks=tuple(Pick(*each) for each in data.get("picks", ())),
            reply=data.get("reply"),
            doubtful=data.get("doubtful", False),
        )
