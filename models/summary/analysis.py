"""What the summary model decided about a thread. It holds no text, so it can be stored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from models.summary.values import State


class Span(NamedTuple):
    """The characters from `start` to `end` of the text of the message with this id."""

    message: str
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Analysis:
    """Messages are given by their ids."""

    state: State = State.DISCUSSION
    announcement: bool = False
    question: str | None = None
    answers: tuple[tuple[str, ...], ...] = ()
    """The best first. Each is one message, or several consecutive messages of one person."""
    answer_confidence: float | None = None
    """The chance that the first answer is right."""
    outcome: str | None = None
    """The asker's report on the advice, or the message that ended a discussion."""
    points: tuple[str, ...] = ()
    """The main points of a thread that is no question, oldest first."""
    title: Span | None = None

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
            title=Span(*data["title"]) if data["title"] else None,
        )
