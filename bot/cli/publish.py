"""`unbraid publish`: puts an imported archive on the public pages, or takes any room off them."""

from functools import partial
from pathlib import Path

import click

from bot.cli._options import config_option, one_room, room_option
from models.errors import UnbraidError

_THREADS_AT_ONCE = 200


@click.command()
@room_option("The imported archive, or with --off any room.")
@click.option("--off", is_flag=True, help="Take the room out of the public archive instead.")
@config_option
def command(room: str | None, off: bool, config_file: Path) -> None:
    """Let anyone read an imported archive on the web, without logging in.

    A log from Gitter, IRC, Slack or Discord is published whole. Of messages from Matrix, only those that
    were world-readable are. Run it again after you import more into the archive.
    """
    from bot.core.config import load_config
    from bot.core.services import Services
    from bot.core.text import counted, printable_line
    from bot.history.importing.throttle import WriteThrottle
    from bot.threads.access import archive_url
    from storage import published, rooms, threads
    from storage.database import chunks

    config = load_config(config_file)
    if not (off or config.web.publish):
        raise UnbraidError(f"The public archive is off. Set publish = true under [web] in {config_file}.")
    with Services(config) as services:
        with services.database.read() as connection:
            target = one_room(connection, room)
            is_live, numbers = (
                rooms.matrix_rooms_of(connection, target.id),
                threads.numbers(connection, target.id),
            )
        name, throttle = printable_line(target.label), WriteThrottle(services)
        if off:
            was_on = throttle.write(partial(published.change, room_id=target.id, is_published=False))
            click.echo(f"{name} is no longer public." if was_on else f"{name} was not public.")
            return
        if is_live:
            raise UnbraidError(
                f"{name} is on Matrix, so one of its moderators must say {config.bot.prefix}publish on there."
            )
        for some in chunks(numbers, _THREADS_AT_ONCE):
            throttle.write(partial(published.declare_public, room_id=target.id, numbers=some))
        throttle.finish()
        with services.database.read() as connection:
            public, hidden = published.count_messages(connection, target.id)
        if not public:
            raise UnbraidError(
                f"{name} was not published, since it holds no message that was world-readable."
            )
        throttle.write(partial(published.change, room_id=target.id, is_published=True))
    click.echo(f"Published {counted(public, 'message')} of {name} at {archive_url(config, target.id)}")
    if hidden:
        click.echo(f"Left out {counted(hidden, 'message')} that Matrix did not show to everyone.")
