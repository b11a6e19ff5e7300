"""How often a summary quotes the right messages and gives the right state."""

from collections.abc import Sequence
from typing import NamedTuple

from models.summary import Quote, State, Summary
from models.summary.labelled import LabelledThread


class Share(NamedTuple):
    right: int
    total: int


def summary_scores(threads: Sequence[LabelledThread], summaries: Sequence[Summary]) -> dict[str, Share]:
    """An answered thread whose summary quotes no answer counts as wrong."""
    pairs = list(zip(threads, summaries, strict=True))
    asked = [(thread, summary) for thread, summary in pairs if thread.question]
    answered = [(thread, summary) for thread, summary in pairs if thread.answer]
    outcomes = {
        "Question": [_quotes(summary.question, thread.question) for thread, summary in asked],
        "Answer": [_quotes(summary.answer, thread.answer) for thread, summary in answered],
        "Answer, by the first reply": [_first_reply(thread) in thread.answer for thread, _ in answered],
        "State": [summary.state is thread.state for thread, summary in pairs],
    }
    for state in State:
        agree = [(thread.state is state, summary.state is state) for thread, summary in pairs]
        outcomes[f"  {state}: precision"] = [true for true, said in agree if said]
        outcomes[f"  {state}: recall"] = [said for true, said in agree if true]
    return {name: Share(sum(right), len(right)) for name, right in outcomes.items()}


def _quotes(quote: Quote | None, right: frozenset[str]) -> bool:
    return quote is not None and quote.message.id in right


def _first_reply(thread: LabelledThread) -> str | None:
    """The first message by someone else after the true question."""
    asker = None
    for message in thread.messages:
        if asker is None and message.id in thread.question:
            asker = message.sender
        elif asker not in (None, message.sender) and message.text.strip():
            return message.id
    return None
