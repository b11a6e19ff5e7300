"""Where an export goes: a file that appears whole or not at all, or standard output."""

import os
import stat
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from bot.cli.printing import terminal
from models.errors import UnbraidError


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


def write_out(pieces: Iterable[str], sqlite_file: Path | None) -> None:
    """A pipe or a pager may stop reading, and while a snapshot of SQLite is open the bot cannot scrub it.

    So for those the pieces first go to a nameless file beside the database.
    """
    try:
        if sqlite_file is None or _prints_to_a_file():
            return terminal.write(pieces)
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=sqlite_file.parent) as spool:
            spool.writelines(pieces)
            spool.seek(0)
            return terminal.write(spool)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UnbraidError(f"Cannot write the export: {error.strerror}.") from None


def _prints_to_a_file() -> bool:
    with suppress(OSError):
        return stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    return False
