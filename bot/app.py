"""Starts the bot's loops, and stops them cleanly."""

import asyncio
import logging
import signal
from collections.abc import Awaitable
from contextlib import aclosing, suppress
from functools import partial

from bot.core import housekeeping
from bot.core.faults import Step, keep_running
from bot.core.services import Services
from bot.matrix import crypto
from bot.matrix.connection import MatrixConnection
from bot.matrix.homeserver import Homeserver
from bot.matrix.membership import MembershipQueue, join_configured_rooms
from bot.matrix.receiver import Receiver
from bot.matrix.sender import Sender
from bot.notify.loop import Notifier
from bot.replies.generating import generate_next
from bot.threads.refresh import Refresher
from bot.web.app import serving
from models.errors import UnbraidError
from storage import accounts, scrub
from storage.accounts import Account
from storage.database import Connection, Unavailable
from storage.transfer import restoring

log = logging.getLogger("unbraid")


def set_up_logging() -> None:
    """Only Unbraid's own lines: libraries log whole events and requests, with text and tokens in them."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())
    # A full disk must not turn every log line into a traceback.
    logging.raiseExceptions = False


async def until_stopped(work: Awaitable[None]) -> None:
    """Run until SIGTERM or Ctrl-C."""
    task = asyncio.ensure_future(work)
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


async def run_bot(services: Services, started: float) -> None:
    """Run the bot and the web server until cancelled. Every step is durable, so any moment will do.

    On a first run, commands from before `started` get no answer.
    """
    services.database.claim(services.account)
    services.problems["sync"] = "Starting."
    async with serving(services), aclosing(MatrixConnection(services)) as login:
        account = await _wait_for_turn(services, started)
        try:
            await login.log_in(account)
            await _run_loops(services, login.homeserver, login.crypto)
        finally:
            with suppress(Unavailable):
                await services.on_worker(scrub.scrub, services.database)
    log.info("Stopped.")


async def run_console(services: Services) -> None:
    """Run the web server without the bot, until cancelled."""
    async with serving(services):
        log.info("The console is at %s. `unbraid login` prints a link that logs in.", services.config.web.url)
        await keep_running(services, "states", Refresher(services).step)


async def _wait_for_turn(services: Services, started: float) -> Account:
    """On PostgreSQL another process may be running this account."""

    def register(connection: Connection) -> Account:
        restoring.refuse_unfinished(connection, services.account)
        return accounts.register(connection, services.account, started)

    said = None
    while True:
        try:
            return await services.write(register)
        except Unavailable as error:
            if str(error) != said:
                log.info("%s", said := str(error))
            await asyncio.sleep(1)


async def _run_loops(services: Services, homeserver: Homeserver, keys: crypto.Crypto | None) -> None:
    receiver = Receiver(services, homeserver, keys)
    steps: dict[str, Step] = {
        "sync": receiver.sync,
        "backlog": receiver.process_backlog,
        "outbox": Sender(services, homeserver, keys).send_next,
        "membership_tasks": MembershipQueue(services, homeserver).run_due,
        "states": Refresher(services).step,
        "notifications": Notifier(services).step,
        "scrub": partial(housekeeping.scrub_disk, services),
        "tidy": partial(housekeeping.tidy, services),
    }
    if services.config.llm.url:
        steps["summaries"] = partial(generate_next, services)
    await services.write(join_configured_rooms, services)
    try:
        async with asyncio.TaskGroup() as loops:
            for part, step in steps.items():
                loops.create_task(keep_running(services, part, step))
    except* UnbraidError as errors:
        # Raised here, Python 3.11.2 would wrap it in a group again.
        fatal = errors.exceptions[0]
    finally:
        receiver.stop()
    raise fatal
