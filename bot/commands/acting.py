"""Does what events ask for: commands, ratings, check marks, and the taking back of each."""

import time

from bot.commands import dispatch, rating, suggesting
from bot.commands.privacy import greeting
from bot.commands.understanding import HINT
from bot.core.faults import log
from bot.core.services import Services
from bot.ingest.actions import Action, CommandRemoved, CommandSent, Joined, Reacted, Remarked
from bot.ingest.events import Reaction, Redaction
from bot.replies.outbox import Audience, Reply, enqueue
from bot.threads.corrections import Corrector, Rejected, Via
from storage import commands, corrections, exclusions, given_words, messages, ratings, roles, rooms, scrub
from storage.database import Connection
from storage.ids import RoomId
from storage.rooms import MatrixRoom, Mode


def act(connection: Connection, services: Services, place: MatrixRoom, action: Action) -> None:
    everyone = Audience.everyone_in(place)
    match action:
        case CommandSent():
            if outcome := dispatch.run(connection, services, place, action):
                services.metrics.commands.labels(action.call.name, outcome).inc()
        case CommandRemoved(message, edit, past) if commands.first_delivery(connection, edit):
            rating.note_edit(connection, message.id, message.sender, "")
            commands.record(connection, message, had_effect=past.had_effect)
        case Reacted(reaction, may_correct):
            rating.react(connection, place, reaction)
            suggesting.react(connection, services, place, reaction)
            if reaction.is_check_mark and may_correct and place.room_id:
                _choose_answer(connection, services, place.room_id, reaction)
        case Redaction(target):
            _take_back(connection, place, target)
        case Joined():
            enqueue(connection, f"{place.matrix_id} greeting", Reply(greeting(services.config)), everyone)
        case Remarked(sent) if time.time() - sent <= dispatch.STALE_SECONDS:
            # Silence would look like a fault. There is at most one hint in ten minutes.
            hint = Reply(HINT.format(prefix=services.config.bot.prefix))
            enqueue(connection, f"{place.matrix_id} hint {sent // dispatch.STALE_SECONDS}", hint, everyone)


def _take_back(connection: Connection, place: MatrixRoom, event_id: str) -> None:
    """A redacted reaction, command or edit of a command may have rated or corrected a thread."""
    edited = commands.edited_by(connection, event_id)
    if edited and ratings.vote_of_event(connection, edited):
        room_id = place.room_id
        earlier = ratings.take_back_edit(
            connection, edited, lambda id: room_id and exclusions.among(connection, room_id, [id])
        )
        commands.set_edit(connection, edited, earlier)
        scrub.request(connection)
    elif ratings.take_back_event(connection, event_id):
        scrub.request(connection)
    if place.room_id and (made := corrections.made_by_event(connection, place.room_id, edited or event_id)):
        given_words.take_back(connection, made)


def _choose_answer(connection: Connection, services: Services, room_id: RoomId, reaction: Reaction) -> None:
    """A ✅ makes a message the answer of its thread. The bot says nothing, whether or not it counts."""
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
        and reaction.user not in roles.ignored_in(connection, room_id)
        # Over federation, a redaction can arrive before its reaction.
        and not exclusions.among(connection, room_id, [reaction.id])
        and commands.first_delivery(connection, reaction.id)
    )
