"""What a moderator sees of a room's models, and may decide. The console and the API share this."""

from dataclasses import dataclass, replace
from enum import StrEnum

from bot.core.config import Config
from bot.core.faults import log
from bot.threads.corrections import Conflict, Rejected, Unknown
from models.errors import UnbraidError
from models.link.network import Network
from models.measures.satisfaction import Estimate, mean_rating
from models.model import Model
from storage import attempts, room_models, rooms, satisfaction
from storage.attempts import Attempt, Cause, Outcome
from storage.database import Connection
from storage.ids import RoomId
from storage.room_models import ModelAction, ModelSetting
from storage.visibility import Viewer

BASE, PREVIOUS = "base", "previous"

LEARNING_NOW = "This room is being learned already. Wait for that attempt to end."
TURNED_OFF = "The operator has turned learning off (learning.enabled)."
NO_SUCH_MODEL = "This room has no such model, or it is no longer kept."
NO_PREVIOUS = "The base model is in use, so there is nothing to roll back."
IN_USE = "That model is in use already."
OVERRULED = "A moderator chose another model meanwhile."


class Activity(StrEnum):
    AUTOMATIC = "automatic"
    WAITING = "waiting"
    RUNNING = "running"
    PAUSED = "paused"
    OFF = "off"


@dataclass(frozen=True, slots=True)
class Models:
    """The current state of a room's models."""

    base: str
    setting: ModelSetting
    attempts: list[Attempt]
    """Latest first."""
    unloadable: frozenset[int] = frozenset()
    """The attempts whose stored network fails to load. Only `checked` looks for them."""

    @classmethod
    def of(cls, connection: Connection, room_id: RoomId, base: str) -> "Models":
        return cls(base, room_models.setting(connection, room_id), attempts.of_room(connection, room_id))

    @classmethod
    def checked(cls, connection: Connection, room_id: RoomId, base: Model) -> "Models":
        """Like `of`, but it loads each network, as the bot does before it threads with one."""
        models = cls.of(connection, room_id, base.version)
        failed = (each.id for each in models.usable if not _loads(connection, base, each))
        return replace(models, unloadable=frozenset(failed))

    @property
    def usable(self) -> list[Attempt]:
        """The attempts whose network is kept and fits the base model."""
        kept = (each for each in self.attempts if each.has_network and each.base == self.base)
        return [each for each in kept if each.id not in self.unloadable]

    @property
    def own(self) -> Attempt | None:
        """The attempt that made the model in use."""
        return next((each for each in self.usable if each.id == self.setting.attempt_id), None)

    @property
    def in_use(self) -> str:
        return (self.own and self.own.version) or self.base

    @property
    def previous(self) -> Attempt | None:
        """Where a rollback leads: the model that the one in use had to beat. None is the base model."""
        return next((each for each in self.usable if self.own and each.version == self.own.rival), None)

    @property
    def is_set_aside(self) -> bool:
        """The room's model was adapted from another base model."""
        return self.setting.attempt_id is not None and self.own is None

    @property
    def running(self) -> Attempt | None:
        return next((each for each in self.attempts if each.is_running), None)

    def activity(self, *, enabled: bool) -> Activity:
        if self.running:
            return Activity.RUNNING
        if not enabled:
            return Activity.OFF
        if self.setting.wanted:
            return Activity.WAITING
        return Activity.PAUSED if self.setting.paused else Activity.AUTOMATIC


def rated(connection: Connection, room_id: RoomId, viewer: Viewer) -> dict[str, Estimate | None]:
    """The mean rating of the threads that each model made."""
    counts = satisfaction.values_by_model(connection, room_id, viewer)
    return {version: mean_rating(values) for version, values in counts.items()}


def choose(connection: Connection, room_id: RoomId, base: Model, user: Viewer, name: str) -> None:
    """Put a model in use: a version, `BASE` or `PREVIOUS`.

    Any but the newest pauses learning, which would otherwise soon come to much the same model again.
    """
    models = Models.checked(connection, rooms.lock(connection, room_id).id, base)
    if name == PREVIOUS and not models.own:
        raise Rejected(NO_PREVIOUS)
    chosen = next((each for each in models.usable if each.version == name), None)
    if name == PREVIOUS:
        chosen = models.previous
    elif not chosen and name not in (BASE, base.version):
        raise Unknown(NO_SUCH_MODEL)
    if chosen == models.own:
        raise Rejected(IN_USE)
    for each in models.attempts[:1]:
        attempts.end(connection, each.id, Outcome.STOPPED, OVERRULED)
    room_models.use(connection, room_id, chosen.id if chosen else None)
    room_models.change(connection, room_id, paused=chosen != models.usable[0], wanted=None)
    room_models.log(connection, room_id, ModelAction.CHOOSE, user, chosen.version if chosen else base.version)


def ask(connection: Connection, config: Config, room_id: RoomId, base: str, user: Viewer) -> None:
    """Have the bot make an attempt as soon as it can, and go on learning from then on."""
    models = Models.of(connection, rooms.lock(connection, room_id).id, base)
    if not config.learning.enabled:
        raise Rejected(TURNED_OFF)
    if models.running or models.setting.wanted:
        raise Conflict(LEARNING_NOW)
    room_models.change(connection, room_id, paused=False, wanted=Cause.ASKED.value)
    room_models.log(connection, room_id, ModelAction.ASK, user)


def _loads(connection: Connection, base: Model, attempt: Attempt) -> bool:
    try:
        base.network.with_layers(Network.from_bytes(attempts.network(connection, attempt.id) or b""))
    except UnbraidError as error:
        log.info("Model %s of room %s does not load: %s", attempt.version, attempt.room_id, error)
        return False
    return True
