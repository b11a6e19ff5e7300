"""Puts an analysis into the thread's own words. It runs no network."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from models.message import ThreadedMessage
from models.summary.markup import has_words
from models.summary.quotes import Quotable, key_code, key_links, quote
from models.summary.title import MAX_LENGTH, as_title
from models.summary.values import CONFIDENT, Analysis, Quote, State, Summary

# The longest quotes, in characters. With the title, no summary's quotes add up to more than 700.
_QUESTION, _ONLY_ANSWER, _POSSIBLE_ANSWER, _OUTCOME = 180, 300, 170, 100
_STATEMENT, _POINT = 280, 160
_FOLLOW_UPS = 3
"""Further messages by the answer's author whose links and code are shown."""


def summarise(thread: Sequence[ThreadedMessage], analysis: Analysis, *, answer: str | None = None) -> Summary:
    """Summarise a thread, oldest message first. Ids that the thread lacks are passed over.

    `answer` is the id of a message that a person chose as the answer, which resolves the thread.
    """
    people = tuple(dict.fromkeys(each.message.sender for each in thread if each.message.text.strip()))
    quotable = {each.message.id: each for each in thread if has_words(each.message)}
    if not quotable:
        return Summary("", State.DISCUSSION, people=people)
    order = list(quotable)
    analysis = _within(_with_answer(analysis, answer, order) if answer in quotable else analysis, order)

    @cache
    def source(id_: str) -> Quotable:
        return Quotable.of(quotable[id_])

    def quoted(id_: str, length: int, *, asking: bool = False) -> Quote:
        subject = analysis.title.start if analysis.title and analysis.title.message == id_ else None
        return quote([source(id_)], length, subject, asking=asking)

    span = analysis.title
    phrase = source(span.message).parsed.plain(span.start, span.end).strip() if span else ""
    title = as_title(phrase or quoted(analysis.question or analysis.points[0], MAX_LENGTH).text)
    outcome = quote([source(analysis.outcome)], _OUTCOME) if analysis.outcome else None
    if analysis.question is None:
        first, *further = analysis.points
        length = _STATEMENT if analysis.announcement or not further else _POINT
        sources = [source(id_) for id_ in analysis.points]
        return Summary(
            title,
            State.DISCUSSION,
            outcome=outcome,
            points=(quoted(first, length), *(quoted(id_, _POINT) for id_ in further)),
            people=people,
            links=key_links(sources),
            code=key_code(sources),
            announcement=analysis.announcement,
        )
    shown = analysis.answers[: 1 if (analysis.answer_confidence or 0) >= CONFIDENT else 2]
    by_worth = [id_ for ids in shown for id_ in ids]
    if shown:
        helper = quotable[shown[0][0]].message.sender
        later = order[order.index(shown[0][-1]) + 1 :][:_FOLLOW_UPS]
        by_worth += [id_ for id_ in later if quotable[id_].message.sender == helper]
    sources = [source(id_) for id_ in dict.fromkeys([*by_worth, analysis.question])]
    length = _ONLY_ANSWER if len(shown) == 1 else _POSSIBLE_ANSWER
    return Summary(
        title,
        analysis.state,
        quoted(analysis.question, _QUESTION, asking=True),
        tuple(quote([source(id_) for id_ in ids], length) for ids in shown),
        outcome,
        people=people,
        links=key_links(sources),
        code=key_code(sources),
        answer_confidence=analysis.answer_confidence,
    )


def _with_answer(analysis: Analysis, answer: str, order: Sequence[str]) -> Analysis:
    """A person says that this message is the answer, so a message before it is the question."""
    position = order.index(answer)
    earlier = order[: max(position, 1)]
    guesses = (analysis.question, *analysis.points, order[0])
    confirmed = analysis.state is State.RESOLVED and analysis.outcome in order[position + 1 :]
    return replace(
        analysis,
        state=State.RESOLVED,
        question=next(guess for guess in guesses if guess in earlier),
        answers=(next((ids for ids in analysis.answers if ids[:1] == (answer,)), (answer,)),),
        answer_confidence=1.0,
        outcome=analysis.outcome if confirmed else None,
    )


def _within(analysis: Analysis, order: Sequence[str]) -> Analysis:
    """The analysis with only these messages, and with only the parts that its state allows."""
    present = set(order)

    def kept(ids: Iterable[str]) -> tuple[str, ...]:
        return tuple(id_ for id_ in ids if id_ in present)

    asked = analysis.state is not State.DISCUSSION and analysis.question in present
    answered = asked and analysis.state is not State.UNANSWERED
    answers = tuple(filter(None, map(kept, analysis.answers))) if answered else ()
    state = analysis.state if asked else State.DISCUSSION
    if state is State.ANSWERED and not answers:
        state = State.UNANSWERED
    # The confidence is that of the best answer, and says nothing of the next one.
    best_remains = bool(answers and kept(analysis.answers[0]))
    return Analysis(
        state,
        analysis.announcement and not asked,
        analysis.question if asked else None,
        answers,
        analysis.answer_confidence if best_remains else None,
        analysis.outcome if analysis.outcome in present and state is analysis.state else None,
        kept(analysis.points) or (order[0],),
        analysis.title if analysis.title and analysis.title.message in present else None,
    )
