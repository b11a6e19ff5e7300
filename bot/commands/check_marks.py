"""A ✅ on a message makes it the answer of its thread. The bot says nothing, whether or not it counts."""

import logging

from bot.core.services import Services
from bot.ingest.events import Reaction
from bot.threads.corrections import Corrector, Rejected, Via
from storage import commands, exclusions, ignored, messages, rooms
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import Mode

log = logging.getLogger("unbraid")


def is_check_mark(reaction: Reaction) -> bool:
    return reaction.key.rstrip("\ufe0e\ufe0f") == "✅"


def choose_answer(connection: Connection, services: Services, room_id: RoomId, reaction: Reaction) -> None:
    stored = messages.find(connection, room_id, reaction.target, reaction.user)
    if stored is None or stored.erased or not _counts(connection, room_id, reaction):
        return
    corrector = Corrector(connection, services, room_id, reaction.user, Via.CHAT, event_id=reaction.id)
    try:
        corrector.mark_answer(stored)
    except Rejected as rejection:
        log.debug("The reaction %s chose no answer: %s", reaction.id, rejection)


def _counts(connection: Connection, room_id: RoomId, reaction: Reaction) -> bool:
    latest = messages.latest_message(connection, room_id, reaction.user, by=reaction.user, live=True)
    # A reaction does not say who is behind it, and relay bots often have a moderator's power.
    is_relay = latest is not None and latest.message.sender != latest.user
    return (
        not is_relay
        and rooms.lock(connection, room_id).mode != Mode.PAUSED
        and reaction.user not in ignored.of_room(connection, room_id)
        # Over federation, a redaction can arrive before its reaction.
        and not exclusions.among(connection, room_id, [reaction.id])
        and commands.first_delivery(connection, reaction.id)
    )
