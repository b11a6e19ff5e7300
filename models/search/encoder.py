"""Turns a question into a vector, which lies near those of questions that mean the same."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.message import Message
from models.model import SHIPPED
from models.negotiation.sentences import Kind
from models.sentence_encoder import Floats, SentenceEncoder
from models.summary.markup import URL, has_words, parse

ENCODER_FILE = "search-encoder.onnx"
"""Stored vectors fit only this file. A release that replaces it must clear `threads.index_stamp`."""
WIDTH = 384
MAX_TOKENS = 128
_MAX_CHARACTERS = 1000
_CODE_CHARACTERS = 100
_MESSAGES = 8

Vector = NDArray[np.int8]


class SearchEncoder:
    """Threads and forked processes may share one."""

    def __init__(self, path: Path) -> None:
        self._network = SentenceEncoder(path)

    def encode(self, text: str) -> Vector:
        *tokens, end = self._network.tokenizer.encode(text[:_MAX_CHARACTERS]).ids
        mean = self._network.token_vectors([*tokens[: MAX_TOKENS - 1], end]).mean(0)
        vector: Vector = np.round(mean * (127 / np.abs(mean).max())).astype(np.int8)
        return vector

    def understands(self, words: Sequence[str]) -> bool:
        """The encoder knows English. To it, all error codes look alike, and so does all Russian."""
        known = [word for word in words if word.isascii() and word.isalpha()]
        return bool(known) and 3 * len(known) >= len(words)


@cache
def shipped_encoder() -> SearchEncoder:
    return SearchEncoder(SHIPPED / ENCODER_FILE)


def normalised(vectors: Vector) -> Floats:
    """Of length one, so that the product of two is their cosine. A vector of zeros stays one."""
    floats = vectors.astype(np.float32)
    floats /= np.maximum(np.sqrt(np.einsum("...i,...i", floats, floats)), 1)[..., None]
    return floats


def text_to_encode(messages: Sequence[Message], title: str = "") -> str:
    """The prose of the first messages, with the start of their code. Links and quotations are left out."""
    pieces = [title]
    for message in [each for each in messages if has_words(each)][:_MESSAGES]:
        parsed = parse(message.text)
        for start, end, kind in parsed.parts:
            if kind is Kind.PROSE:
                pieces.append(URL.sub("", parsed.plain(start, end)))
            elif kind is Kind.CODE:
                pieces.append(
                    " ".join(parsed.plain(start, end).replace("```", "").split())[:_CODE_CHARACTERS]
                )
        if sum(map(len, pieces)) > _MAX_CHARACTERS:
            break
    return " ".join(pieces).strip()[:_MAX_CHARACTERS]
