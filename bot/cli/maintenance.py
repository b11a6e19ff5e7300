"""`unbraid backup`, `erase` and `publish`: what the operator does to the stored history."""

from contextlib import closing
from pathlib import Path

import click

from bot.cli.options import config_file_option, config_option, room_option
from bot.cli.rooms import one_room
from bot.core.config import Config, load_config
from bot.core.services import Services
from bot.history.importing.throttle import WriteThrottle
from bot.threads.access import archive_url
from models.errors import UnbraidError
from models.text import counted, printable_line
from storage import erasure, published, rooms, speakers, threads
from storage.database import Database, chunks
from storage.scrub import back_up

_MESSAGES_AT_ONCE = 500
_THREADS_AT_ONCE = 200


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@config_option
def backup(file: Path, config: Config) -> None:
    """Copy the SQLite database to a new FILE. It is safe while the bot runs, which `cp` is not."""
    # Not migrated: the time for a backup is before an upgrade changes anything.
    with closing(Database(config.storage.url, config.folder)) as database:
        back_up(database, file)
    click.echo(f"Wrote {file}.")


@click.command()
@click.option("--person", metavar="WHO", help="A Matrix user id, or a nick or sender as a log gives it.")
@room_option("Erase this room's messages, threads and ratings.")
@click.option("--imported", is_flag=True, help="With --room: only what `import` and `backfill` brought.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@config_option
def erase(person: str | None, room: str | None, imported: bool, yes: bool, config: Config) -> None:
    """Erase a person's messages in every room and keep later ones out, or erase a room's history.

    It works while the bot runs, which then redacts its own posts that quoted the messages.
    """
    if bool(person) == bool(room):
        raise click.UsageError("Give either --person or --room.")
    if imported and not room:
        raise click.UsageError("--imported goes with --room.")
    with Services(config) as services:
        target = services.transact(lambda connection: one_room(connection, room)) if room else None
        what = printable_line(f"in {target.label}" if target else f"of {person}")
        kind = "imported message" if imported else "message"
        if not yes:
            click.confirm(f"Erase every {kind} {what}? This cannot be undone.", abort=True)
        throttle = WriteThrottle(services)
        if target and imported and throttle.write(rooms.latest_matrix_room, target.id):
            count = sum(iter(lambda: throttle.write(erasure.erase_imported, target.id, _MESSAGES_AT_ONCE), 0))
        elif target:
            # All of an archive is imported.
            count = services.transact(lambda connection: erasure.erase_room(connection, target.id))
        else:
            count = services.transact(lambda connection: erasure.erase_person(connection, person or ""))
        throttle.finish()
        hint = ""
        if person and not count:
            senders = services.transact(lambda connection: speakers.shown_as(connection, person))
            hint = " Later imports keep that name out; check its spelling."
            if senders:
                hint = printable_line(
                    f" That is a display name. Give --person its sender: {', '.join(senders)}"
                )
    click.echo(f"Erased {counted(count, kind)} {what}.{hint}")


@click.command()
@room_option("An imported archive, a published Matrix room, or with --off any room.")
@click.option("--off", is_flag=True, help="Take the room out of the public archive instead.")
@config_file_option
def publish(room: str | None, off: bool, config_file: Path) -> None:
    """Let anyone read an imported archive on the web, without logging in.

    A log from another platform than Matrix is published whole. Of messages from Matrix, only those that
    were world-readable are. Run it again after each import, also into a published Matrix room.
    """
    config = load_config(config_file)
    if not (off or config.web.publish):
        raise UnbraidError(f"The public archive is off. Set publish = true under [web] in {config_file}.")
    with Services(config) as services:
        with services.database.read() as connection:
            target = one_room(connection, room)
            is_live = rooms.latest_matrix_room(connection, target.id)
            is_published = published.includes(connection, target.id)
            numbers = threads.numbers(connection, target.id)
        name, throttle = printable_line(target.label), WriteThrottle(services)
        if off:
            was_on = throttle.write(published.change, room_id=target.id, is_published=False)
            click.echo(f"{name} is no longer public." if was_on else f"{name} was not public.")
            return
        if is_live and not is_published:
            raise UnbraidError(
                f"{name} is on Matrix, so one of its moderators must say {config.bot.prefix}publish on there."
            )
        for some in chunks(numbers, _THREADS_AT_ONCE):
            throttle.write(published.declare_public, target.id, some)
        throttle.finish()
        with services.database.read() as connection:
            public, hidden = published.count_messages(connection, target.id)
        if not public:
            raise UnbraidError(
                f"{name} was not published, since it holds no message that was world-readable."
            )
        throttle.write(published.change, room_id=target.id, is_published=True)
    click.echo(f"Published {counted(public, 'message')} of {name} at {archive_url(config, target.id)}")
    if hidden:
        click.echo(f"Left out {counted(hidden, 'message')} that Matrix did not show to everyone.")
