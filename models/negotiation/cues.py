"""A message's text on its own: its sentences, and what their wording says of each."""

from typing import NamedTuple

import numpy as np

from models.negotiation.linear import Floats, Linear, softmax
from models.negotiation.sentences import Span
from models.negotiation.wording import assents, tokens_of, wording_features

_ALONE = [0.0] * 20
CUES = 4 + 5 + 2 + len(_ALONE) + 1
"""The classifiers that see a sentence's context know it by these: the moves' probabilities, the five
scores of its wording, two telling signs, how it stands among its neighbours, and whether it assents.
New cues go at the end, so that older weights can be padded with zeros."""
QUESTION_MARK, SAYS_SOLVED, ASSENTS = 9, 10, CUES - 1
"""The places of the signs among the cues."""
_SOLVED = frozenset(
    {"found", "figured", "solved", "fixed", "worked", "managed", "sorted", "forgot"}
    | {"nvm", "nevermind", "nm", "mind"}
)
"""One by one these are too rare to outweigh the rule that who has just asked is still asking."""


class ScoredText(NamedTuple):
    spans: tuple[tuple[int, int], ...]
    probabilities: Floats
    """Sentences × moves, in the order of `Move`, from the wording alone."""
    cues: Floats
    """Sentences × `CUES`."""


def score_spans(wording: Linear, text: str, spans: list[Span]) -> ScoredText:
    """`wording` scores the four moves and, last, the opening of a sequence."""
    scores, chances, assent = [], [], []
    for span in spans:
        tokens = tokens_of(text, span)
        score = wording.total(wording_features(tokens)).tolist()
        chances.append(softmax(*score[:4]))
        scores.append([*score, "?" in tokens[-3:], not _SOLVED.isdisjoint(tokens)])
        assent.append([assents(tokens)])
    if len(spans) == 1:
        rows = [chances[0] + scores[0] + _ALONE + assent[0]]
    else:
        rows = [
            chances[at] + scores[at] + cues + assent[at]
            for at, cues in enumerate(_neighbours(text, spans, chances))
        ]
    cues = np.array(rows, np.float32) if rows else np.zeros((0, CUES), np.float32)
    return ScoredText(tuple([span[:2] for span in spans]), cues[:, :4], cues)


def _neighbours(text: str, spans: list[Span], chances: list[list[float]]) -> list[list[float]]:
    """How each sentence stands among the others of its message."""
    rows = []
    for at, span in enumerate(spans):
        asks_later = max([chance[1] for chance in chances[at + 1 : at + 6]], default=0.0)
        if at:
            pairs = [before * now for before in chances[at - 1] for now in chances[at]]
            new_line = "\n" in text[spans[at - 1].end : span.start]
            rows.append([asks_later, new_line, text[span.start] == "@", 1.0, *pairs])
        else:
            rows.append([asks_later, *_ALONE[1:]])
    return rows
