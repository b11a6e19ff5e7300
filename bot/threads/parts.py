"""The parts of a summary and their labels, for chat, the console, Markdown and the one-file page alike."""

from enum import StrEnum
from typing import NamedTuple

from models.summary import Quote, State, Summary
from models.summary.quotes import within

_IN_A_LIST = 240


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
    labels = _answer_label(summary), "Also from" if summary.confident else "Possible answer from"
    answers = list(summary.answers)
    if summary.tracked and not summary.disputed:
        labels, answers = ("From",) * 2, sorted(answers, key=lambda each: each.message.time)
    parts += [SummaryPart(Role.ANSWER, *pair) for pair in zip(labels, answers, strict=False)]
    parts += [SummaryPart(Role.POINT, "Reply from", summary.reply)] if summary.reply else []
    for place, point in enumerate(summary.points):
        opening = "Announced by" if summary.announcement else "Started by"
        parts.append(SummaryPart(Role.POINT, "From" if place else opening, point))
    parts += [SummaryPart(Role.ANSWER, labels[0], summary.outside)] if summary.outside else []
    if summary.outcome:
        endings = {State.RESOLVED: "Confirmed by", State.DISCUSSION: "In the end, from"}
        parts.append(
            SummaryPart(
                Role.OUTCOME,
                "Then from"
                if summary.doubtful or summary.disputed
                else endings.get(summary.state, "Then from"),
                summary.outcome,
            )
        )
    return parts


def _answer_label(summary: Summary) -> str:
    if summary.disputed:
        return "Disputed answer from"
    if summary.outside_thread:
        return f"✓ Answered in thread {summary.outside_thread} by"
    if summary.checked:
        return "✓ Answer written by" if summary.outside else "✓ Answered by"
    return "Answered by" if summary.confident else "Possible answer from"


def main_part(summary: Summary) -> SummaryPart | None:
    """The one quote that tells most, for a list of threads: the best answer, else the opening."""
    parts = parts_of(summary)
    part = next((part for part in parts if part.role is Role.ANSWER), parts[0] if parts else None)
    return part and part._replace(quote=within(part.quote, _IN_A_LIST))


def state_label(summary: Summary) -> str:
    """The state in words. A guess is worded as a guess, and a person's decision as theirs."""
    if summary.disputed:
        return "answer disputed"
    if summary.checked:
        return "resolved, answer checked"
    if summary.is_state_given:
        return f"marked as {summary.state.value}"
    if summary.state is State.RESOLVED and summary.doubtful:
        return "possibly resolved"
    if summary.state is State.ANSWERED and summary.tracked:
        return "tracked"
    if summary.state is State.ANSWERED and not summary.confident:
        return "possibly answered"
    return (
        "announcement" if summary.state is State.DISCUSSION and summary.announcement else summary.state.value
    )
