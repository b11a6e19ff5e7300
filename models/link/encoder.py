"""Turns a message's text into a topic vector and a bag of telling words."""

import re
import zlib
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Floats = NDArray[np.float32]

MAX_WORDS = 48
"""Telling words kept for one message."""
WORD_CODES = 1 << 16
FREQUENT = 800
"""The network knows this many of the most frequent words one by one: "yes", "also", "anyone"."""
_SECOND, _EARLY, _LATER, _LAST, _PAIRS = (FREQUENT * block for block in range(1, 6))
_PAIR_CODES = 4093
CUE_CODES = _PAIRS + _PAIR_CODES
MAX_CUES = 48

_HEAD, _TAIL = 900, 300
_COMMON = 4.2
"""The inverse document frequency below which a word says nothing of the topic."""
_RAREST = 12.0
# Chinese and Japanese have no spaces, so they are cut into pairs of characters.
_WORD = re.compile(r"[^\W_\u3040-\u9fff]{1,30}|[\u3040-\u9fff]{1,2}|[?!]")


class KnownWord(NamedTuple):
    pieces: list[int]
    code: int
    """A hash of the stem; zero for a common word."""
    rarity: float
    rank: int
    """Its place among the frequent words; zero for any other."""


class Encoded(NamedTuple):
    vector: Floats
    ranks: list[int]
    rarities: dict[int, float]
    """The telling words, by code."""


def shortened(text: str) -> str:
    """The start and the end of a long text: what lies between is mostly pasted output."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def cues_of(ranks: list[int]) -> list[int]:
    """Codes for how a message is worded, chiefly how it begins. They tell a reply from an opening."""
    early = ranks[:9]
    return [
        ranks[0],
        _LAST + ranks[-1],
        *[_SECOND + rank for rank in early[1:2]],
        *[_EARLY + rank for rank in early[2:]],
        *[_PAIRS + (first * FREQUENT + second) % _PAIR_CODES for first, second in pairwise(early)],
        *[_LATER + rank for rank in dict.fromkeys(ranks[9:])],
    ][:MAX_CUES]


class Encoder:
    """A static table of WordPiece vectors whose sums imitate a sentence transformer."""

    def __init__(self, tokenizer: Tokenizer, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._tokenizer = tokenizer
        self._word_pieces = tokenizer.model
        self._table = arrays["table"]
        self._scales = arrays["scales"]
        self._rarities: list[float] = arrays["rarities"].tolist()
        frequent = arrays["rarities"].argsort(kind="stable")[: FREQUENT - 1]
        self._ranks = {piece: rank for rank, piece in enumerate(frequent.tolist(), 1)}
        self.width: int = self._table.shape[1]
        self.word = lru_cache(maxsize=50_000)(self._look_up)

    def _look_up(self, word: str) -> KnownWord:
        # A plain word needs none of the tokenizer's cleaning, which costs more than the look-up.
        if word.isascii():
            pieces = [token.id for token in self._word_pieces.tokenize(word)]
        else:
            pieces = self._tokenizer.encode(word, add_special_tokens=False).ids
        # The pieces of a word mostly come together, so all but the rarest add little.
        rarities = [self._rarities[piece] for piece in pieces]
        rarity = min(0.7 * max(rarities, default=0) + 0.3 * sum(rarities), _RAREST)
        stem = word[:7].removesuffix("s")
        code = zlib.crc32(stem.encode()) % (WORD_CODES - 1) + 1 if rarity > _COMMON else 0
        return KnownWord(pieces, code, rarity, self._ranks.get(pieces[0], 0) if len(pieces) == 1 else 0)

    def encode(self, words: list[str]) -> Encoded:
        pieces: list[int] = []
        rarities: dict[int, float] = {}
        ranks = []
        for word_pieces, code, rarity, rank in map(self.word, words):
            ranks.append(rank)
            pieces += word_pieces
            if code and len(rarities) < MAX_WORDS:
                rarities[code] = rarity
        if not pieces:
            return Encoded(np.zeros(self.width, np.float32), [0], rarities)
        rows = np.array(pieces)
        vector = self._scales.take(rows).dot(self._table.take(rows, 0).astype(np.float32))
        vector *= (float(vector.dot(vector)) + 1e-12) ** -0.5
        return Encoded(vector, ranks, rarities)
