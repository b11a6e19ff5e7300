"""`unbraid backfill`: a room's history from the homeserver."""

import asyncio
import sys
from contextlib import aclosing

import click

from bot.cli.options import lift_option, matrix_config_option, room_option
from bot.cli.output import resumable, say
from bot.cli.rooms import one_room
from bot.core.config import Config
from bot.core.services import Services
from bot.history.importing import workers
from bot.history.importing.backfill import CLOSED, Backfill
from bot.history.importing.throttle import WriteThrottle
from bot.matrix.auth.key_folder import key_folder
from bot.matrix.homeserver import Homeserver
from bot.matrix.membership import resolve
from bot.matrix.transport import Refused
from models.errors import UnbraidError
from storage import accounts, rooms
from storage.database import Connection
from storage.rooms import MatrixRoom


@click.command()
@room_option("Only this room, and not all that the bot is in.")
@click.option("--join", is_flag=True, help="Join the rooms that a room was upgraded from, to read them too.")
@lift_option
@matrix_config_option
def backfill(room: str | None, join: bool, lift: bool, config: Config) -> None:
    """Import all the history that the homeserver shows the bot.

    It is safe to interrupt, to repeat, and while the bot runs.
    """
    with resumable(), Services(config) as services:
        if not asyncio.run(_backfill(services, room, join, lift)):
            sys.exit(1)


async def _backfill(services: Services, name: str | None, join: bool, lift: bool) -> bool:
    """False if the homeserver refused a room."""
    account = await services.read(accounts.get, services.account)
    keys, throttle = key_folder(services.config, services.database), WriteThrottle(services)
    workers.lower_priority(throttle)
    async with (
        aclosing(Homeserver(services.config.matrix, keys)) as homeserver,
        homeserver.borrowed_login(account.device_id if account else None),
    ):
        backfill = Backfill(services, throttle, homeserver, say, join, lift)
        done = [await backfill.run(each) for each in await _chosen(services, homeserver, backfill, name)]
    return all(done)


async def _chosen(
    services: Services, homeserver: Homeserver, backfill: Backfill, name: str | None
) -> list[MatrixRoom]:
    """The latest Matrix room of each room."""

    def known(connection: Connection) -> list[MatrixRoom]:
        if name is None:
            joined = rooms.joined_matrix_rooms(connection, services.account)
            ids = sorted({each.room_id for each in joined if each.room_id})
            return [rooms.live_matrix_room(connection, id) for id in ids]
        on_matrix = (rooms.latest_matrix_room(connection, each.id) for each in rooms.named(connection, name))
        if name.startswith(("!", "#")) and not any(on_matrix):
            return []
        if not (latest := rooms.latest_matrix_room(connection, one_room(connection, name).id)):
            raise UnbraidError(f"{name} is an archive, which no homeserver knows. Name a Matrix room.")
        return [latest]

    if matrix_rooms := await services.read(known):
        return matrix_rooms
    if name is None:
        raise UnbraidError("The bot serves no room yet. Run it and invite it, or give --room '#room:server'.")
    try:
        return [await backfill.adopt((await resolve(homeserver, name))[0])]
    except Refused as refusal:
        raise UnbraidError(CLOSED.format(room=name, refusal=refusal)) from None
