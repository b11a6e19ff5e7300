"""What is shown of a thread that a search found: the question that matches, with its own answer."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from bot.core.analyser import Analyser
from bot.threads.parts import Role, SummaryPart, parts_of
from bot.threads.views import ThreadView
from models.search.exchanges import OPENING_MESSAGES, exchanges_of
from models.search.ranking import Match
from models.search.terms import terms_of
from models.summary import Summary, summarise
from storage.ids import ThreadNumber
from storage.messages import StoredMessage

_MAX_COMPARED = 300
_MAX_SUMMARISED = 10
"""Messages of a later question."""


class Finding(NamedTuple):
    view: ThreadView
    match: Match
    summary: Summary | None
    """The thread's own, or that of a later question in it. None where only the message is of use."""
    message: StoredMessage
    """The message of the exchange that holds most of the words. Without any, the first."""
    shows_its_message: bool
    """False where `message` holds words of the query that no part does, and so is worth showing too."""

    @property
    def is_main(self) -> bool:
        """Whether the thread's title and state describe what was found."""
        return self.summary is self.view.summary

    @property
    def parts(self) -> list[SummaryPart]:
        return _parts(self.summary)

    def part(self, role: Role) -> SummaryPart | None:
        return next((part for part in self.parts if part.role is role), None)


def finding_of(view: ThreadView, match: Match, terms: Collection[int], analyser: Analyser | None) -> Finding:
    """Give an analyser for the best result. It reads a later question afresh, which is too slow for all."""
    thread, wanted = [each.threaded for each in view.messages], set(terms)
    exchanges = exchanges_of(thread)
    pasted = [each.threaded for each in view.messages if each.position == match.pasted_from]
    exchange = next(
        (each for each in exchanges if pasted and pasted[0] in each.messages),
        exchanges[match.place if match.place < len(exchanges) else 0],
    )
    compared = [*pasted, *exchange.messages[:_MAX_COMPARED]]
    held = {each.message.id: wanted.intersection(terms_of(each.message.text)) for each in compared}
    best = max(compared, key=lambda each: len(held[each.message.id]))
    summary: Summary | None = view.summary
    if exchange.sequence is not None and view.asked.message.id not in held:
        said = exchange.messages[:_MAX_SUMMARISED]
        summary = summarise(said, analyser.analyse(said, None)) if analyser else None
        # The model may take a helper's question in return for the problem.
        if summary and not (summary.question and summary.question.message.sender == said[0].message.sender):
            summary = None
    quotes = [part.quote for part in _parts(summary)]
    shown = {term for quote in quotes for term in held.get(quote.message.id, ())}
    # Deep in an exchange, the words may belong to a remark that has nothing to do with its question.
    if exchange.messages.index(best) >= OPENING_MESSAGES and len(held[best.message.id]) >= max(
        2 * len(shown), 1
    ):
        summary, quotes = None, []
    in_quotes = {term for quote in quotes for term in terms_of(quote.text)}
    stored = next(each for each in view.messages if each.threaded is best)
    return Finding(view, match, summary, stored, bool(quotes) and held[best.message.id] <= in_quotes)


def _parts(summary: Summary | None) -> list[SummaryPart]:
    """The question and the best answer, or the first point of a discussion."""
    parts = parts_of(summary) if summary else []
    return parts[:1] + [part for part in parts[1:] if part.role is Role.ANSWER][:1]


def findings_of(
    views: Mapping[ThreadNumber, ThreadView],
    matches: Sequence[Match],
    terms: Collection[int],
    analyser: Analyser,
) -> list[Finding]:
    return [
        finding_of(view, match, terms, None if place else analyser)
        for place, match in enumerate(matches)
        if (view := views.get(ThreadNumber(match.thread)))
    ]
