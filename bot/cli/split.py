"""`unbraid split`: thread log files."""

import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli._logs import logs_argument, one_room_option, rooms_in
from bot.cli._methods import method_option, model_option, threading_by

if TYPE_CHECKING:
    from bot.history.readers import LoggedRoom
    from models.message import ThreadedMessage


@click.command()
@logs_argument
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "jsonl", "threads", "html"], case_sensitive=False),
    default="text",
    show_default=True,
    help="text: threads to read. jsonl: an object for each message. threads: an object for each thread. "
    "html: one page with the braid view.",
)
@click.option("--room", "wanted", metavar="ROOM", multiple=True, help="Only this room: its name or its id.")
@one_room_option
@click.option("--strict", is_flag=True, help="Print no threads if a line or a file cannot be read.")
@method_option
@model_option
def command(
    logs: tuple[str, ...],
    form: str,
    wanted: tuple[str, ...],
    one_room: bool,
    strict: bool,
    method: str,
    folder: Path | None,
) -> None:
    """Split chat logs into threads, each room on its own.

    LOG is an IRC log, a Gitter archive, a Matrix export, or JSON Lines with id, time, sender and text;
    or a folder of them; or - for standard input. A bad line is reported, and the rest is read.
    """
    with rooms_in(logs, wanted, one_room=one_room, strict=strict) as rooms:
        if rooms:
            _print(rooms, form, method, folder)


def _print(rooms: Sequence["LoggedRoom"], form: str, method: str, folder: Path | None) -> None:
    from bot.cli.printing import records, terminal
    from bot.core.progress import with_progress
    from models.model import Model
    from models.summary import Summariser

    model, thread_log = Model.load(folder), threading_by(method)

    def placements(room: "LoggedRoom") -> Iterator["ThreadedMessage"]:
        return with_progress(thread_log(model, room.messages), len(room.messages), room.label)

    if form == "jsonl":
        terminal.write(
            records.message_line(threaded, room.label)
            for room in rooms
            for threaded in thread_log(model, room.messages)
        )
    elif form == "html":
        from bot.web.single_page import page, refuse_too_many

        refuse_too_many(sum(len(room.messages) for room in rooms))
        threaded_rooms = ((room.label, list(placements(room))) for room in rooms)
        terminal.write(page(threaded_rooms, Summariser.load(folder)))
    else:
        terminal.write(_threads(((room.label, placements(room)) for room in rooms), len(rooms), form, folder))


def _threads(
    rooms: Iterable[tuple[str, Iterable["ThreadedMessage"]]], count: int, form: str, folder: Path | None
) -> Iterator[str]:
    from bot.cli.printing import records, terminal
    from bot.cli.printing.transcript import Transcript
    from models.summary import summarise
    from models.summary.scorers import scorers_in

    scorers = scorers_in(folder)
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    transcript = Transcript(terminal.wants_colour(), width)
    for place, (label, placements) in enumerate(rooms):
        threads: dict[int, list[ThreadedMessage]] = {}
        for threaded in placements:
            threads.setdefault(threaded.thread, []).append(threaded)
        summarised = ((thread, summarise(thread, scorers=scorers)) for thread in threads.values())
        if form == "threads":
            yield from (records.thread_line(*each, label) for each in summarised)
            continue
        if count > 1:
            yield "\n" * bool(place) + transcript.room_heading(label)
        yield from transcript.of(summarised)
