"""`unbraid split`: thread a log file."""

import shutil
import sys
from pathlib import Path

import click

from bot.cli._methods import method_option, model_option, threading_by


@click.command()
@click.argument("log", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["text", "jsonl", "threads"], case_sensitive=False),
    default="text",
    show_default=True,
    help="text: threads to read. jsonl: an object for each message. threads: an object for each thread.",
)
@method_option
@model_option
def command(log: Path, form: str, method: str, folder: Path | None) -> None:
    """Split a chat log into threads.

    LOG is an IRC log, a Gitter archive, a Matrix export, or JSON Lines with id, time, sender and text.
    """
    from bot.archives import read_log
    from bot.printing import records, terminal
    from bot.printing.transcript import Transcript
    from models.message import Placed
    from models.model import Model
    from models.summary import summarise
    from models.summary.scorers import scorers_in

    messages = read_log(log)
    if not messages:
        click.echo(f"{log} holds no chat messages.", err=True)
        return
    placements = threading_by(method)(Model.load(folder), messages)
    if form == "jsonl":
        terminal.write(map(records.message_line, placements))
        return
    scorers = scorers_in(folder)
    threads: dict[int, list[Placed]] = {}
    for placed in terminal.with_progress(placements, len(messages), "Threading"):
        threads.setdefault(placed.thread, []).append(placed)
    summarised = ((thread, summarise(thread, scorers=scorers)) for thread in threads.values())
    if form == "threads":
        terminal.write(records.thread_line(*each) for each in summarised)
    else:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        terminal.write(Transcript(terminal.wants_colour(), width).of(summarised))
