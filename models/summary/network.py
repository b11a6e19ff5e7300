"""Runs the summary's two networks: the encoder reads each message, and the tagger reads their vectors."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.sentence_encoder import Floats, OnnxNetwork, SentenceEncoder
from models.summary.features import (
    Passages,
    TitleWords,
    message_features,
    pair_features,
    thread_passages,
    title_words,
)
from models.summary.tokens import TokenisedMessage
from models.summary.values import PassageRole

ENCODER_FILE = "summary-encoder.onnx"
TAGGER_FILE = "summary-tagger.onnx"
CALIBRATION_FILE = "summary-calibration.json"
FILES = (ENCODER_FILE, TAGGER_FILE, CALIBRATION_FILE)
TAGGER_INPUTS = (
    *("messages", "features", "pairs"),
    *("words", "word_features", "word_messages"),
    *("passages", "passage_features", "passage_messages"),
)


class Role(IntEnum):
    """The tagger's outputs for each message."""

    QUESTION = 0
    ANSWER = 1
    """The log odds that it is a right answer. A thread may have several."""
    BEST_ANSWER = 2
    """Ranks the messages, given that the thread has an answer."""
    OUTCOME = 3
    POINT = 4
    STATEMENT = 5
    """Ranks the messages, given that the thread is an announcement."""


class TitleTag(IntEnum):
    """The tagger's outputs for each word. A phrase scores the sum of the first three over its words."""

    FIRST = 0
    INSIDE = 1
    LAST = 2
    POSTED = 3
    """The log odds that the poster would use the word in a title of their own."""


class TaggerScores(NamedTuple):
    categories: Floats
    roles: Floats
    title_tags: Floats
    passage_roles: Floats


@dataclass(frozen=True)
class Reading:
    """A thread with all that the tagger made of it."""

    thread: Sequence[TokenisedMessage]
    title: TitleWords
    passages: Passages
    scores: TaggerScores

    def ids(self, positions: Iterable[int]) -> tuple[str, ...]:
        return tuple(self.thread[position].message.id for position in positions)

    def best_passages(self, role: PassageRole) -> Floats:
        """The log odds of each message's best passage."""
        best = np.full(len(self.thread), -np.inf, np.float32)
        np.maximum.at(best, self.passages.messages, self.scores.passage_roles[:, role])
        return best

    def chances(self, role: PassageRole) -> Floats:
        """Of each passage. Some passage is needed, so they are raised if all are low."""
        chances: Floats = np.exp(-np.logaddexp(0, -self.scores.passage_roles[:, role]))
        return chances / min(1.0, float(chances.sum()) + 1e-9)


class SummaryNetwork:
    def __init__(self, folder: Path) -> None:
        self.encoder = SentenceEncoder(folder / ENCODER_FILE)
        self._tagger = OnnxNetwork(folder / TAGGER_FILE)

    def read(self, thread: Sequence[TokenisedMessage]) -> Reading:
        title, passages = title_words(thread), thread_passages(thread)
        vectors = [self.encoder.token_vectors(each.tokens) for each in thread]
        tokens = np.concatenate(vectors)
        inputs = (
            *(np.stack([each.mean(0) for each in vectors]), message_features(thread), pair_features(thread)),
            *(tokens[title.tokens].mean(1), title.features, title.messages),
            np.stack(
                [tokens[start:end].sum(0) / max(end - start, 1) for start, end in passages.tokens.tolist()]
            ),
            *(passages.features, passages.messages),
        )
        scores = TaggerScores(*self._tagger.run(dict(zip(TAGGER_INPUTS, inputs, strict=True))))
        return Reading(thread, title, passages, scores)
