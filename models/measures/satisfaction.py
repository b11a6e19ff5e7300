"""What ratings say: means and shares with their intervals, and the bad cases of Jiang et al. (2021, §5)."""

import math
import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, TypeVar

_Z = 1.96


class Estimate(NamedTuple):
    """A figure, its 95% interval, and how many observations it rests on."""

    value: float
    low: float
    high: float
    size: int


def mean_rating(counts: Mapping[int, int]) -> Estimate | None:
    """From how often each of 1 to 5 was given."""
    size = sum(counts.values())
    if not size:
        return None
    mean = sum(value * count for value, count in counts.items()) / size
    # The spread counts an extra 1 and an extra 5, or two equal ratings would seem to leave no doubt.
    squares = sum(count * (value - mean) ** 2 for value, count in [*counts.items(), (1, 1), (5, 1)])
    margin = _Z * math.sqrt(squares / (size + 1) / size)
    return Estimate(mean, max(mean - margin, 1), min(mean + margin, 5), size)


def share(hits: int, size: int) -> Estimate | None:
    """With Wilson's interval."""
    if not size:
        return None
    middle = (hits + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(hits * (size - hits) / size + _Z**2 / 4) / (size + _Z**2)
    return Estimate(hits / size, max(middle - margin, 0), min(middle + margin, 1), size)


class BadCase(StrEnum):
    """Each value is the word by which a rater names the case."""

    REPLIES = "replies"
    """Ignoring Interaction Patterns."""
    CONTEXT = "context"
    """Ignoring Contextual Information."""
    MIXED = "mixed"
    """Mixing up Topics."""
    PEOPLE = "people"
    """Ignoring User Relationships."""

    @property
    def meaning(self) -> str:
        return _CASES[self].meaning

    @property
    def code(self) -> str:
        """As the paper abbreviates it."""
        return _CASES[self].code


class Fault(StrEnum):
    """The part of a summary that someone found wrong. Each value is the word by which a rater names it."""

    ANSWER = "answer"
    TITLE = "title"
    GROUPING = "grouping"


class _Case(NamedTuple):
    code: str
    meaning: str
    phrases: str


_WORD = r"(?: [\w'’]+)"
_PART = r"(?:repl(?:y|ies)|answers?|follow[- ]?ups?|responses?)"
_RELATED = r"(?:context|related messages?|messages? (?:on|about) the same (?:topic|subject))"
_SUBJECTS = r"(?:topics|subjects|questions|conversations|threads)"


def _missing(what: str) -> str:
    return (
        rf"(?:miss(?:es|ed|ing)?|lost|lacks|left out|ignore[sd]|no(?= context)){_WORD}{{0,2}} {what}"
        rf"|{what}{_WORD}{{0,2}} (?:missing|missed|lost|left out|elsewhere)"
    )


_CASES = {
    BadCase.REPLIES: _Case("IIP", "a reply or follow-up is missing", _missing(_PART)),
    BadCase.CONTEXT: _Case("ICI", "a message on the same subject is missing", _missing(_RELATED)),
    BadCase.MIXED: _Case(
        "MT",
        "several topics are mixed up",
        rf"mix(?:e[sd]|ing)?[- ]?(?:up|together|in|with)|mix(?:e[sd]|ing| of){_WORD}{{0,2}} {_SUBJECTS}"
        r"|(?:is|are|got|all) mixed$|(?:unrelated|off[- ]?topic) (?:messages?|chat|topics?)"
        rf"|(?:two|three|[2-9]|several|different|multiple|separate) {_SUBJECTS}(?:$| in one| in here)",
    ),
    BadCase.PEOPLE: _Case(
        "IUR",
        "it missed who was talking to whom",
        r"(?:was|were) (?:talking|speaking) (?:to|with)|wrong (?:person|people)",
    ),
}
_WRONG = r"(?:wrong|bad|incorrect|misleading|poor|useless|off)"
_FAULTS = {
    fault: rf"{_WRONG} {fault}s?|{fault}s?(?: (?:quoted|shown))?(?: (?:is|was|are|looks|seems))?"
    rf"(?: (?:just|plain|totally|completely))? {_WRONG}"
    rf"|(?:not|isn['’]?t) the (?:right |real |correct )?{fault}"
    for fault in Fault
}
_CLAUSE_END = re.compile(r"[,;:.!()–—]| - |\b(?:and|but)\b")
_NEGATION = re.compile(r"\b(?:not|no|nothing|none|never|neither|nor|hardly|without)\b|n['’]t\b|\?")

_Named = TypeVar("_Named", BadCase, Fault)


def bad_case_in(reason: str) -> BadCase | None:
    """The one bad case that a reason plainly names."""
    words = {case: f"{case}|{case.code.lower()}" for case in BadCase}
    return _named(reason, words, {case: _CASES[case].phrases for case in BadCase})


def fault_in(reason: str) -> Fault | None:
    """The one part of a summary that a reason plainly calls wrong."""
    return _named(reason, {fault: f"(?:the )?{fault}" for fault in Fault}, _FAULTS)


def _named(reason: str, words: Mapping[_Named, str], phrases: Mapping[_Named, str]) -> _Named | None:
    """A word counts only as a clause of its own, and a phrase only in a clause that does not deny it."""
    clauses = [clause.strip(" \"'“”") for clause in _CLAUSE_END.split(reason.lower())]

    def asserts(clause: str, phrase: str) -> bool:
        found = re.search(rf"\b(?:{phrase})\b", clause)
        if not found:
            return False
        # "Not the answer" and "no context" begin with a negation that is part of the complaint.
        own = _NEGATION.search(found[0].partition(" ")[0])
        return not _NEGATION.search(clause.replace(found[0], "") if own else clause)

    named = [kind for kind, word in words.items() if any(re.fullmatch(word, each) for each in clauses)]
    found = named or [kind for kind in phrases if any(asserts(each, phrases[kind]) for each in clauses)]
    return found[0] if len(found) == 1 else None
