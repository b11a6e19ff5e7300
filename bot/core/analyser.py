"""Runs the summary model, unless it has read the same messages before."""

import hashlib
import threading
from collections.abc import Sequence

from cachetools import LRUCache

from models.message import ThreadedMessage
from models.summary import Analysis, Summariser
from storage.analyses import StoredAnalysis


class Analyser:
    """It is safe to share between threads. What it keeps holds no text."""

    def __init__(self, summariser: Summariser) -> None:
        self._summariser = summariser
        self.version = summariser.version
        self._recent: LRUCache[str, Analysis] = LRUCache(2000)
        self._lock = threading.Lock()

    def digest(self, thread: Sequence[ThreadedMessage]) -> str:
        read = (f"{m.id}\0{m.sender}\0{m.kind}\0{m.text}" for m in (each.message for each in thread))
        return hashlib.sha256("\0".join([self.version, *read]).encode(errors="replace")).hexdigest()[:24]

    def analyse(self, thread: Sequence[ThreadedMessage], stored: StoredAnalysis | None) -> Analysis:
        """The stored analysis fits only the whole thread as it was, and never a part that someone may see."""
        digest = self.digest(thread)
        if stored and stored.digest == digest and stored.data:
            return Analysis.from_json(stored.data)
        with self._lock:
            analysis = self._recent.get(digest)
        analysis = analysis or self._summariser.analyse(thread)
        with self._lock:
            self._recent[digest] = analysis
        return analysis
