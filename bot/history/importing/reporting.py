"""What the operator is told when an import ends, or is interrupted."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import click

from bot.core.text import counted, printable_line
from bot.history.importing.log import ImportCounts
from bot.ingest.policy import SkipReason
from storage.rooms import Room

INTERRUPTED = "Interrupted. What was stored stays; run the same command to go on."
_STATUS_OF_SIGINT = 130


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        click.echo(INTERRUPTED, err=True)
        sys.exit(_STATUS_OF_SIGINT)


def outcome(room: Room, counts: ImportCounts) -> str:
    return _counts(counts, f"{printable_line(room.label)} (room {room.id})")


def grand_total(rooms: int, counts: ImportCounts) -> str:
    return _counts(counts, f"{rooms:,} rooms in all")


def about_archives(ids: Collection[int]) -> str:
    which = f"Room {min(ids)} is an archive" if len(ids) == 1 else f"{len(ids):,} of those are archives"
    return f"{which}, which only the operator sees. To add history to a live room, name that with --room."


def _counts(counts: ImportCounts, where: str) -> str:
    line = f"Imported {counted(counts.stored, 'message')} into {where}."
    rest = ", ".join(
        f"{counts.skipped[reason]:,} {reason}" for reason in SkipReason if counts.skipped[reason]
    )
    return f"{line} Left out: {rest}." if rest else line
