"""Where a command's result goes: standard output, or a file that appears whole or not at all."""

import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import click

from bot.history.readers import ParsedLogs
from models.errors import UnbraidError
from models.text import printable_line

INTERRUPTED = "Interrupted. What was stored stays; run the same command to go on."
_STATUS_OF_SIGINT = 130


def say(line: str, *, err: bool = False) -> None:
    """Prints a line that may hold people's words or names."""
    click.echo(printable_line(line), err=err)


def write(pieces: Iterable[str]) -> None:
    """Prints the pieces as they come. It flushes, so that a closed pipe raises where Click handles it."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    rest = iter(pieces)
    # Pieces are joined, because an unbuffered stream would cost a system call for each.
    while some := list(islice(rest, 1 if sys.stdout.isatty() else 64)):
        sys.stdout.write("".join(some))
    sys.stdout.flush()


def write_file(path: Path, pieces: Iterable[str]) -> None:
    """Only its owner can read it. An older file stays until the new one is complete and on the disk."""
    target = path.resolve()
    try:
        if target.exists() and not target.is_file():
            raise UnbraidError(f"{path} is not a file. Give --out a file's name, or leave it out to print.")
        handle, name = tempfile.mkstemp(".partial", f".{target.name[:40]}.", target.parent)
        try:
            with os.fdopen(handle, "w", encoding="utf-8", errors="replace") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(handle)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise UnbraidError(f"Cannot write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}.", err=True)


def write_out(pieces: Iterable[str], sqlite_file: Path | None) -> None:
    """A pipe or a pager may stop reading, and while a snapshot of SQLite is open the bot cannot scrub it.

    So for those the pieces first go to a nameless file beside the database.
    """
    try:
        if sqlite_file is None or _prints_to_a_file():
            return write(pieces)
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=sqlite_file.parent) as spool:
            spool.writelines(pieces)
            spool.seek(0)
            return write(spool)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnbraidError(f"Cannot write the export: {error.strerror}.") from None


def _prints_to_a_file() -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return False


def report_problems(parsed: ParsedLogs, files: int) -> None:
    """Print what could not be read. If the only file was refused, that is an error."""
    if files == parsed.refused == 1:
        raise UnbraidError(printable_line(str(parsed.problems[0])))
    for problem in parsed.problems:
        say(str(problem), err=True)


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo(INTERRUPTED, err=True)
        sys.exit(_STATUS_OF_SIGINT)
