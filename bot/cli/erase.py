"""`unbraid erase`: the operator's erasure of a person or a room."""

from functools import partial
from pathlib import Path

import click

from bot.cli._options import config_option, one_room, room_option

_AT_ONCE = 500


@click.command()
@click.option("--person", metavar="WHO", help="A Matrix user id, or a nick or sender as a log gives it.")
@room_option("Erase this room's messages, threads and ratings.")
@click.option("--imported", is_flag=True, help="With --room: only what `import` and `backfill` brought.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@config_option
def command(person: str | None, room: str | None, imported: bool, yes: bool, config_file: Path) -> None:
    """Erase a person's messages in every room and keep later ones out, or erase a room's history.

    It works while the bot runs, which then redacts its own posts that quoted the messages.
    """
    from bot.core.config import load_config
    from bot.core.services import Services
    from bot.core.text import counted, printable_line
    from bot.history.importing.throttle import WriteThrottle
    from storage import erasure, rooms

    if bool(person) == bool(room):
        raise click.UsageError("Give either --person or --room.")
    if imported and not room:
        raise click.UsageError("--imported goes with --room.")
    with Services(load_config(config_file)) as services:
        target = services.transact(lambda connection: one_room(connection, room)) if room else None
        what = printable_line(f"in {target.label}" if target else f"of {person}")
        kind = "imported message" if imported else "message"
        if not yes:
            click.confirm(f"Erase every {kind} {what}? This cannot be undone.", abort=True)
        throttle = WriteThrottle(services)
        if target and imported and services.transact(partial(rooms.matrix_rooms_of, room_id=target.id)):
            some = partial(erasure.erase_imported, room_id=target.id, limit=_AT_ONCE)
            count = sum(iter(lambda: throttle.write(some), 0))
        elif target:
            # All of an archive is imported.
            count = services.transact(lambda connection: erasure.erase_room(connection, target.id))
        else:
            count = services.transact(lambda connection: erasure.erase_person(connection, person or ""))
        throttle.finish()
    hint = " Later imports keep that name out; check its spelling." if person and not count else ""
    click.echo(f"Erased {counted(count, kind)} {what}.{hint}")
