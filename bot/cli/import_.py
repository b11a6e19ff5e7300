"""`unbraid import`: logs into the database."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli._options import config_option, one_room, room_option

if TYPE_CHECKING:
    from storage.database import Connection
    from storage.rooms import Room


@click.command()
@click.argument("logs", metavar="LOG...", nargs=-1, required=True, type=click.Path(path_type=Path))
@room_option("The room that the logs are of; a new name makes an archive that only the operator sees.")
@config_option
def command(logs: tuple[Path, ...], room: str | None, config_file: Path) -> None:
    """Thread chat logs into the database. It is safe to repeat, and while the bot runs.

    Without --room, each log becomes an archive named after its file.
    """
    from functools import partial

    from bot.archives import read_log
    from bot.config import load_config
    from bot.housekeeping import settle_all
    from bot.importing import Import
    from bot.printing.terminal import harmless_line, with_progress
    from bot.services import Services
    from models.errors import UnbraidError
    from models.message import Message

    config = load_config(config_file)
    # All are read first, so that a fault in the last leaves nothing half done.
    by_room: dict[str, list[list[Message]]] = {}
    for path in logs:
        if not (messages := read_log(path)):
            raise UnbraidError(f"{path} holds no messages.")
        by_room.setdefault(room or path.stem, []).append(messages)
    with Services(config) as services:
        for name, its_logs in by_room.items():
            target = services.transact(partial(_target, name=name, named=room is not None))
            work, label = Import(services, target.id, its_logs), harmless_line(target.label)
            count = sum(1 for _ in with_progress(work.run(), len(work.new), label))
            skipped = sum(map(len, its_logs)) - count
            rest = f"; {skipped:,} were there already or are of people who opted out" if skipped else ""
            click.echo(f"Imported {count:,} messages into {label} (room {target.id}){rest}.")
        settle_all(services)


def _target(connection: "Connection", name: str, named: bool) -> "Room":
    """A file's name alone never picks a live room, whose members would then see the log."""
    from bot.matrix.events import storable
    from storage import rooms

    name = storable(name)
    if named and (rooms.named(connection, name) or re.fullmatch(r"!\S+|#\S+:\S+", name)):
        return one_room(connection, name)
    archives = (room for room in rooms.every(connection) if room.name == name)
    known = next((room for room in archives if not rooms.chapters_of(connection, room.id)), None)
    return known or rooms.create(connection, name)
