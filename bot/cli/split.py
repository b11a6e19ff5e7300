"""`unbraid split`: thread log files."""

import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import click

from bot.cli import output, records
from bot.cli.options import (
    first_pass_option,
    format_option,
    method_option,
    model_option,
    out_option,
    private_option,
)
from bot.core.progress import with_progress
from bot.history.readers import OTHER_FILE, read_sources
from bot.history.readers.parts import plain_name
from bot.history.readers.rooms import LoggedRoom
from bot.history.readers.sources import find_sources
from models import threader
from models.errors import UnbraidError
from models.message import Message, ThreadedMessage
from models.model import Model
from models.text import printable_line

_THREADS_WORTH_A_BAR = 30
Threading = Callable[[Collection[Message]], Iterator[ThreadedMessage]]


def threading(method: str, folder: Path | None, first_pass: bool) -> Threading:
    """What the options of `split` and `eval` ask for."""
    if method == "two-pass":
        from models.research import two_pass

        return partial(two_pass.thread_log, Model.load(folder))
    return partial(threader.thread_log, Model.load(folder), first_pass=first_pass)


def _select_rooms(rooms: Sequence[LoggedRoom], wanted: Sequence[str]) -> Sequence[LoggedRoom]:
    def is_called(room: LoggedRoom, name: str) -> bool:
        names = filter(None, (room.label, room.name, room.key))
        return plain_name(name) in set(map(plain_name, names))

    for name in wanted:
        if rooms and not any(is_called(room, name) for room in rooms):
            known = ", ".join(room.label for room in rooms[:30]) + ", …" * (len(rooms) > 30)
            raise UnbraidError(
                printable_line(f"The logs hold no room {name}. Give --room one of these: {known}.")
            )
    return [room for room in rooms if not wanted or any(is_called(room, name) for name in wanted)]


@click.command()
@click.argument("logs", metavar="[LOG]...", nargs=-1, type=click.Path(readable=False, allow_dash=True))
@format_option(
    "text",
    "jsonl",
    "threads",
    "html",
    purpose="text: threads to read. jsonl: an object for each message. threads: an object for each thread. "
    "html: one page with the braid view.",
)
@out_option
@click.option("--room", "wanted", metavar="ROOM", multiple=True, help="Only this room: its name or its id.")
@click.option("--one-room", is_flag=True, help="Treat all the logs as one room, whatever they are called.")
@click.option("--strict", is_flag=True, help="Print no threads if a line or a file cannot be read.")
@private_option
@method_option
@first_pass_option
@model_option
def split(
    logs: tuple[str, ...],
    form: str,
    out: Path | None,
    wanted: tuple[str, ...],
    one_room: bool,
    strict: bool,
    private: tuple[str, ...],
    method: str,
    first_pass: bool,
    folder: Path | None,
) -> None:
    """Split chat logs into threads, each room on its own.

    LOG is an IRC log, an export of Matrix, Gitter, Slack, Discord or Telegram, or JSON Lines with id, time,
    sender and text; or a folder of them; or - for standard input. A bad line is reported and skipped.
    """
    if not logs and sys.stdin.isatty():
        raise click.UsageError("Name a log or a folder, or pipe a log in.")
    sources = find_sources(logs or ["-"])
    is_one_file = len(logs) < 2 and sources and sources[0].named
    where = printable_line(sources[0].name if is_one_file else ", ".join(logs))
    with read_sources(sources, together=one_room, private=(*private, *wanted)) as parsed:
        output.report_problems(parsed, len(sources))
        if parsed.skipped[OTHER_FILE] == len(sources):
            raise UnbraidError(f"Found no chat log in {where}.")
        if strict and (parsed.refused or parsed.bad_lines):
            raise UnbraidError(f"{parsed.totals()} Correct them, or leave out --strict.")
        if not (rooms := _select_rooms([room for room in parsed.rooms if room.messages], wanted)):
            raise UnbraidError(f"Found no chat messages in {where}. {parsed.totals()}".strip())
        read_from = [*map(Path, logs), *(source.path for room in rooms for source in room.sources)]
        if out and out.exists() and any(each and each.exists() and out.samefile(each) for each in read_from):
            raise UnbraidError(f"{out} is one of the logs. Give --out another name.")
        to_terminal = out is None and sys.stdout.isatty()
        pieces = _pieces(rooms, form, threading(method, folder, first_pass), folder, to_terminal=to_terminal)
        output.write_file(out, pieces) if out else output.write(pieces)
        if totals := parsed.totals():
            click.echo(totals, err=True)
    if parsed.refused:
        sys.exit(1)


def _pieces(
    rooms: Sequence[LoggedRoom], form: str, thread_log: Threading, folder: Path | None, *, to_terminal: bool
) -> Iterator[str]:
    if form == "jsonl":
        for room in rooms:
            yield from (records.message_line(each, room.label) for each in thread_log(room.messages))
        return
    # Imported here, so that `--format jsonl` never waits for ONNX Runtime to load.
    from bot.cli.transcript import Transcript
    from models.summary import Summariser, Summary, summarise

    summariser = Summariser.load(folder)

    def threaded(room: LoggedRoom) -> list[ThreadedMessage]:
        return list(with_progress(thread_log(room.messages), len(room.messages), room.label))

    def summarised(
        label: str, messages: Sequence[ThreadedMessage]
    ) -> list[tuple[list[ThreadedMessage], Summary]]:
        """They are all made before any is printed, so that no line runs into the bar."""
        threads: dict[int, list[ThreadedMessage]] = {}
        for each in messages:
            threads.setdefault(each.thread, []).append(each)
        counted = with_progress(
            threads.values(), len(threads), f"Summarising {label}", "threads", _THREADS_WORTH_A_BAR
        )
        return [(thread, summarise(thread, summariser.analyse(thread))) for thread in counted]

    if form == "html":
        from bot.web.single_page import page, refuse_too_many

        refuse_too_many(sum(len(room.messages) for room in rooms))
        yield from page(((room.label, threaded(room)) for room in rooms), summarised)
        return
    width = shutil.get_terminal_size().columns if to_terminal else None
    colour = to_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    transcript = Transcript(colour, width)
    for index, room in enumerate(rooms):
        threads = summarised(room.label, threaded(room))
        if form == "threads":
            yield from (records.thread_line(thread, summary, room.label) for thread, summary in threads)
            continue
        if len(rooms) > 1:
            yield "\n" * bool(index) + transcript.room_heading(room.label)
        yield from transcript.of(threads)
