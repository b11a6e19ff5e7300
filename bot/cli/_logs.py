"""The log arguments of the commands that need no database, and the reading of those logs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from bot.core.text import printable_line
from models.errors import UnbraidError

if TYPE_CHECKING:
    from bot.history.readers import LoggedRoom

logs_argument = click.argument(
    "logs", metavar="[LOG]...", nargs=-1, type=click.Path(readable=False, allow_dash=True)
)
one_room_option = click.option(
    "--one-room", is_flag=True, help="Treat all the logs as one room, whatever they are called."
)


@contextmanager
def rooms_in(
    logs: Sequence[str], wanted: Sequence[str] = (), *, one_room: bool = False, strict: bool = False
) -> Iterator[Sequence["LoggedRoom"]]:
    """The chosen rooms that have messages. Problems are printed before the block, and counted after it.

    If a file was refused, the program then exits with status 1.
    """
    from bot.history.readers import ProblemKind, find_sources, read_sources

    if not logs and sys.stdin.isatty():
        raise click.UsageError("Name a log or a folder, or pipe a log in.")
    sources = find_sources(logs or ["-"])
    where = printable_line(
        sources[0].name if len(logs) < 2 and sources and sources[0].named else ", ".join(logs)
    )
    with read_sources(sources, together=one_room) as parsed:
        if len(sources) == parsed.refused == 1:
            raise UnbraidError(printable_line(str(parsed.problems[0])))
        for problem in parsed.problems:
            click.echo(printable_line(str(problem)), err=True)
        if sum(problem.kind is ProblemKind.SKIPPED_FILE for problem in parsed.problems) == len(sources):
            raise UnbraidError(f"Found no chat log in {where}.")
        if strict and (parsed.refused or parsed.bad_lines):
            raise UnbraidError(f"{parsed.totals()} Correct them, or leave out --strict.")
        rooms = _select_rooms([room for room in parsed.rooms if room.messages], wanted)
        if not rooms:
            click.echo(f"Found no chat messages in {where}.", err=True)
        yield rooms
        if totals := parsed.totals():
            click.echo(totals, err=True)
    if parsed.refused:
        sys.exit(1)


def _select_rooms(rooms: Sequence["LoggedRoom"], wanted: Sequence[str]) -> Sequence["LoggedRoom"]:
    def is_called(room: "LoggedRoom", name: str) -> bool:
        names = filter(None, (room.label, room.name, room.key))
        return name.casefold().lstrip("#") in {each.casefold().lstrip("#") for each in names}

    for name in wanted:
        if rooms and not any(is_called(room, name) for room in rooms):
            known = ", ".join(room.label for room in rooms[:30]) + ", …" * (len(rooms) > 30)
            raise UnbraidError(
                printable_line(f"The logs hold no room {name}. Give --room one of these: {known}.")
            )
    return [room for room in rooms if not wanted or any(is_called(room, name) for name in wanted)]
