"""Shows on standard error how far a long job has got."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from models.text import printable_line

T = TypeVar("T")
_WORTH_A_BAR = 5000
_LINE_SECONDS = 10


class ProgressBar:
    """A terminal gets a bar. A pipe or a file gets a line every ten seconds."""

    def __init__(self, doing: str, total: int | None = None, unit: str = "messages") -> None:
        # Rich takes a while to load, and most runs of `split` show no bar.
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress, TextColumn

        self._line = f"{printable_line(doing)}: ", f" of {total:,} {unit}" if total else f" {unit}"
        columns = *Progress.get_default_columns(), MofNCompleteColumn(" of "), TextColumn(unit)
        # It starts no thread of its own, since an import forks while the bar is shown.
        self._bar = Progress(
            *columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False
        )
        self._task = self._bar.add_task(escape(printable_line(doing)), total=total)
        self._seconds = 0.2 if sys.stderr.isatty() else _LINE_SECONDS
        self._due = 0 if sys.stderr.isatty() else time.monotonic() + self._seconds

    def __enter__(self) -> "ProgressBar":
        return self

    def __exit__(self, *_error: object) -> None:
        self.clear()

    def show(self, done: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._seconds
            if sys.stderr.isatty():
                self._bar.start()
                self._bar.update(self._task, completed=done, refresh=True)
            else:
                print(f"{done:,}".join(self._line), file=sys.stderr)

    def clear(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


def with_progress(
    items: Iterable[T], count: int, label: str, unit: str = "messages", least: int = _WORTH_A_BAR
) -> Iterator[T]:
    """The items, with a bar if a person at a terminal would otherwise wait."""
    if count < least or not sys.stderr.isatty():
        yield from items
        return
    with ProgressBar(label, count, unit) as bar:
        for done, item in enumerate(items):
            bar.show(done)
            yield item
