"""What ratings say: means and shares with their intervals, and the bad cases of Jiang et al. (2021, §5)."""

import math
import re
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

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


class _Case(NamedTuple):
    code: str
    meaning: str
    phrases: str


_PART = r"(?:repl(?:y|ies)|answers?|follow[- ]?ups?|responses?)"
_CASES = {
    BadCase.REPLIES: _Case(
        "IIP",
        "a reply or follow-up is missing",
        rf"(?:miss\w*|lost|lacks|left out|without)(?: [\w'’]+){{0,2}} {_PART}"
        rf"|{_PART}(?: [\w'’]+){{0,2}} (?:missing|missed|lost|left out)",
    ),
    BadCase.CONTEXT: _Case(
        "ICI",
        "a message on the same subject is missing",
        r"context|same (?:topic|subject)|related messages?",
    ),
    BadCase.MIXED: _Case(
        "MT",
        "several topics are mixed up",
        r"mix(?:e[sd]|ing|-?up)?|unrelated|off[- ]?topic"
        r"|(?:two|three|[2-9]|several|different|multiple|separate)"
        r" (?:topics|subjects|questions|conversations|threads)",
    ),
    BadCase.PEOPLE: _Case(
        "IUR",
        "it missed who was talking to whom",
        r"(?:talk|speak)\w* (?:to|with)|wrong (?:person|people)|relationships?",
    ),
}


def bad_case_in(reason: str) -> BadCase | None:
    """The case that a reason starts by naming, else the one that it describes. None if it fits several."""
    words = reason.lower()
    first = re.sub(r"\W", "", words.partition(" ")[0])
    named = [case for case in BadCase if first in (case.value, case.code.lower())]
    found = named or [case for case in BadCase if re.search(rf"\b(?:{_CASES[case].phrases})\b", words)]
    return found[0] if len(found) == 1 else None
