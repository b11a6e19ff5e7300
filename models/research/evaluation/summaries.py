"""How often a summary quotes the right messages and gives the right state."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import dropwhile, pairwise
from typing import NamedTuple

from models.research.labels.summaries import LabelledThread
from models.summary import Quote, State, Summary
from models.summary.markup import parse
from models.summary.values import PassageRole

_CONFIDENCE_BANDS = (0.0, 0.5, 0.65, 0.8, 0.9, 1.0)


_NEEDED = PassageRole.PROBLEM, PassageRole.FIX
_WORD = re.compile(r"\w+")


class Share(NamedTuple):
    right: int
    total: int


def summary_scores(threads: Sequence[LabelledThread], summaries: Sequence[Summary]) -> dict[str, Share]:
    """A quote is right if any labelling lists its first message. To quote nothing is wrong.

    A thread counts as a question, as answered or as in a state only if all its labellings agree on that.
    """
    pairs = list(zip(threads, summaries, strict=True))
    asked, answered, states = [], [], []
    for thread, summary in pairs:
        if all(each.question for each in thread.labellings):
            asked.append((thread, summary))
        if all(each.answer for each in thread.labellings):
            answered.append((thread, summary))
        if len({each.state for each in thread.labellings}) == 1:
            states.append((thread.labellings[0].state, summary.state))
    replies = [(_replies(thread), _answers(thread)) for thread, _ in answered]
    outcomes = {
        "Question": [_id(summary.question) in _questions(thread) for thread, summary in asked],
        "Answer": [_id(summary.answer) in _answers(thread) for thread, summary in answered],
        "Answer, among those shown": [
            not _answers(thread).isdisjoint(map(_id, summary.answers)) for thread, summary in answered
        ],
        "Answer, by the first reply": [next(iter(lengths), None) in right for lengths, right in replies],
        "Answer, by the longest reply": [
            max(lengths, key=lengths.__getitem__, default=None) in right for lengths, right in replies
        ],
        '"Answered by" is true': [
            _id(summary.answer) in _answers(thread) for thread, summary in pairs if summary.confident
        ],
        '"Answered by" is said': [summary.confident for _, summary in answered],
    }
    read = [pair for pair in pairs if pair[0].labellings[0].state in (State.ANSWERED, State.RESOLVED)]
    shown = [
        [_shows(*pair, role) for role in _NEEDED]
        for pair in read
        if all(r in pair[0].labellings[0].phrases for r in _NEEDED)
    ]
    outcomes["The problem is shown"] = [problem for problem, _ in shown]
    outcomes["The fix is shown"] = [fix for _, fix in shown]
    outcomes["Both are shown"] = list(map(all, shown))
    for low, high in pairwise(_CONFIDENCE_BANDS):
        outcomes[f"  right at a confidence of {low} to {high}"] = [
            _id(summary.answer) in _answers(thread)
            for thread, summary in pairs
            if summary.answer_confidence is not None and low <= summary.answer_confidence < high
        ]
    outcomes["State"] = [true is said for true, said in states]
    for state in State:
        outcomes[f"  {state}: precision"] = [true is state for true, said in states if said is state]
        outcomes[f"  {state}: recall"] = [said is state for true, said in states if true is state]
    return {name: Share(sum(right), len(right)) for name, right in (outcomes | _agreement(pairs)).items()}


def _shows(thread: LabelledThread, summary: Summary, role: PassageRole) -> bool:
    """Whether one quote, or the title, has four fifths of the words of a labelled phrase, in their order."""
    quotes = (
        summary.question,
        *summary.answers,
        summary.reply,
        summary.outcome,
        summary.tracked,
        *summary.points,
    )
    texts = [_WORD.findall(text.lower()) for text in (summary.title, *(each.text for each in quotes if each))]
    by_id = {message.id: message for message in thread.messages}
    for id_, start, end in thread.labellings[0].phrases[role]:
        wanted = _WORD.findall(parse(by_id[id_].text).plain(start, end).lower())
        for words in texts:
            blocks = SequenceMatcher(None, wanted, words, autojunk=False).get_matching_blocks()
            if wanted and sum(
                block.size for block in blocks if block.size > 1 or len(wanted) == 1
            ) >= 0.8 * len(wanted):
                return True
    return False


def _agreement(pairs: Sequence[tuple[LabelledThread, Summary]]) -> dict[str, list[bool]]:
    """For threads that were labelled twice: the summary against each labelling, and one against the other."""
    twice = [(thread.labellings, summary) for thread, summary in pairs if len(thread.labellings) == 2]
    outcomes = {}
    for number, name in enumerate(("first", "second")):
        alone = [(labellings[number], summary) for labellings, summary in twice]
        outcomes[f"Answer, by the {name} labelling alone"] = [
            _id(summary.answer) in labels.answer for labels, summary in alone if labels.answer
        ]
        outcomes[f'"Answered by", by the {name} labelling alone'] = [
            _id(summary.answer) in labels.answer for labels, summary in alone if summary.confident
        ]
        outcomes[f"State, by the {name} labelling alone"] = [
            summary.state is labels.state for labels, summary in alone
        ]
    outcomes["The labellings agree on the state"] = [
        first.state is second.state for (first, second), _ in twice
    ]
    outcomes["One labelling lists the other's best answer"] = [
        one.answer[0] in other.answer
        for (first, second), _ in twice
        for one, other in ((first, second), (second, first))
        if one.answer and other.answer
    ]
    return outcomes


def _id(quote: Quote | None) -> str | None:
    return quote.message.id if quote else None


def _questions(thread: LabelledThread) -> set[str]:
    return {id_ for labels in thread.labellings for id_ in labels.question}


def _answers(thread: LabelledThread) -> set[str]:
    return {id_ for labels in thread.labellings for id_ in labels.answer}


def _replies(thread: LabelledThread) -> dict[str, int]:
    """The length, by id, of each message by others after the true question."""
    questions = _questions(thread)
    rest = list(dropwhile(lambda message: message.id not in questions, thread.messages))
    return {each.id: len(each.text) for each in rest if each.sender != rest[0].sender and each.text.strip()}
