"""The parts of a summary and their labels, for chat, the console, Markdown and the one-file page alike."""

from enum import StrEnum
from typing import NamedTuple

from models.summary import Quote, State, Summary


class Role(StrEnum):
    QUESTION = "question"
    ANSWER = "answer"
    POINT = "point"
    OUTCOME = "outcome"


class SummaryPart(NamedTuple):
    role: Role
    label: str
    """The speaker's name follows it, as in "Asked by Maya"."""
    quote: Quote


def parts_of(summary: Summary) -> list[SummaryPart]:
    """The quotes of a summary, in the order in which they are shown."""
    parts = [SummaryPart(Role.QUESTION, "Asked by", summary.question)] if summary.question else []
    answered = "Answered by" if summary.confident else "Possible answer from"
    parts += [SummaryPart(Role.ANSWER, answered, answer) for answer in summary.answers]
    for place, point in enumerate(summary.points):
        opening = "Announced by" if summary.announcement else "Started by"
        parts.append(SummaryPart(Role.POINT, "From" if place else opening, point))
    if summary.outcome:
        labels = {State.RESOLVED: "Confirmed by", State.DISCUSSION: "In the end, from"}
        parts.append(SummaryPart(Role.OUTCOME, labels.get(summary.state, "Then from"), summary.outcome))
    return parts


def main_part(summary: Summary) -> SummaryPart | None:
    """The one quote that tells most, for a list of threads: the best answer, else the opening."""
    parts = parts_of(summary)
    return next((part for part in parts if part.role is Role.ANSWER), parts[0] if parts else None)


def state_label(summary: Summary) -> str:
    """The state in words. A guess is worded as a guess."""
    if summary.state is State.ANSWERED and not summary.confident:
        return "possibly answered"
    return (
        "announcement" if summary.state is State.DISCUSSION and summary.announcement else summary.state.value
    )
