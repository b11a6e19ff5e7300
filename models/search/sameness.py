"""Tells whether two threads ask the same, so that one answer serves both, and groups those that do."""

import re
from dataclasses import replace

import numpy as np

from models.search.encoder import SearchEncoder, Vector, normalised, text_to_encode
from models.search.terms import query_words
from models.sentence_encoder import Floats
from models.summary import Quote
from models.summary.markup import URL

SAME = 0.83
"""The least `sameness` of two questions that count as one."""
_OPENING_SLACK = 0.03
_LEAST_WORDS = 3
_LINK = re.compile(rf"{URL.pattern}|#\d{{3,}}")
_BLOCK = 500


def problem_vector(question: Quote | None, encoder: SearchEncoder) -> Vector | None:
    """Of the sentences that state the problem. None if they say too little to be compared."""
    text = text_to_encode([replace(question.message, text=question.text)]) if question else ""
    words = query_words(text)
    return encoder.encode(text) if len(words) >= _LEAST_WORDS and encoder.understands(words) else None


def sameness(questions: Floats, others: Floats) -> Floats:
    """For each pair. A question is two normalised vectors: its problem's, and its whole opening's.

    Openings are alike as soon as they share a topic, so the problems decide, unless the openings differ.
    """
    problems, openings = (questions[:, part] @ others[:, part].T for part in (0, 1))
    both: Floats = np.minimum(problems, openings + _OPENING_SLACK)
    return both


def link_differently(one: Quote, other: Quote) -> bool:
    """Two requests to look at a pull request or at someone's own page read alike, but for their links."""
    links, others = (set(_LINK.findall(each.message.text)) for each in (one, other))
    return bool(links or others) and links.isdisjoint(others)


def repeated(vectors: Vector, limit: int) -> list[list[int]]:
    """The largest groups of questions, each around one and in order of closeness to it. None is in two."""
    floats = normalised(vectors)
    near = np.zeros((len(floats), (len(floats) + 7) // 8), np.uint8)
    for start in range(0, len(floats), _BLOCK):
        near[start : start + _BLOCK] = np.packbits(
            sameness(floats[start : start + _BLOCK], floats) >= SAME, 1
        )
    sizes, free = np.bitwise_count(near).sum(1, np.int64), np.ones(len(floats), bool)
    groups: list[list[int]] = []
    while len(groups) < limit and (sizes * free).max(initial=0) > 1:
        centre = int((sizes * free).argmax())
        rows = np.flatnonzero(np.unpackbits(near[centre], count=len(floats)) & free)
        groups.append(rows[np.argsort(-sameness(floats[[centre]], floats[rows])[0], kind="stable")].tolist())
        free[rows] = False
        sizes -= np.unpackbits(near[rows], 1, len(floats)).sum(0, np.int64)
    return groups
