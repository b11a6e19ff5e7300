"""`unbraid split`: thread log files."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli._logs import logs_argument, one_room_option, rooms_in
from bot.cli._methods import method_option, model_option, threading_by
from models.errors import UnbraidError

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
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write a file that only you can read, and that appears once it is complete.",
)
@click.option("--room", "wanted", metavar="ROOM", multiple=True, help="Only this room: its name or its id.")
@one_room_option
@click.option("--strict", is_flag=True, help="Print no threads if a line or a file cannot be read.")
@method_option
@model_option
def command(
    logs: tuple[str, ...],
    form: str,
    out: Path | None,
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
    from bot.cli.printing import output, terminal

    if out and str(out) == "-":
        out = None
    with rooms_in(logs, wanted, one_room=one_room, strict=strict) as rooms:
        if not rooms:
            return
        if out and out.exists() and any(s.path and out.samefile(s.path) for r in rooms for s in r.sources):
            raise UnbraidError(f"{out} is one of the logs. Give --out another name.")
        if form == "jsonl":
            pieces = _message_lines(rooms, method, folder)
        else:
            pieces = _summaries(rooms, form, method, folder, to_terminal=not out and sys.stdout.isatty())
        if out:
            output.write_file(out, pieces)
            click.echo(f"Wrote {out}.", err=True)
        else:
            terminal.write(pieces)


def _message_lines(rooms: Sequence["LoggedRoom"], method: str, folder: Path | None) -> Iterator[str]:
    from bot.cli.printing.records import message_line
    from models.model import Model

    model, thread_log = Model.load(folder), threading_by(method)
    return (message_line(each, room.label) for room in rooms for each in thread_log(model, room.messages))


def _summaries(
    rooms: Sequence["LoggedRoom"], form: str, method: str, folder: Path | None, *, to_terminal: bool
) -> Iterator[str]:
    from bot.cli._summarising import SummariserWithProgress, summarise_threads
    from bot.cli.printing import records, terminal
    from bot.cli.printing.transcript import Transcript
    from bot.core.progress import with_progress
    from models.model import Model
    from models.summary import Summariser

    model, thread_log = Model.load(folder), threading_by(method)

    def threaded_rooms() -> Iterator[tuple[str, list["ThreadedMessage"]]]:
        for room in rooms:
            messages = list(with_progress(thread_log(model, room.messages), len(room.messages), room.label))
            summariser.start_room(room.label, len(messages))
            yield room.label, messages

    with closing(SummariserWithProgress(Summariser.load(folder))) as summariser:
        if form == "html":
            from bot.web.single_page import page, refuse_too_many

            refuse_too_many(sum(len(room.messages) for room in rooms))
            yield from page(threaded_rooms(), summariser)
            return
        width = shutil.get_terminal_size().columns if to_terminal else None
        transcript = Transcript(to_terminal and terminal.wants_colour(), width)
        for index, (label, messages) in enumerate(threaded_rooms()):
            threads = summarise_threads(messages, summariser)
            if form == "threads":
                yield from (records.thread_line(thread, summary, label) for thread, summary in threads)
                continue
            if len(rooms) > 1:
                yield "\n" * bool(index) + transcript.room_heading(label)
            yield from transcript.of(threads)
