"""Joins and leaves rooms, and tries again: a join over federation often fails at first."""

import logging
import time
from functools import partial

from bot.faults import pause_after, wait_for
from bot.matrix.errors import Refused, Unreachable
from bot.matrix.events import id_at, list_at
from bot.matrix.homeserver import Homeserver
from bot.matrix.signals import Signals
from bot.services import Services
from storage import accounts, rooms
from storage.accounts import Action, Errand
from storage.database import Connection

log = logging.getLogger("unbraid")

_MOST_REFUSALS = 6
_GIVE_UP_SECONDS = 24 * 3600


async def resolve(homeserver: Homeserver, room: str) -> tuple[str, list[str]]:
    """The id of a room that is given by id or alias, and servers through which to join it."""
    if not room.startswith("#"):
        return room, list(filter(None, [room.partition(":")[2]]))
    found = await homeserver.request("GET", "directory", "room", room)
    return id_at(found, "room_id"), [id_at(server) for server in list_at(found, "servers")[:3]]


def join_configured_rooms(connection: Connection, services: Services) -> None:
    for room in services.config.matrix.rooms:
        accounts.add_errand(connection, services.account, room, Action.JOIN, [])


class Errands:
    def __init__(self, services: Services, homeserver: Homeserver, signals: Signals) -> None:
        self._services = services
        self._homeserver = homeserver
        self._signals = signals
        self._failures: dict[tuple[str, float], tuple[int, float]] = {}
        """For each errand that fails: how often, and when to try it again."""

    async def run_due(self) -> None:
        await self._signals.in_step.wait()
        errands = await self._services.write(partial(accounts.errands_of, account=self._services.account))
        failures, self._failures = self._failures, {}
        for errand in errands:
            key = errand.target, errand.time
            count, due = failures.get(key, (0, 0.0))
            if due <= time.time():
                pause = await self._try(errand, count)
                if pause is None:
                    continue
                count, due = count + 1, time.time() + pause
            self._failures[key] = count, due
        await wait_for(
            self._signals.errands, min([10, *(due - time.time() for _, due in self._failures.values())])
        )

    async def _try(self, errand: Errand, failures: int) -> float | None:
        """How long to wait before another try; None if the errand is over."""
        joining, entered = errand.action == Action.JOIN, False
        try:
            if joining:
                entered = await self._join(errand)
            else:
                await self._homeserver.request("POST", "rooms", errand.target, "leave", body={})
        except Unreachable as error:
            if time.time() - errand.time < _GIVE_UP_SECONDS:
                if failures == _MOST_REFUSALS and not error.retry_after:
                    log.warning("Cannot %s %s yet. %s", errand.action, errand.target, error)
                return error.retry_after or pause_after(failures) * (1 + failures // 10)
        except Refused as refusal:
            if joining and not failures:
                log.warning("Cannot join %s (%s). Check the name, or invite the bot.", errand.target, refusal)
            if joining and failures < _MOST_REFUSALS:
                return pause_after(failures + 1)
        await self._services.write(partial(_finish, errand=errand, entered=entered))
        return None

    async def _join(self, errand: Errand) -> bool:
        matrix_id, servers = await resolve(self._homeserver, errand.target)
        chapter = await self._services.read(partial(rooms.find_chapter, matrix_id=matrix_id))
        if chapter and chapter.joined and not errand.via:
            return False
        # Older servers know only the second spelling.
        via = list(dict.fromkeys(errand.via + servers))
        await self._homeserver.request(
            "POST", "join", matrix_id, query={"via": via, "server_name": via}, body={}
        )
        return True


def _finish(connection: Connection, errand: Errand, entered: bool) -> None:
    """The room's first sync must still learn that it is a direct chat, unless it has come already."""
    if (
        accounts.take_errand(connection, errand.account, errand.target, time=errand.time)
        and entered
        and errand.peer
    ):
        accounts.add_errand(connection, errand.account, errand.target, Action.ENTER, [], errand.peer)
