"""Opens direct chats, and tells people in the room that their answer is there or cannot reach them."""

import time

from cachetools import TTLCache

from bot.core.faults import log
from bot.core.json_fields import Json, id_at, list_at
from bot.core.services import Services
from bot.matrix.batch import DIRECT_MARK
from bot.matrix.homeserver import Homeserver
from bot.matrix.reactions import ReactionQueue
from bot.matrix.transport import Refused, Unreachable
from bot.replies.outbox import ORIGIN, Audience, Reply, enqueue
from models.text import DAY
from storage import people, posts, rooms
from storage.database import Connection
from storage.ids import PostId
from storage.people import Presence
from storage.posts import OutboxEntry, Priority
from storage.rooms import Mode

INVITED = "I am answering you in a direct chat. Please accept my invitation to read it."
CANNOT_INVITE = (
    "That answer has to go by direct chat, but I could not invite you. Your account may block invitations."
    " Please start a direct chat with me, and ask again there."
)
MUST_WAIT = (
    "That answer has to go by direct chat, and my server lets me open only a few of those at a time."
    " Start a direct chat with me to get it at once, or wait some minutes for my invitation."
)
_AS_REACTION = {
    INVITED: "📬 See my invitation",
    CANNOT_INVITE: "🚫 I cannot invite you",
    MUST_WAIT: "⏳ Start a direct chat with me",
}
"""In private mode the bot posts nothing in the room, and reacts to the command instead."""
_REMINDER_SECONDS = 60
_WORTH_TELLING, _LOOK_AGAIN = 10, 2
"""Seconds. Someone who must wait that long may open the chat themselves, which should be noticed soon."""
_MAX_REMEMBERED = 10_000


