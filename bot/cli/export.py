"""`unbraid export`: the community's history, to move it, to keep it or to read it."""

from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path

import click

from bot.cli import output, records
from bot.cli.options import config_file_option, format_option, out_option, room_option
from bot.cli.rooms import one_room
from bot.core.analyser import Analyser
from bot.core.config import Config, load_config
from bot.core.services import open_database
from bot.history.exporting import lines, markdown
from bot.threads.views import ThreadView, views_of
from models.errors import UnbraidError
from models.summary import Summariser
from storage import messages, rooms, threads
from storage.database import Connection, Database, chunks
from storage.ids import RoomId
from storage.transfer.dumping import snapshot
from storage.visibility import OPERATOR

_THREADS_AT_ONCE = 100


@click.command()
@room_option("Only this room; log and threads need it if there are several.")
@format_option(
    "jsonl",
    "markdown",
    "log",
    "threads",
    purpose="jsonl: everything, for import. markdown: threads to read. log: only the messages, as the"
    " native log. threads: an object for each thread.",
)
@out_option
@config_file_option
def export(room: str | None, form: str, out: Path | None, config_file: Path) -> None:
    """Print the history with its threads, corrections and ratings. It is safe while the bot runs.

    `unbraid import` brings it back, into SQLite or PostgreSQL. Erased text and secrets are left out.
    """
    config = load_config(config_file)
    with (
        closing(open_database(config)) as database,
        closing(_pieces(database, config, room, form)) as pieces,
    ):
        if out is None:
            output.write_out(pieces, database.file)
        elif out.exists() and any(own and out.samefile(own) for own in (config_file, database.file)):
            raise UnbraidError(f"{out} is the bot's own file. Give --out another name.")
        else:
            output.write_file(out, pieces)


def _pieces(database: Database, config: Config, name: str | None, form: str) -> Generator[str, None, None]:
    with snapshot(database) as connection:
        chosen = rooms.every(connection)
        if name is not None or not chosen or form in ("log", "threads"):
            chosen = [one_room(connection, name)]
        if form == "jsonl":
            yield from lines.export(connection, None if name is None else chosen[0].id)
        elif form == "markdown":
            for room in chosen:
                yield from markdown.room(room.label, _views(connection, config, room.id), config.bot.timezone)
        elif form == "log":
            kept = (each for each in messages.every(connection, chosen[0].id) if not each.erased)
            yield from (lines.log_line(each.threaded) for each in kept)
        else:
            for view in _views(connection, config, chosen[0].id):
                yield records.thread_line([each.threaded for each in view.messages], view.summary)


def _views(connection: Connection, config: Config, room_id: RoomId) -> Iterator[ThreadView]:
    analyser = Analyser(Summariser.load(config.bot.model))
    for some in chunks(threads.numbers(connection, room_id), _THREADS_AT_ONCE):
        yield from views_of(connection, analyser, room_id, some, OPERATOR).values()
