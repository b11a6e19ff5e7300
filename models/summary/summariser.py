"""Loads the summary's weights, and analyses threads with them."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from models.errors import UnbraidError
from models.message import ThreadedMessage
from models.model import SHIPPED
from models.summary.calibration import Calibration
from models.summary.decoding import decode
from models.summary.network import CALIBRATION_FILE, FILES, TAGGER_FILE, SummaryNetwork
from models.summary.title import choose_title
from models.summary.tokens import tokenise_thread
from models.summary.values import Analysis

_OLD_FILE = "summary.safetensors"
_log = logging.getLogger(__name__)


class Summariser:
    """Threads and forked processes may share one. Its networks open on first use."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._network = SummaryNetwork(folder)
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise UnbraidError(f"{folder} lacks {' and '.join(missing)}. Train the model again.")
        path = folder / CALIBRATION_FILE
        try:
            self._calibration = Calibration.load(path)
        except (OSError, TypeError, ValueError) as error:
            raise UnbraidError(f"Cannot use {path} ({error}). Train the model again.") from error

    @classmethod
    def load(cls, folder: Path | None = None) -> "Summariser":
        """A model folder that has no summary weights of its own uses the shipped ones."""
        if folder and _is_outdated(folder):
            _log.warning("The summary model in %s is of an older format, so the shipped one is used.", folder)
        elif folder and any((folder / name).exists() for name in FILES):
            return cls(folder)
        return _shipped()

    @cached_property
    def version(self) -> str:
        """A digest of the weights."""
        digest = hashlib.sha256()
        for name in FILES:
            with (self._folder / name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()[:12]

    def analyse(self, thread: Sequence[ThreadedMessage]) -> Analysis:
        """Read a thread, oldest message first. The same messages always give the same analysis."""
        read = tokenise_thread([each.message for each in thread], self._network.encoder.tokenizer)
        if not read:
            return Analysis()
        reading = self._network.read(read)
        analysis, _ = decode(reading, self._calibration)
        return replace(analysis, title=choose_title(reading, asks=analysis.question is not None))


def _is_outdated(folder: Path) -> bool:
    """Release 0.2.0 had no tagger, and that of 0.3.0 read no passages. ONNX holds an input's name as text."""
    tagger = folder / TAGGER_FILE
    if not tagger.is_file():
        return (folder / _OLD_FILE).exists()
    content = tagger.read_bytes()
    return b"word_features" in content and b"passage_features" not in content


@cache
def _shipped() -> Summariser:
    return Summariser(SHIPPED)
