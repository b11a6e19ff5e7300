"""Decides whether a message may be stored, whichever way it comes in."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bot.core.config import Config
from bot.ingest.addressing import CommandParser
from bot.ingest.events import MessageEvent
from models.text import DAY
from storage import accounts, exclusions, people
from storage.database import Connection
from storage.exclusions import Exclusion, Pause
from storage.ids import RoomId
from storage.nicks import names_of_speaker, nicks_of


class SkipReason(StrEnum):
    """Why a message is not stored. Each value is worded to follow a count."""

    DUPLICATE = "stored already"
    OPTED_OUT = "of people who opted out or were erased"
    REDACTED = "redacted"
    PAUSED = "sent during a pause"
    ASSUMED_PAUSE = "from an assumed pause (see --lift-assumed-pause)"
    EXPIRED = "past the retention time"
    COMMAND = "commands to the bot"
    OWN_POST = "the bot's own posts"
    AWAITED = "that the bot has yet to read"
    ENCRYPTED = "encrypted"


@dataclass(frozen=True, slots=True)
class IngestPolicy:
    """What people have asked to keep out. That can change at any moment, so it is loaded for every batch."""

    bots: Collection[str]
    opted_out_until: Mapping[str, float]
    excluded: Mapping[str, Exclusion]
    pauses: Sequence[Pause]
    retention_seconds: float

    @classmethod
    def load(
        cls,
        connection: Connection,
        config: Config,
        room_id: RoomId | None,
        event_ids: Collection[str] = (),
        speakers: Collection[str] | None = None,
        bots: Collection[str] = (),
        *,
        with_pauses: bool = True,
    ) -> "IngestPolicy":
        """It can judge the events with these ids. Naming their speakers, and the bots, saves time."""
        return cls(
            bots or names_of_bots(connection, config),
            people.opted_out_until(connection, speakers),
            exclusions.among(connection, room_id, event_ids) if room_id else {},
            exclusions.pauses_of(connection, room_id) if room_id and with_pauses else [],
            (config.storage.retention_days or math.inf) * DAY,
        )

    def skip_reason(
        self,
        event: MessageEvent,
        commands: CommandParser | None = None,
        *,
        live: bool = False,
        was_away: bool = False,
    ) -> SkipReason | None:
        """A `live` message is judged by whether its room is paused now, and any other by its time.

        No pause is assumed for a time when the bot was away from the room.
        """
        message = event.message
        if event.user in self.bots or event.user.lower() in self.bots:
            return SkipReason.OWN_POST
        if commands and commands.parse(event):
            return SkipReason.COMMAND
        if exclusion := self.excluded.get(message.id):
            return SkipReason[exclusion.name]
        if self.has_opted_out(message.sender, message.time) or self.has_opted_out(event.user, message.time):
            return SkipReason.OPTED_OUT
        for began, ended, is_assumed in self.pauses:
            is_within = ended == math.inf if live else began < message.time < ended
            if is_within and not (is_assumed and was_away):
                return SkipReason.ASSUMED_PAUSE if is_assumed else SkipReason.PAUSED
        return SkipReason.EXPIRED if message.time < time.time() - self.retention_seconds else None

    def has_opted_out(self, speaker: str, moment: float) -> bool:
        """What someone wrote before they opted back in stays out."""
        until = self.opted_out_until
        return bool(until) and any(moment < until.get(name, -math.inf) for name in names_of_speaker(speaker))


def names_of_bots(connection: Connection, config: Config) -> set[str]:
    """The accounts of the Unbraid bots on this database, and the nicks that bridges give them."""
    bots = accounts.every(connection) | {config.matrix.user_id}
    return bots.union(*map(nicks_of, bots))
