"""An attempt to learn a room, from its opening to its record. The bot and `unbraid adapt` share this."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from bot.commands.dispatch import parser_for
from bot.core.config import Config
from bot.core.faults import log
from bot.core.services import Services
from bot.core.threaders import model_of
from bot.ingest.events import MessageEvent
from bot.ingest.policy import names_of_bots
from bot.learning.choices import LEARNING_NOW, OVERRULED
from bot.learning.labels import labels_of
from bot.threads.corrections import Conflict
from models.adapt import MOST_MESSAGES, Adaptation, adapt
from models.adapt.evidence import Label
from models.link.network import Network
from models.message import Message
from models.model import Model
from storage import attempts, evidence, room_models, rooms
from storage.attempts import Attempt, Cause, Outcome
from storage.database import Connection, Database, Unavailable
from storage.ids import RoomId
from storage.messages import StoredMessage, first_among

INTERRUPTED = "It was interrupted."
ERASED_MEANWHILE = "What it learned from was erased meanwhile."
ROLLED_BACK = "It came to the very model that a moderator has put aside."
_PAGE = 2000


@dataclass(frozen=True, slots=True)
class TrainingSet:
    """All that `models.adapt.adapt` needs of a room."""

    attempt: Attempt
    base: Model
    messages: list[Message]
    labels: list[Label]
    accounts: dict[str, str]
    """The account behind each relayed speaker, unless it is a configured bridge."""
    current: Network | None

    def learn(self) -> Adaptation:
        return adapt(self.base, self.messages, self.labels, current=self.current, accounts=self.accounts)


@contextmanager
def training_set_of(services: Services, room_id: RoomId) -> Iterator[TrainingSet]:
    """For the operator's command. Call `record` within the block, or the attempt counts as interrupted."""
    attempt = services.transact(partial(begin, base=services.model, room_id=room_id, cause=Cause.COMMAND))
    try:
        with heartbeat(services.database, attempt):
            yield read(services.database, services.config, services.model, attempt)
    finally:
        try:
            services.transact(
                lambda connection: attempts.end(connection, attempt.id, Outcome.STOPPED, INTERRUPTED)
            )
        except Unavailable as error:
            log.warning("Cannot record the end of the attempt. %s", error)


@contextmanager
def heartbeat(database: Database, attempt: Attempt) -> Iterator[None]:
    """Shows other processes that the attempt is alive, since a killed process cannot record its end."""
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(attempts.HEARTBEAT_SECONDS):
            try:
                with database.write(replayable=True) as connection:
                    attempts.record_heartbeat(connection, attempt.id)
            except Unavailable as error:
                log.warning("Cannot record that the attempt is still running. %s", error)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def record(services: Services, training_set: TrainingSet, adaptation: Adaptation) -> Attempt | None:
    """`finish`, in a transaction of its own."""
    return services.transact(
        partial(finish, base=training_set.base, begun=training_set.attempt, adaptation=adaptation)
    )


def begin(connection: Connection, base: Model, room_id: RoomId, cause: Cause) -> Attempt:
    """Open an attempt before anything is read, so that each erasure from now on reaches it."""
    room = rooms.lock(connection, room_id)
    known = attempts.of_room(connection, room_id)
    if any(each.is_running for each in known):
        raise Conflict(LEARNING_NOW)
    if cause is not Cause.COMMAND and room_models.setting(connection, room_id).paused:
        raise Conflict(OVERRULED)
    for lost in known[:1]:
        attempts.end(connection, lost.id, Outcome.STOPPED, INTERRUPTED)
    if cause is Cause.COMMAND:
        room_models.change(connection, room_id, paused=False)
    own = room_models.in_use(connection, room_id, base.version)
    # A model that is about to be erased need not be beaten.
    lasting = own and any(each.id == own.attempt_id and each.erase_by is None for each in known)
    first = min(evidence.start_of_latest(connection, room_id, MOST_MESSAGES), room.next_position)
    rival = own.version if own and lasting else base.version
    return attempts.add(connection, room_id, cause, range(first, room.next_position), base.version, rival)


def read(database: Database, config: Config, base: Model, attempt: Attempt) -> TrainingSet:
    """In short transactions, since a long one would keep SQLite's files from being scrubbed."""
    with database.read() as connection:
        bots, commands = names_of_bots(connection, config), parser_for(connection, config, attempt.room_id)
        rival = model_of(connection, base, attempt.room_id) if attempt.rival != base.version else base
    positions = range(attempt.first_position, attempt.horizon)
    # An imported log may have brought the bot's posts, and commands to it.
    chat = [
        each
        for each in _messages(database, positions)
        if each.user not in bots and not commands.parse(MessageEvent(each.message, each.user))
    ]
    messages = [each.message for each in chat]
    with database.read() as connection:
        labels = labels_of(connection, attempt.room_id, positions, {each.id for each in messages})
    relayed = {
        each.message.sender: each.user
        for each in chat
        if each.message.sender != each.user and each.user not in config.learning.bridges
    }
    return TrainingSet(attempt, base, messages, labels, relayed, None if rival is base else rival.network)


def finish(connection: Connection, base: Model, begun: Attempt, adaptation: Adaptation) -> Attempt | None:
    """Record the result, and put a better model in use unless a moderator or an erasure came between.

    Returns the record, or None if the whole room was erased.
    """
    room_id, network = rooms.lock(connection, begun.room_id).id, adaptation.network
    attempt = attempts.get(connection, begun.id)
    if attempt is None or attempt.outcome != Outcome.RUNNING:
        return attempt
    if attempt.erase_by is not None and attempt.erase_by <= time.time():
        attempts.end(connection, attempt.id, Outcome.STOPPED, ERASED_MEANWHILE)
        room_models.change(connection, room_id, wanted=Cause.ERASURE.value)
        return attempts.get(connection, attempt.id)
    version, reason = base.with_network(network).version if network else None, adaptation.reason
    kept = [each for each in attempts.of_room(connection, room_id) if each.has_network]
    if any(each.version == version and each.erase_by is None for each in kept):
        network, version, reason = None, None, ROLLED_BACK
    attempts.end(
        connection,
        attempt.id,
        Outcome.ADOPTED if network else Outcome.REJECTED,
        reason,
        version=version,
        labels={source.value: count for source, count in adaptation.labels.items()},
        people=adaptation.people,
        held_out=adaptation.held_out,
        right_before=adaptation.before,
        right_after=adaptation.after,
    )
    if network:
        attempts.add_network(connection, attempt, network.to_bytes())
        room_models.use(connection, room_id, attempt.id)
    # What was outdated when this began has now had its chance of a successor.
    for each in kept:
        if each.erase_by is not None and attempt.erase_by is None and each.version != attempt.rival:
            room_models.erase(connection, each)
    room_models.change(connection, room_id, wanted=None)
    return attempts.get(connection, attempt.id)


def _messages(database: Database, positions: range) -> Iterator[StoredMessage]:
    while positions:
        with database.read() as connection:
            page = first_among(connection, positions, _PAGE)
        yield from page
        positions = range(page[-1].position + 1 if page else positions.stop, positions.stop)
