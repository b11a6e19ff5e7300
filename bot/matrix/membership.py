"""Joins and leaves rooms, and tries again: a join over federation often fails at first."""

import time

from bot.core.faults import log, pause_after, wait_for
from bot.core.json_fields import id_at, list_at
from bot.core.services import Services
from bot.matrix.homeserver import Homeserver
from bot.matrix.transport import Refused, Unreachable
from storage import accounts, rooms
from storage.accounts import MembershipAction, MembershipTask
from storage.database import Connection

_MAX_REFUSALS = 6
_GIVE_UP_SECONDS = 24 * 3600


async def resolve(homeserver: Homeserver, room: str) -> tuple[str, list[str]]:
    """The id of a room that is given by id or alias, and servers through which to join it."""
    if not room.startswith("#"):
        return room, list(filter(None, [room.partition(":")[2]]))
    found = await homeserver.request("GET", "directory", "room", room)
    return id_at(found, "room_id"), [id_at(server) for server in list_at(found, "servers")[:3]]


def join_configured_rooms(connection: Connection, services: Services) -> None:
    for room in services.config.matrix.rooms:
        accounts.add_task(connection, services.account, room, MembershipAction.JOIN, [])


class MembershipQueue:
    def __init__(self, services: Services, homeserver: Homeserver) -> None:
        self._services = services
        self._homeserver = homeserver
        self._signals = services.signals
        self._failures: dict[tuple[str, float], tuple[int, float]] = {}
        """For each task that fails: how often, and when to try it again."""

    async def run_due(self) -> None:
        await self._signals.synced.wait()
        membership_tasks = await self._services.write(accounts.tasks_of, self._services.account)
        failures, self._failures = self._failures, {}
        for task in membership_tasks:
            key = task.target, task.time
            count, due = failures.get(key, (0, 0.0))
            if due <= time.time():
                pause = await self._try(task, count)
                if pause is None:
                    continue
                count, due = count + 1, time.time() + pause
            self._failures[key] = count, due
        await wait_for(
            self._signals.membership_tasks,
            min([10, *(due - time.time() for _, due in self._failures.values())]),
        )

    async def _try(self, task: MembershipTask, failures: int) -> float | None:
        """How long to wait before another try; None if the task is over."""
        joining, entered = task.action == MembershipAction.JOIN, False
        try:
            if joining:
                entered = await self._join(task)
            else:
                await self._homeserver.request("POST", "rooms", task.target, "leave", body={})
        except Unreachable as error:
            if time.time() - task.time < _GIVE_UP_SECONDS:
                if failures == _MAX_REFUSALS and not error.retry_after:
                    log.warning("Cannot %s %s yet. %s", task.action, task.target, error)
                return error.retry_after or pause_after(failures) * (1 + failures // 10)
        except Refused as refusal:
            if joining and not failures:
                log.warning("Cannot join %s (%s). Check the name, or invite the bot.", task.target, refusal)
            if joining and failures < _MAX_REFUSALS:
                return pause_after(failures + 1)
        await self._services.write(_finish, task, entered)
        return None

    async def _join(self, task: MembershipTask) -> bool:
        matrix_id, servers = await resolve(self._homeserver, task.target)
        matrix_room = await self._services.read(rooms.find_matrix_room, matrix_id)
        if matrix_room and matrix_room.joined and not task.via:
            return False
        # Older servers know only the second spelling.
        via = list(dict.fromkeys(task.via + servers))
        await self._homeserver.request(
            "POST", "join", matrix_id, query={"via": via, "server_name": via}, body={}
        )
        return True


def _finish(connection: Connection, task: MembershipTask, entered: bool) -> None:
    """The room's first sync must still learn that it is a direct chat, unless it has come already."""
    if accounts.take_task(connection, task.account, task.target, task.time) and entered and task.peer:
        accounts.add_task(connection, task.account, task.target, MembershipAction.ENTER, [], task.peer)
