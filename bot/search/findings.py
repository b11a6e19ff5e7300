"""What is shown of a thread that a search found: the question that matches, with its own answer."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from bot.threads.parts import Role, SummaryPart, parts_of
from bot.threads.views import ThreadView
from models.message import Move, ThreadedMessage
from models.search.exchanges import OPENING_MESSAGES, exchanges_of
from models.search.ranking import Match
from models.search.terms import terms_of
from models.summary.markup import has_words
from models.summary.quotes import Quotable, quote_at
from storage.messages import StoredMessage

_QUESTION_LENGTH, _ANSWER_LENGTH = 180, 240
_MAX_COMPARED = 300


class Finding(NamedTuple):
    view: ThreadView
    match: Match
    parts: list[SummaryPart]
    """A question and its answer, or one of them, or only the words that matched."""
    message: StoredMessage
    """The message of the exchange that holds most of the words. Without any, the first."""
    is_main: bool
    """Whether the parts are those of the thread's summary, so that its title and state describe them."""
    shows_its_message: bool
    """False where `message` holds words of the query that no part does, and so is worth showing too."""

    def part(self, role: Role) -> SummaryPart | None:
        return next((part for part in self.parts if part.role is role), None)


def finding_of(view: ThreadView, match: Match, terms: Collection[int]) -> Finding:
    thread, wanted = [each.threaded for each in view.messages], set(terms)
    exchanges = exchanges_of(thread)
    exchange = exchanges[match.place if match.place < len(exchanges) else 0]
    held = {
        each.message.id: wanted.intersection(terms_of(each.message.text))
        for each in exchange.messages[:_MAX_COMPARED]
    }
    best = max(exchange.messages[:_MAX_COMPARED], key=lambda each: len(held[each.message.id]))
    parts = _main_parts(view)
    is_main = exchange.sequence is None or any(part.quote.message.id in held for part in parts[:1])
    if exchange.sequence is not None and not is_main:
        parts = _sequence_parts(thread, exchange.sequence, None, wanted)
    shown = {term for part in parts for term in held.get(part.quote.message.id, ())}
    # Deep in a thread, the words may belong to a remark that has nothing to do with the question.
    is_deep = thread.index(best) >= OPENING_MESSAGES and has_words(best.message) and best.sentences
    if is_deep and len(held[best.message.id]) >= max(2 * len(shown), 1):
        parts, is_main = _around(thread, best, wanted), False
    stored = next(each for each in view.messages if each.threaded is best)
    quoted = any(part.quote.message is best.message for part in parts)
    return Finding(
        view, match, parts, stored, is_main, quoted or bool(parts and held[best.message.id] <= shown)
    )


def _main_parts(view: ThreadView) -> list[SummaryPart]:
    """The question and the best answer, or the first point of a discussion."""
    parts = parts_of(view.summary)
    return parts[:1] + [part for part in parts[1:] if part.role is Role.ANSWER][:1]


def _around(thread: Sequence[ThreadedMessage], best: ThreadedMessage, wanted: set[int]) -> list[SummaryPart]:
    """The sequence of the sentence that matches best. If it neither asks nor answers, that sentence."""
    text = best.message.text
    sentence = max(
        best.sentences, key=lambda each: len(wanted.intersection(terms_of(text[each.start : each.end])))
    )
    parts = _sequence_parts(thread, sentence.sequence, best, wanted)
    if any(part.quote.message is best.message for part in parts):
        return parts
    return [SummaryPart(Role.POINT, "From", quote_at(Quotable.of(best), _ANSWER_LENGTH, sentence.start))]


def _sequence_parts(
    thread: Sequence[ThreadedMessage], sequence: int, best: ThreadedMessage | None, wanted: set[int]
) -> list[SummaryPart]:
    """The question of a Negotiation sequence, and the answer that holds most of the words or is longest."""

    def having(move: Move) -> list[tuple[ThreadedMessage, int]]:
        starts = (
            (each, [s.start for s in each.sentences if (s.sequence, s.move) == (sequence, move)])
            for each in thread
        )
        return [(each, own[0]) for each, own in starts if own and has_words(each.message)]

    def worth(given: tuple[ThreadedMessage, int]) -> tuple[bool, int, int]:
        text = given[0].message.text
        return given[0] is best, len(wanted.intersection(terms_of(text))), len(text)

    if not (questions := having(Move.K2)):
        return []
    asked, start = next((each for each in questions if each[0] is best), questions[0])
    parts = [SummaryPart(Role.QUESTION, "Asked by", quote_at(Quotable.of(asked), _QUESTION_LENGTH, start))]
    if answers := [each for each in having(Move.K1) if each[0].message.sender != asked.message.sender]:
        answer, start = max(answers, key=worth)
        words = quote_at(Quotable.of(answer), _ANSWER_LENGTH, start)
        parts.append(SummaryPart(Role.ANSWER, "Possible answer from", words))
    return parts
