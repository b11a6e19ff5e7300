"""Tells a request to the bot from a question on a subject, by comparing it with examples of each."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.search.encoder import SearchEncoder, normalised
from models.search.terms import query_words
from models.sentence_encoder import Floats

SEARCH, REMARK, THANKS = "search", "remark", "thanks"
_HASH, _NUMBER = re.compile(r"(?:thread )?#(?=\d)", re.I), re.compile(r"(?<![\w.])\d+(?![\w.])")
_RIDGE = 0.3
_SEARCH_HANDICAP = 0.06
"""Questions on a subject are the most varied kind, which makes every message somewhat like them."""
_LEAST_COSINE, _LEAST_FOR_ONE_WORD = 0.35, 0.5
"""What is not this near to any example is about a subject."""
_SURE = 0.08
"""The lead over the second kind."""


class Meaning(NamedTuple):
    kind: str
    """A key of requests.toml."""
    is_sure: bool = True


class _Examples(NamedTuple):
    kinds: list[str]
    vectors: Floats
    weights: Floats
    """What each example counts for each kind, by kernel ridge regression."""


def meaning_of(text: str, encoder: SearchEncoder) -> Meaning:
    if not (words := query_words(text)):
        return Meaning(REMARK)
    if not encoder.understands([word for word in words if not word[0].isdecimal()]):
        return Meaning(SEARCH)
    kinds, vectors, weights = examples_for(encoder)
    cosines = vectors @ _vector(text, encoder)
    if cosines.max() < (_LEAST_COSINE if len(text.split()) > 1 else _LEAST_FOR_ONE_WORD):
        return Meaning(SEARCH)
    scores = _likeness(cosines) @ weights
    scores[kinds.index(SEARCH)] -= _SEARCH_HANDICAP
    second, best = scores.argsort()[-2:]
    return Meaning(kinds[best], bool(scores[best] - scores[second] >= _SURE))


@cache
def examples_for(encoder: SearchEncoder) -> _Examples:
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    vectors = np.stack([_vector(text, encoder) for texts in listed.values() for text in texts])
    kinds = np.repeat(np.eye(len(listed)), [len(texts) for texts in listed.values()], 0)
    weights = np.linalg.solve(_likeness(vectors @ vectors.T) + _RIDGE * np.eye(len(vectors)), kinds)
    return _Examples(list(listed), vectors, weights)


def _vector(text: str, encoder: SearchEncoder) -> Floats:
    """Without numbers and the marks at the end, which weigh too much in a short text."""
    return normalised(encoder.encode(_NUMBER.sub("", _HASH.sub("thread ", text)).rstrip("?!. ")))


def _likeness(cosines: Floats) -> Floats:
    return np.exp(2 * (cosines - 1))
