"""Tables, colour and buffered writing for standard output."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from itertools import islice


def table(rows: Sequence[Sequence[str]]) -> str:
    """A plain table whose first column is aligned left, and whose other columns are aligned right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            [row[0] + " " * (widths[0] - _width(row[0])), *map(str.rjust, row[1:], widths[1:])]
        ).rstrip()
        for row in rows
    )
    return "\n".join(lines) + "\n"


def _width(cell: str) -> int:
    """The two marks that isolate a right-to-left name take no space."""
    return len(cell) - 2 * cell.count("\u2068")


def wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def write(pieces: Iterable[str]) -> None:
    """Prints the pieces as they come. It flushes, so that a closed pipe raises where Click handles it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    rest = iter(pieces)
    # Pieces are joined, because an unbuffered stream would cost a system call for each.
    while some := list(islice(rest, 1 if sys.stdout.isatty() else 64)):
        sys.stdout.write("".join(some))
    sys.stdout.flush()
