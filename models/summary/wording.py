"""Puts an analysis into the thread's own words. It runs no network."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, takewhile

from models.message import ThreadedMessage
from models.summary.markup import has_words
from models.summary.quotes import Quotable, key_code, key_links, least_length, quote, within
from models.summary.title import MAX_LENGTH, as_title
from models.summary.values import CONFIDENT, Analysis, PassageRole, Quote, State, Summary

_ALL, _LABEL = 745, 24
"""Characters for a summary's title, names, labels and quotes. Each quote may use what the others leave."""
_QUESTION, _LONGEST_QUESTION, _OUTCOME, _SECOND_ANSWER = 230, 400, 80, 85
_STATEMENT, _POINT = 400, 190
_SAME_QUESTION = 0.15
"""With a passage of this worth, another message of the asker joins the question."""
_SURE_SECOND = 0.3
"""Beside a confident answer, another person's is shown only with a passage of this worth."""
_FOLLOW_UPS = 3
"""Further messages by the answer's author whose links and code are shown."""


def summarise(thread: Sequence[ThreadedMessage], analysis: Analysis, *, answer: str | None = None) -> Summary:
    """Summarise a thread, oldest message first. Ids that the thread lacks are passed over.

    `answer` is the id of a message that a person chose as the answer, which resolves the thread. It may
    be any kind of message, such as a screenshot.
    """
    people = tuple(dict.fromkeys(each.message.sender for each in thread if each.message.text.strip()))
    quotable = {
        each.message.id: each for each in thread if has_words(each.message) or each.message.id == answer
    }
    if answer is not None and next(iter(quotable), None) == answer:
        # Nothing before it asks, and a question is never its own answer.
        return summarise(thread, analysis)
    if not quotable:
        return Summary("", State.DISCUSSION, people=people)
    order = list(quotable)
    analysis = _within(_with_answer(analysis, answer, order) if answer in quotable else analysis, order)
    quoter = _Quoter(quotable, analysis)
    summary = Summary(
        quoter.title(), analysis.state, outcome=quoter.outcome(), people=people, checked=answer in quotable
    )
    if analysis.question is None:
        return _of_discussion(summary, analysis, quoter)
    return _of_question(summary, analysis, analysis.question, quoter)


class _Quoter:
    """Quotes the messages of one thread by the passages that an analysis picked."""

    def __init__(self, messages: Mapping[str, ThreadedMessage], analysis: Analysis) -> None:
        self.messages, self._analysis = messages, analysis
        self._sources: dict[str, Quotable] = {}

    def source(self, id_: str) -> Quotable:
        if id_ not in self._sources:
            self._sources[id_] = Quotable.of(self.messages[id_])
        return self._sources[id_]

    def quote(self, ids: Iterable[str], length: int, *roles: PassageRole) -> Quote:
        return quote(
            [self.source(id_) for id_ in ids], length, self._worth(*roles), is_fix=PassageRole.FIX in roles
        )

    def brief(self, ids: Iterable[str], length: int, *roles: PassageRole) -> Quote:
        """It may be up to twice as long, so that its best passage stays whole."""
        said = self.quote(ids, 2 * length, *roles)
        return within(said, max(length, least_length(said)))

    def holding(self, role: PassageRole, least: float) -> list[str]:
        """The messages that have a passage of this worth."""
        ids = (id_ for (id_, _), chance in self._worth(role).items() if chance >= least)
        return [id_ for id_ in dict.fromkeys(ids) if id_ in self.messages]

    def title(self) -> str:
        span, opening = self._analysis.title, self._analysis.question or self._analysis.points[0]
        phrase = self.source(span.message).parsed.plain(span.start, span.end).strip() if span else ""
        return as_title(phrase or self.quote([opening], MAX_LENGTH, PassageRole.PROBLEM).text)

    def outcome(self) -> Quote | None:
        if (outcome := self._analysis.outcome) is None:
            return None
        # The thanks often say what it was that helped.
        roles = (PassageRole.OUTCOME, PassageRole.FIX) if self._analysis.question else (PassageRole.POINT,)
        says_more = outcome in self.holding(roles[-1], _SURE_SECOND)
        return self.brief([outcome], 2 * _OUTCOME if says_more else _OUTCOME, *roles)

    def _worth(self, *roles: PassageRole) -> dict[tuple[str, int], float]:
        found = defaultdict[tuple[str, int], float](float)
        for role, id_, start, chance in self._analysis.picks:
            if role in roles:
                found[id_, start] += chance
        # The passage that gave the title names the subject.
        if (span := self._analysis.title) and PassageRole.PROBLEM in roles:
            starts = [start for id_, start in found if id_ == span.message and start <= span.start]
            if starts:
                found[span.message, max(starts)] += _SAME_QUESTION
        return found


