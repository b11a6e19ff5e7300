"""`unbraid export`: a room's history as a log."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli._options import config_option, one_room, room_option

if TYPE_CHECKING:
    from models.message import Placed


@click.command()
@room_option("Needed if there are several.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["jsonl", "threads"], case_sensitive=False),
    default="jsonl",
    show_default=True,
    help="jsonl: the native log, which import and split read. threads: an object for each thread.",
)
@config_option
def command(room: str | None, form: str, config_file: Path) -> None:
    """Print a room's messages with their threads, as corrected. Erased messages are left out."""
    from contextlib import closing

    from bot.config import load_config
    from bot.printing import records, terminal
    from bot.services import open_database
    from storage import messages, threads

    with closing(open_database(load_config(config_file))) as database, database.read() as connection:
        room_id = one_room(connection, room).id
        if form == "jsonl":
            terminal.write(
                _line(each.placed) for each in messages.every(connection, room_id) if each.message.text
            )
        else:
            views = (
                threads.view(connection, room_id, number, None)
                for number in threads.numbers(connection, room_id)
            )
            terminal.write(
                records.thread_line([each.placed for each in view.messages], view.summary)
                for view in views
                if view
            )


def _line(placed: "Placed") -> str:
    message = placed.message
    record = {
        "id": message.id,
        "time": datetime.fromtimestamp(message.time, UTC).isoformat(timespec="milliseconds"),
        "sender": message.sender,
        "text": message.text,
        "thread": placed.thread,
        "parent": placed.parent,
    }
    given = {"name": message.name, "reply_to": message.reply_to}
    return json.dumps(record | {key: value for key, value in given.items() if value}) + "\n"
