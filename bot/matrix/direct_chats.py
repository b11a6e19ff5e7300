"""Opens direct chats, and tells people in the room that their answer is there or cannot reach them."""

from cachetools import TTLCache

from bot.core.faults import log
from bot.core.json_fields import Json, id_at
from bot.core.services import Services
from bot.matrix.batch import DIRECT_MARK
from bot.matrix.homeserver import Homeserver
from bot.matrix.reactions import ReactionQueue
from bot.matrix.transport import Refused, Unreachable
from bot.replies.outbox import ORIGIN, Audience, Reply, enqueue
from storage import people, posts, rooms
from storage.database import Connection
from storage.people import Presence
from storage.posts import OutboxEntry
from storage.rooms import Mode

INVITED = "I am answering you in a direct chat. Please accept my invitation to read it."
CANNOT_INVITE = (
    "That answer has to go by direct chat, but I could not invite you. Your account may block invitations."
    " Please start a direct chat with me, and ask again there."
)
_AS_REACTION = {INVITED: "📬 See my invitation", CANNOT_INVITE: "🚫 I cannot invite you"}
"""In private mode the bot posts nothing in the room, and reacts to the command instead."""
_REMINDER_SECONDS = 60
_MAX_REMEMBERED = 10_000


class DirectChats:
    def __init__(self, services: Services, homeserver: Homeserver, reactions: ReactionQueue) -> None:
        self._services = services
        self._homeserver = homeserver
        self._reactions = reactions
        self._uninvited: dict[tuple[str, bool], str] = {}
        """Rooms whose invitation is yet to succeed. Another try uses the same room."""
        self._told: TTLCache[str, bool] = TTLCache(_MAX_REMEMBERED, _REMINDER_SECONDS)

    async def open(self, waiting: OutboxEntry, content: Json) -> None:
        """It is encrypted only for an answer from an encrypted room: bridged people could not read it."""
        key = peer, encrypted = waiting.asker, waiting.needs_encryption
        if key not in self._uninvited:
            self._uninvited[key] = await self._create(peer, encrypted=encrypted)
        # Apart from creating the room, since a refusal there would not say which room was left behind.
        path = "rooms", self._uninvited[key], "state", "m.room.member", peer
        await self._homeserver.request("PUT", *path, body={"membership": "invite", "is_direct": True})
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

    async def _create(self, peer: str, *, encrypted: bool) -> str:
        encryption = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}
        body = {
            "preset": "private_chat",
            "creation_content": {DIRECT_MARK: peer},
            "initial_state": [encryption] if encrypted else [],
            # Nobody can invite a third reader.
            "power_level_content_override": {"invite": 100},
        }
        return id_at(await self._homeserver.request("POST", "createRoom", body=body), "room_id")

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
