"""Summarising for `unbraid split`, with a progress bar. `--format jsonl` never imports this."""

import sys
from collections.abc import Sequence

from bot.core.progress import ProgressBar
from models.message import ThreadedMessage
from models.summary import Analysis, Summariser, Summary, summarise

_MIN_MESSAGES_FOR_BAR = 200


class SummariserWithProgress(Summariser):
    """Counts the messages that it analyses. It is a `Summariser` because the HTML page takes one."""

    def __init__(self, summariser: Summariser) -> None:
        self._summariser = summariser
        self._bar: ProgressBar | None = None
        self._done = self._total = 0

    def start_room(self, label: str, messages: int) -> None:
        self._done, self._total = 0, messages
        if messages >= _MIN_MESSAGES_FOR_BAR and sys.stderr.isatty():
            self._bar = ProgressBar(f"Summarising {label}", messages)

    def analyse(self, thread: Sequence[ThreadedMessage]) -> Analysis:
        if self._bar:
            self._bar.show(self._done)
        analysis = self._summariser.analyse(thread)
        self._done += len(thread)
        if self._done >= self._total:
            self.close()
        return analysis

    def close(self) -> None:
        if self._bar:
            self._bar.clear()
            self._bar = None


def summarise_threads(
    messages: Sequence[ThreadedMessage], summariser: Summariser
) -> list[tuple[list[ThreadedMessage], Summary]]:
    """Each thread with its summary. They are all made before any is printed, so no line runs into the bar."""
    threads: dict[int, list[ThreadedMessage]] = {}
    for threaded in messages:
        threads.setdefault(threaded.thread, []).append(threaded)
    return [(thread, summarise(thread, summariser.analyse(thread))) for thread in threads.values()]
