"""A thread's title, question, answer and state, in people's own words."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from models.message import ThreadedMessage
from models.summary import roles
from models.summary.analysis import Analysis
from models.summary.answers import answer_options
from models.summary.points import main_points
from models.summary.quotes import key_code, key_links, quote, quote_outcome, quote_question
from models.summary.scorers import Scorers, best, scorers_in, shipped
from models.summary.title import title
from models.summary.turn import Turn, read_turns
from models.summary.values import Quote, Standing, State, Summary

__all__ = ["Analysis", "Quote", "Standing", "State", "Summariser", "Summary", "standing", "summarise"]


class _Cast(NamedTuple):
    """A thread's state, and the places of the turns that decide it."""

    state: State
    question: int | None = None
    answer: int | None = None
    confirmation: int | None = None
    outcome: int | None = None


class Summariser:
    """Analyses threads with one set of weights."""

    def __init__(self, scorers: Scorers) -> None:
        self._scorers = scorers
        self.version = hashlib.sha256(repr(scorers).encode()).hexdigest()[:12]

    @classmethod
    def load(cls, folder: Path | None = None) -> "Summariser":
        return cls(scorers_in(folder))

    def analyse(self, thread: Sequence[ThreadedMessage]) -> Analysis:
        return _analyse(read_turns(thread), None, self._scorers)


def _analyse(turns: Sequence[Turn], answer: str | None, scorers: Scorers) -> Analysis:
    if not turns:
        return Analysis()
    cast = _cast(turns, answer, scorers)
    question, found, outcome = (
        None if place is None else turns[place].message.id
        for place in (cast.question, cast.answer, cast.outcome)
    )
    if found is None:
        return Analysis(cast.state, question=question, outcome=outcome)
    # The rules give no probability. A confirmed answer stands for a confident one.
    confidence = 0.8 if cast.state is State.RESOLVED else 0.5
    return Analysis(cast.state, False, question, ((found,),), confidence, outcome)


def summarise(
    thread: Sequence[ThreadedMessage],
    analysis: Analysis | None = None,
    *,
    answer: str | None = None,
    scorers: Scorers | None = None,
) -> Summary:
    """Summarise a thread, oldest message first.

    `answer` is the id of a message that a person chose as the answer, which resolves the thread.
    """
    turns = read_turns(thread)
    if not turns:
        return Summary("", State.DISCUSSION)
    scorers = scorers or shipped()
    places: dict[str | None, int] = {turn.message.id: place for place, turn in enumerate(turns)}
    if analysis is None or answer in places:
        analysis = _analyse(turns, answer, scorers)
    people = tuple(dict.fromkeys(turn.sender for turn in turns))
    question, outcome = places.get(analysis.question), places.get(analysis.outcome)
    found = [places[ids[0]] for ids in analysis.answers if ids[0] in places]
    heading = title(turns, question, scorers.title)
    if question is None:
        points = main_points(turns)
        speakers = {point.sender for point in points}
        by_worth = points + [turn for turn in turns if turn.sender in speakers and turn not in points]
        return Summary(
            heading,
            State.DISCUSSION,
            points=tuple(map(quote, points)),
            people=people,
            links=key_links(by_worth),
            code=key_code(by_worth),
            announcement=analysis.announcement,
        )
    confirmation = outcome if analysis.state is State.RESOLVED else None
    by_worth = _by_worth(turns, question, found[0] if found else None, confirmation)
    return Summary(
        heading,
        analysis.state,
        quote_question(turns[question]),
        tuple(quote(turns[place]) for place in found),
        None if outcome is None else quote_outcome(turns[outcome]),
        people=people,
        links=key_links(by_worth),
        code=key_code(by_worth),
        answer_confidence=1.0 if answer in places else analysis.answer_confidence if found else None,
    )


def standing(thread: Sequence[ThreadedMessage]) -> Standing:
    """`summarise(thread).standing`, without the work of wording it."""
    turns = read_turns(thread)
    cast = _cast(turns, None, shipped()) if turns else _Cast(State.DISCUSSION)
    times = (None if place is None else turns[place].message.time for place in (cast.question, cast.answer))
    return Standing(cast.state, *times)


def _cast(turns: Sequence[Turn], answer: str | None, scorers: Scorers) -> _Cast:
    chosen = next((place for place, turn in enumerate(turns) if turn.message.id == answer), None)
    question = _question(turns, chosen, scorers)
    if question is None:
        return _Cast(State.DISCUSSION)
    confirmation = best(scorers.confirmation, roles.confirmation_options(turns, question))
    found = chosen
    if found is None:
        found = best(scorers.answer, answer_options(turns, question, confirmation))
    if found is None:
        state, outcome = State.UNANSWERED, None
    elif confirmation is None and chosen is None:
        state, outcome = State.ANSWERED, roles.failure_after(turns, question, found)
    elif chosen is None and found == confirmation and roles.only_credits(turns[found]):
        state, outcome, found = State.RESOLVED, confirmation, None
    else:
        state, outcome = State.RESOLVED, confirmation if (confirmation or 0) > found else None
    return _Cast(state, question, found, confirmation, outcome)


def _question(turns: Sequence[Turn], chosen: int | None, scorers: Scorers) -> int | None:
    if chosen is None:
        return best(scorers.question, roles.question_options(turns))
    # A person says that there is an answer, so there is a question before it.
    options = roles.question_options(turns[: max(chosen, 1)])[1:]
    return best(scorers.question, options) if options else 0


def _by_worth(
    turns: Sequence[Turn], question: int, answer: int | None, confirmation: int | None
) -> list[Turn]:
    """The answer, what its author went on to say, the question, then the rest up to the thanks."""
    first = [question]
    if answer is not None:
        more = (place for place in range(answer, len(turns)) if turns[place].sender == turns[answer].sender)
        first = [*more, question]
    return [turns[place] for place in dict.fromkeys([*first, *range(confirmation or len(turns))])]
