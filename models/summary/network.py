"""Runs the summary's two networks: the encoder reads each message, and the tagger reads their vectors."""

from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.sentence_encoder import Floats, OnnxNetwork, SentenceEncoder
from models.summary.features import TitleWords, message_features, pair_features
from models.summary.tokens import TokenisedMessage

ENCODER_FILE = "summary-encoder.onnx"
TAGGER_FILE = "summary-tagger.onnx"
CALIBRATION_FILE = "summary-calibration.json"
FILES = (ENCODER_FILE, TAGGER_FILE, CALIBRATION_FILE)
TAGGER_INPUTS = ("messages", "features", "pairs", "words", "word_features", "word_messages")


class Role(IntEnum):
    """The tagger's outputs for each message."""

    QUESTION = 0
    ANSWER = 1
    """The log odds that it is a right answer. A thread may have several."""
    BEST_ANSWER = 2
    """Ranks the messages, given that the thread has an answer."""
    CONTINUATION = 3
    OUTCOME = 4
    POINT = 5
    STATEMENT = 6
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


class SummaryNetwork:
    def __init__(self, folder: Path) -> None:
        self.encoder = SentenceEncoder(folder / ENCODER_FILE)
        self._tagger = OnnxNetwork(folder / TAGGER_FILE)

    def scores(self, thread: Sequence[TokenisedMessage], title: TitleWords) -> TaggerScores:
        vectors = [self.encoder.token_vectors(each.tokens) for each in thread]
        inputs = (
            np.stack([each.mean(0) for each in vectors]),
            message_features(thread),
            pair_features(thread),
            np.concatenate(vectors)[title.tokens].mean(1),
            title.features,
            title.messages,
        )
        return TaggerScores(*self._tagger.run(dict(zip(TAGGER_INPUTS, inputs, strict=True))))