def _of_discussion(summary: Summary, analysis: Analysis, quoter: _Quoter) -> Summary:
    first, *further = analysis.points
    length = _POINT if len(further) > 1 else _STATEMENT - _POINT // 2 * len(further)
    points = [
        quoter.quote([id_], length if id_ == first else _POINT, PassageRole.POINT) for id_ in analysis.points
    ]
    sources = [quoter.source(id_) for id_ in analysis.points]
    summary = replace(summary, points=tuple(points), announcement=analysis.announcement)
    return replace(summary, links=key_links(sources), code=key_code(sources))


def _of_question(summary: Summary, analysis: Analysis, opening: str, quoter: _Quoter) -> Summary:
    shown, order = list(analysis.answers), list(quoter.messages)
    senders = {id_: each.message.sender for id_, each in quoter.messages.items()}
    if (analysis.answer_confidence or 0) >= CONFIDENT:
        shown[1:] = [ids for ids in shown[1:] if ids[0] in quoter.holding(PassageRole.FIX, _SURE_SECOND)]
    shown = shown or ([(analysis.reply,)] if analysis.reply else [])
    by_worth = list(chain(*shown))
    details = [
        id_
        for id_ in quoter.holding(PassageRole.PROBLEM, _SAME_QUESTION)
        if senders[id_] == senders[opening] and id_ not in (opening, analysis.outcome, *by_worth)
    ]
    room = _ALL - len(summary.title) - (_cost(summary.outcome) if summary.outcome else 0)
    question, replies = _sharing(room, quoter, [opening, *details], shown)
    if shown:
        later = order[order.index(shown[0][-1]) + 1 :][:_FOLLOW_UPS]
        by_worth += [id_ for id_ in later if senders[id_] == senders[by_worth[0]]]
    sources = [quoter.source(id_) for id_ in dict.fromkeys([*by_worth, opening])]
    if span := analysis.tracked:
        message = quoter.messages[span.message].message
        summary = replace(summary, tracked=Quote(message, message.text[span.start : span.end]))
    return replace(
        summary,
        question=question,
        answers=tuple(replies if analysis.answers else ()),
        reply=replies[0] if replies and not analysis.answers else None,
        links=key_links(sources),
        code=key_code(sources),
        answer_confidence=analysis.answer_confidence,
        doubtful=analysis.doubtful,
    )


def _sharing(
    room: int, quoter: _Quoter, asking: Sequence[str], answers: Sequence[Sequence[str]]
) -> tuple[Quote, list[Quote]]:
    """The quotes of the question and the answers, which share so many characters."""
    asked = quoter.quote(asking, _LONGEST_QUESTION, PassageRole.PROBLEM)
    question = within(asked, max(_QUESTION, least_length(asked)))
    room -= _cost(question)
    seconds = [quoter.brief(ids, _SECOND_ANSWER, PassageRole.FIX) for ids in answers[1:]]
    replies = [quoter.quote(ids, _ALL, PassageRole.FIX) for ids in answers]
    # The second answer is left out if it would cut into the best passage of the first.
    if seconds and _cost(seconds[0]) + _cost(replies[0], least_length(replies[0])) > room:
        seconds, replies = [], replies[:1]
    for place, said in enumerate(replies):
        left = room - _cost(said, 0) - sum(map(_cost, seconds[place:]))
        replies[place] = within(said, max(left, _OUTCOME))
        room -= _cost(replies[place])
    return within(asked, len(question.text) + room) if room > 0 else question, replies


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
