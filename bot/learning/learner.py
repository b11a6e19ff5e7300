"""The bot's loop that learns its rooms, one at a time."""

import logging
import time
from collections import deque
from functools import partial

from bot.core.faults import describe
from bot.core.services import Services
from bot.learning import schedule, training
from bot.learning.process import Failed, learn_in_subprocess
from bot.threads.corrections import Conflict
from storage import attempts, room_models, rooms
from storage.attempts import Attempt, Cause, Outcome
from storage.database import Connection, Unavailable
from storage.ids import RoomId

log = logging.getLogger("unbraid")

FAILED = "It failed. The operator's log says why."
SURVEY_SECONDS = 600
_TICK_SECONDS = 2.0
_BETWEEN_ROOMS = 0.1


class Learner:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._base = services.model
        self._rooms_to_check: deque[RoomId] = deque()
        self._next_check = 0.0
        self._may_have_open_attempt = True

    async def step(self) -> float:
        await self.close_attempt()
        if due := await self._services.read(self._next_due):
            self._may_have_open_attempt = True
            await self._attempt(*due)
            self._may_have_open_attempt = False
        return _BETWEEN_ROOMS if self._rooms_to_check else _TICK_SECONDS

    async def close_attempt(self) -> None:
        """End the record of an attempt that a stop, a crash or an outage cut short."""
        if self._may_have_open_attempt:
            await self._services.write(self._close)
            self._may_have_open_attempt = False

    def _close(self, connection: Connection) -> None:
        for attempt in attempts.where(connection, attempts.IS_OPEN):
            ours = schedule.is_responsible_for(connection, attempt.room_id, self._services.account)
            if not attempt.is_running or (ours and attempt.cause != Cause.COMMAND):
                attempts.end(connection, attempt.id, Outcome.STOPPED, training.INTERRUPTED)

    def _next_due(self, connection: Connection) -> tuple[RoomId, Cause] | None:
        account, base = self._services.account, self._base.version
        if urgent := schedule.urgent(connection, account, base):
            return urgent
        if not self._rooms_to_check and time.monotonic() >= self._next_check:
            self._rooms_to_check.extend(schedule.served(connection, account))
            self._next_check = time.monotonic() + SURVEY_SECONDS
        if self._rooms_to_check and schedule.is_due(
            connection, room_id := self._rooms_to_check.popleft(), base
        ):
            return room_id, Cause.LABELS
        return None

    async def _attempt(self, room_id: RoomId, cause: Cause) -> None:
        services, metrics = self._services, self._services.metrics
        try:
            begun = await services.write(
                partial(training.begin, base=self._base, room_id=room_id, cause=cause)
            )
        except Conflict as conflict:
            log.info("Not learning room %s now. %s", room_id, conflict)
            return
        try:
            with (
                metrics.learning.track_inprogress(),
                metrics.learning_seconds.time(),
                training.heartbeat(services.database, begun),
            ):
                adaptation = await learn_in_subprocess(services.config, begun)
            finish = partial(training.finish, base=self._base, begun=begun, adaptation=adaptation)
            ended = await services.write(finish)
        except Unavailable:
            raise
        except Exception as error:
            # Recorded, so that the room rests and the fault does not come round again at once.
            failure = error if isinstance(error, Failed) else describe(error)
            log.warning("Cannot learn room %s, which keeps its model. %s", room_id, failure)
            metrics.attempts.labels(Outcome.FAILED.value).inc()
            await services.write(partial(_record_failure, attempt=begun))
            return
        if ended:
            metrics.attempts.labels(ended.outcome).inc()
            log.info("Learning room %s: %s", room_id, _outcome_text(ended))


def _record_failure(connection: Connection, attempt: Attempt) -> None:
    rooms.lock(connection, attempt.room_id)
    attempts.end(connection, attempt.id, Outcome.FAILED, FAILED)
    room_models.change(connection, attempt.room_id, wanted=None)


def _outcome_text(attempt: Attempt) -> str:
    outcome = f"model {attempt.version} is in use" if attempt.version else "no new model"
    return f"{outcome}, after {time.time() - attempt.started:.0f} s. {attempt.reason}"
