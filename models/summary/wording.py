"""Puts an analysis into the thread's own words. It runs no network."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, takewhile

from models.message import ThreadedMessage
from models.summary.markup import has_words
from models.summary.quotes import Quotable, key_code, key_links, least_length, quote, within
from models.summary.title import MAX_LENGTH, as_title
from models.summary.values import CONFIDENT, Analysis, PassageRole, Quote, State, Summary

_ALL, _LABEL = 745, 24
"""Characters for a summary's title, names, labels and quotes. Each quote may use what the others leave."""
_QUESTION, _LONGEST_QUESTION, _OUTCOME, _SECOND_ANSWER = 230, 400, 80, 170
_STATEMENT, _POINT = 400, 190
_SAME_QUESTION = 0.15
"""With a passage of this worth, another message of the asker joins the question."""
_SURE_SECOND = 0.3
"""Beside a confident answer, another person's is shown only with a passage of this worth."""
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

    @cache
    def worth(*roles: PassageRole) -> dict[tuple[str, int], float]:
        found = defaultdict[tuple[str, int], float](float)
        for role, id_, start, chance in analysis.picks:
            if role in roles:
                found[id_, start] += chance
        # The passage that gave the title names the subject.
        if (span := analysis.title) and PassageRole.PROBLEM in roles:
            starts = [key[1] for key in found if key[0] == span.message and key[1] <= span.start]
            for start in sorted(starts)[-1:]:
                found[span.message, start] += _SAME_QUESTION
        return found

    def quoted(ids: Iterable[str], length: int, *roles: PassageRole) -> Quote:
        return quote([source(id_) for id_ in ids], length, worth(*roles))

    def holding(role: PassageRole, least: float) -> list[str]:
        return [id_ for (id_, _), chance in worth(role).items() if chance >= least and id_ in quotable]

    span, opening = analysis.title, [analysis.question or analysis.points[0]]
    phrase = source(span.message).parsed.plain(span.start, span.end).strip() if span else ""
    title = as_title(phrase or quoted(opening, MAX_LENGTH, PassageRole.PROBLEM).text)

    def brief(ids: Sequence[str], length: int, *roles: PassageRole) -> Quote:
        """It may be up to twice as long, so that its best passage stays whole."""
        said = quoted(ids, 2 * length, *roles)
        return within(said, max(length, least_length(said)))

    # The thanks often say what it was that helped.
    roles = (PassageRole.OUTCOME, PassageRole.FIX) if analysis.question else (PassageRole.POINT,)
    length = 2 * _OUTCOME if analysis.outcome in holding(roles[-1], _SURE_SECOND) else _OUTCOME
    outcome = brief([analysis.outcome], length, *roles) if analysis.outcome else None
    if analysis.question is None:
        first, *further = analysis.points
        length = _POINT if len(further) > 1 else _STATEMENT - _POINT // 2 * len(further)
        sources = [source(id_) for id_ in analysis.points]
        return Summary(
            title,
            State.DISCUSSION,
            outcome=outcome,
            points=(
                quoted([first], length, PassageRole.POINT),
                *(quoted([id_], _POINT, PassageRole.POINT) for id_ in further),
            ),
            people=people,
            links=key_links(sources),
            code=key_code(sources),
            announcement=analysis.announcement,
        )
    shown = list(analysis.answers)
    if (analysis.answer_confidence or 0) >= CONFIDENT:
        shown[1:] = [ids for ids in shown[1:] if ids[0] in holding(PassageRole.FIX, _SURE_SECOND)]
    asker, taken = quotable[analysis.question].message.sender, {analysis.outcome, *chain(*shown)}
    opening += [
        id_
        for id_ in dict.fromkeys(holding(PassageRole.PROBLEM, _SAME_QUESTION))
        if quotable[id_].message.sender == asker and id_ not in (*taken, analysis.question)
    ]
    shown = shown or [(id_,) for id_ in [analysis.reply] if id_]
    asked = quoted(opening, _LONGEST_QUESTION, PassageRole.PROBLEM)
    question = within(asked, max(_QUESTION, least_length(asked)))
    room = _ALL - len(title) - sum(map(_cost, filter(None, (question, outcome))))
    seconds = [brief(ids, _SECOND_ANSWER // 2, PassageRole.FIX) for ids in shown[1:]]
    replies = [quoted(ids, _ALL, PassageRole.FIX) for ids in shown]
    # The second answer is left out if it would cut into the best passage of the first.
    if seconds and _cost(seconds[0]) + _cost(replies[0], least_length(replies[0])) > room:
        seconds, replies = [], replies[:1]
    for place, said in enumerate(replies):
        left = room - _cost(said, 0) - sum(map(_cost, seconds[place:]))
        replies[place] = within(said, max(left, _OUTCOME))
        room -= _cost(replies[place])
    by_worth = [id_ for ids in shown for id_ in ids]
    if shown:
        helper = quotable[shown[0][0]].message.sender
        later = order[order.index(shown[0][-1]) + 1 :][:_FOLLOW_UPS]
        by_worth += [id_ for id_ in later if quotable[id_].message.sender == helper]
    sources = [source(id_) for id_ in dict.fromkeys([*by_worth, analysis.question])]
    tracked = None
    if span := analysis.tracked:
        tracked = Quote(message := quotable[span.message].message, message.text[span.start : span.end])
    return Summary(
        title,
        analysis.state,
        within(asked, len(question.text) + room) if room > 0 else question,
        tuple(replies if analysis.answers else ()),
        outcome,
        people=people,
        links=key_links(sources),
        code=key_code(sources),
        answer_confidence=analysis.answer_confidence,
        tracked=tracked,
        doubtful=analysis.doubtful,
        reply=replies[0] if replies and not analysis.answers else None,
    )


def _cost(said: Quote, length: int | None = None) -> int:
    """The characters that a quote of this length takes, with its label and name."""
    return _LABEL + min(len(said.message.speaker), 32) + (len(said.text) if length is None else length)


def _with_answer(analysis: Analysis, answer: str, order: Sequence[str]) -> Analysis:
    """A person says that this message is the answer, so a message before it is the question."""
    position = order.index(answer)
    earlier = order[: max(position, 1)]
    guesses = (analysis.question, *analysis.points, order[0])
    # Their choice takes along only the messages that directly continue it.
    joined = next((ids for ids in analysis.answers if answer in ids), ())
    confirmed = (
        analysis.state is State.RESOLVED
        and not analysis.doubtful
        and analysis.outcome in order[position + 1 :]
    )
    return replace(
        analysis,
        state=State.RESOLVED,
        question=next(guess for guess in guesses if guess in earlier),
        answers=((answer, *takewhile(joined.__contains__, order[position + 1 :])),),
        answer_confidence=1.0,
        outcome=analysis.outcome if confirmed else None,
        tracked=None,
        doubtful=False,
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
        analysis.tracked
        if state is State.ANSWERED and analysis.tracked and analysis.tracked.message in present
        else None,
        analysis.picks,
        analysis.reply if state is State.UNANSWERED and analysis.reply in present else None,
        analysis.doubtful and state is State.RESOLVED,
    )