class DirectChats:
    def __init__(self, services: Services, homeserver: Homeserver, reactions: ReactionQueue) -> None:
        self._services = services
        self._homeserver = homeserver
        self._reactions = reactions
        self._uninvited: dict[tuple[str, bool], str] = {}
        """Rooms whose invitation is yet to succeed. Another try uses the same room."""
        self._told: TTLCache[str, bool] = TTLCache(_MAX_REMEMBERED, _REMINDER_SECONDS)
        self._told_to_wait: TTLCache[PostId, bool] = TTLCache(_MAX_REMEMBERED, DAY)
        self._limited_until = 0.0

    async def open(self, waiting: OutboxEntry, content: Json) -> None:
        """It is encrypted only for an answer from an encrypted room: bridged people could not read it."""
        key = peer, _ = waiting.asker, waiting.needs_encryption
        if key not in self._uninvited:
            await self._create(waiting, content)
        # Some servers report no failure of the invitation that goes with a new room.
        if not await self._membership(self._uninvited[key], peer):
            await self._homeserver.request(
                "POST", "rooms", self._uninvited[key], "invite", body={"user_id": peer}
            )
        await self._services.write(self._register, waiting, self._uninvited[key])
        del self._uninvited[key]
        self._told[peer] = True
        await self._tell(content, INVITED)

    async def remind(self, peer: str, content: Json) -> None:
        """An answer went to a direct chat whose invitation is still open."""
        if peer not in self._told:
            self._told[peer] = True
            await self._tell(content, INVITED)

    async def give_up(self, waiting: OutboxEntry, content: Json) -> None:
        """Drop what waits for this person, tell them, and leave the empty room."""
        services = self._services
        dropped = await services.write(posts.discard_for_direct_chat, services.account, waiting.asker)
        services.metrics.posts.labels("dropped").inc(dropped)
        await self._tell(content, CANNOT_INVITE)
        if matrix_id := self._uninvited.get(key := (waiting.asker, waiting.needs_encryption)):
            try:
                await self._homeserver.request("POST", "rooms", matrix_id, "leave", body={})
            except Unreachable as error:
                return log.warning("Cannot leave the empty room %s, and will reuse it. %s", matrix_id, error)
            except Refused as refusal:
                log.warning("Cannot leave the empty room %s (%s).", matrix_id, refusal)
            del self._uninvited[key]
        return None

    async def _create(self, waiting: OutboxEntry, content: Json) -> None:
        """Only an invitation that goes with the new room can mark it as direct, and reach any server."""
        key = peer, encrypted = waiting.asker, waiting.needs_encryption
        encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
        body = {
            "preset": "private_chat",
            "invite": [peer],
            "is_direct": True,
            "creation_content": {DIRECT_MARK: peer},
            "initial_state": [encryption] if encrypted else [],
            # Nobody can invite a third reader.
            "power_level_content_override": {"invite": 100},
        }
        if time.time() >= self._limited_until:
            try:
                self._uninvited[key] = id_at(
                    await self._homeserver.request("POST", "createRoom", body=body), "room_id"
                )
                return
            except (Refused, Unreachable) as error:
                if not (isinstance(error, Unreachable) and error.retry_after):
                    if left_behind := await self._left_behind(peer):
                        self._uninvited[key] = left_behind
                    raise
                self._limited_until = time.time() + error.retry_after
        wait = max(self._limited_until - time.time(), 0.1)
        if wait > _WORTH_TELLING and waiting.post_id not in self._told_to_wait:
            self._told_to_wait[waiting.post_id] = True
            await self._tell(content, MUST_WAIT)
        is_awaited = waiting.priority == Priority.REPLY
        raise Unreachable("The homeserver limits new rooms.", min(wait, _LOOK_AGAIN) if is_awaited else wait)

    async def _left_behind(self, peer: str) -> str | None:
        """Synapse makes the room before it finds that the invitation fails, and does not say which it is."""
        request = self._homeserver.request
        joined = list(map(id_at, list_at(await request("GET", "joined_rooms"), "joined_rooms")))
        known = await self._services.read(rooms.find_matrix_rooms, joined)
        for matrix_id in (each for each in joined if each not in known or known[each].peer == peer):
            created = await request("GET", "rooms", matrix_id, "state", "m.room.create", "")
            if id_at(created, DIRECT_MARK) == peer and await self._membership(matrix_id, peer) == "":
                return matrix_id
        return None

    async def _membership(self, matrix_id: str, peer: str) -> str:
        """Empty for someone who was never invited."""
        try:
            return id_at(
                await self._homeserver.request("GET", "rooms", matrix_id, "state", "m.room.member", peer),
                "membership",
            )
        except Refused:
            return ""

    def _register(self, connection: Connection, waiting: OutboxEntry, matrix_id: str) -> None:
        """The sync may have brought the room already, or only the start of it."""
        account, peer = self._services.account, waiting.asker
        matrix_room = rooms.find_matrix_room(connection, matrix_id) or rooms.add_matrix_room(
            connection, matrix_id, account, peer=peer, listening=True
        )
        rooms.change_matrix_room(connection, matrix_room.id, encrypted=waiting.needs_encryption)
        expected = {account: Presence("join"), peer: Presence("invite")}
        people.record(connection, matrix_room.id, expected | people.present(connection, matrix_room.id))
        # Tied to this chat, so that someone who declines it at once is not invited again and again.
        posts.change_waiting(connection, waiting.post_id, matrix_room_id=matrix_room.id)

    async def _tell(self, content: Json, words: str) -> None:
        """Answer the command where it was sent."""
        if not (origin := content.get(ORIGIN)):
            return

        def post(connection: Connection) -> str | None:
            """Returns the Matrix room if the bot may not post in it."""
            matrix_room = rooms.get_matrix_room(connection, origin["room"])
            room = rooms.get(connection, matrix_room.room_id) if matrix_room.room_id else None
            if room and room.mode == Mode.PRIVATE:
                return matrix_room.matrix_id
            audience = Audience.everyone_in(matrix_room, origin["event"], origin["root"])
            enqueue(connection, f"{origin['event']} {words}", Reply(words), audience)
            return None

        if matrix_id := await self._services.write(post):
            self._reactions.add(matrix_id, origin["event"], [_AS_REACTION[words]])
