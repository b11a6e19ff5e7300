"""Empties the outbox: erasures first, then replies to rooms and people in turn, then unasked posts."""

import asyncio
import itertools
import time
from dataclasses import dataclass

from bot.core.faults import log, log_fault, pause_after, wait_for
from bot.core.json_fields import Json, id_at
from bot.core.services import Services
from bot.ingest.timeline import POST_MARK
from bot.matrix.crypto import Crypto
from bot.matrix.direct_chats import DirectChats
from bot.matrix.homeserver import Homeserver
from bot.matrix.reactions import ReactionQueue, ReactionSet
from bot.matrix.transport import Refused, Unreachable
from bot.replies.outbox import GIVE_UP_SECONDS, LOGIN_LINK, PRIVATE_KEYS, REACTIONS, check, transaction_id
from bot.threads.access import LINK_SECONDS
from models.errors import UnbraidError
from models.text import DAY
from storage import credentials, inbox, people, posts, rooms
from storage.database import Connection
from storage.ids import PostId
from storage.posts import OutboxEntry, Post, Priority
from storage.rooms import MatrixRoom

_GIVE_UP = {
    Priority.SUGGESTION: 10 * 60,
    Priority.REPLY: GIVE_UP_SECONDS,
    # These outlast downtime. The sync tells whether an earlier try arrived.
    Priority.NOTIFICATION: 7 * DAY,
    Priority.DIGEST: 7 * DAY,
}
_ROOM_NEEDED = {Priority.NOTIFICATION: 1, Priority.DIGEST: 4}
"""Spare events of the rate limit. A digest leaves some for notifications and for offered reactions."""
_MAX_REMEMBERED = 10_000
_MAX_OPENINGS = 6
_REACTION_SECONDS = 5
_MAX_QUICK_REFUSALS = 8
_SLOW_RETRY_SECONDS = 6 * 3600
"""A change of the bot's membership or power in the room brings the next try forward."""
CANNOT_REDACT = (
    "Cannot redact the bot's post %s in %s (%s), which quotes a deleted message. The bot keeps trying."
    " Let it into that room with the right to redact, or have a moderator remove the post."
)


@dataclass(frozen=True, slots=True)
class _Delivery:
    waiting: OutboxEntry
    post: Post
    content: Json | None
    matrix_room: MatrixRoom | None
    """None where a direct chat has to be opened first."""
    readers: list[str]
    is_invitation_open: bool = False


class Sender:
    def __init__(self, services: Services, homeserver: Homeserver, crypto: Crypto | None) -> None:
        self._services = services
        self._homeserver = homeserver
        self._crypto = crypto
        self._signals = services.signals
        self._clock = itertools.count(1)
        self._turns: dict[int | str, int] = {}
        """When each Matrix room and each person was last served."""
        self._failures: dict[int | str, tuple[int, float]] = {}
        """For each place that fails: how often, and when to try it again."""
        self._complained: set[str] = set()
        self._reactions = ReactionQueue()
        self._direct_chats = DirectChats(services, homeserver, self._reactions)

    async def send_next(self) -> None:
        await self._signals.synced.wait()
        self._signals.outbox.clear()
        delivery = await self._services.write(self._choose)
        if isinstance(delivery, float):
            # A sync that was stored meanwhile may have brought a reply, which goes first.
            if not self._signals.outbox.is_set() and (waiting := self._reactions.due()):
                return await self._send_reaction(waiting)
            return await wait_for(self._signals.outbox, delivery)
        place, post = _place(delivery.waiting), delivery.post
        try:
            if delivery.matrix_room is None:
                await self._direct_chats.open(delivery.waiting, delivery.content or {})
                # The invitation counts against the same rate limit as a post.
                return self._reactions.note_sent()
            await self._deliver(delivery, delivery.matrix_room)
        except Unreachable as error:
            self._services.metrics.failures.labels("rate limit" if error.retry_after else "send").inc()
            # The limit on sending is the account's; any other trouble may be this one place's alone.
            if error.retry_after and delivery.matrix_room:
                self._reactions.note_limited()
                return await asyncio.sleep(error.retry_after)
            failures = self._put_off(place, error.retry_after)
            if not delivery.matrix_room and not error.retry_after and failures >= _MAX_OPENINGS:
                self._complain(f"Cannot open a direct chat. {error}")
                del self._failures[place]
                await self._direct_chats.give_up(delivery.waiting, delivery.content or {})
        except Refused as refusal:
            if delivery.waiting.is_redaction:
                return await self._keep_redaction(delivery, refusal)
            self._complain(f"The homeserver refuses the bot's posts to {_name(delivery)} ({refusal}).")
            if delivery.matrix_room is None:
                return await self._direct_chats.give_up(delivery.waiting, delivery.content or {})
            await self._services.write(self._drop, post.id)
        except UnbraidError:
            raise
        except Exception as error:
            if place not in self._failures:
                log_fault(f"Cannot post to {_name(delivery)}", error)
            self._put_off(place, 0)
        else:
            if len(self._turns) > _MAX_REMEMBERED:
                self._turns.clear()
            self._turns[place] = self._turns[delivery.waiting.asker] = next(self._clock)
            self._failures.pop(place, None)
        return None

    def _choose(self, connection: Connection) -> _Delivery | float:
        """What to send next, or how long to wait."""
        now, queue = time.time(), posts.waiting(connection, self._services.account)
        self._services.metrics.outbox.set(len(queue))
        due = {each: max(each.not_before, self._failures.get(_place(each), (0, 0.0))[1]) for each in queue}
        for waiting in sorted((each for each in queue if due[each] <= now), key=self._rank):
            if waiting.priority > Priority.REPLY and not self._reactions.has_room(
                _ROOM_NEEDED[Priority(waiting.priority)]
            ):
                break
            if delivery := self._prepare(connection, waiting):
                return delivery
        # Another process may queue a redaction at any time.
        return min([1.0, *(moment - now for moment in due.values() if moment > now)])

    def _rank(self, waiting: OutboxEntry) -> tuple[bool, int, int, int, int]:
        turns = self._turns.get(_place(waiting), 0), self._turns.get(waiting.asker, 0)
        return not waiting.is_redaction, waiting.priority, max(turns), turns[1], waiting.post_id

    def _prepare(self, connection: Connection, waiting: OutboxEntry) -> _Delivery | None:
        """Check a post against the rooms as they are now, and drop it if it cannot be sent."""
        found = posts.with_content(connection, waiting.post_id)
        if found is None:
            return None
        post, content = found
        matrix_room = (
            rooms.get_matrix_room(connection, waiting.matrix_room_id) if waiting.matrix_room_id else None
        )
        if content is None:
            return _Delivery(waiting, post, None, matrix_room, [])
        # The events that are yet to be read may hold a redaction, or the reader's leaving.
        if waiting.priority and any(
            each.room_id == post.room_id for each in inbox.behind(connection, post.account)
        ):
            return None
        secret, verdict = waiting.needs_encryption, check(connection, waiting, post, content)
        if verdict == "direct":
            matrix_room = None
            content = {key: value for key, value in content.items() if key != "m.relates_to"}
        if matrix_room is None:
            wanted = True if secret else None if self._crypto else False
            matrix_room = rooms.direct_chat(connection, post.account, waiting.asker, encrypted=wanted)
        encrypted = matrix_room.encrypted if matrix_room else secret
        unencryptable = encrypted and not self._crypto
        if unencryptable:
            where = matrix_room.matrix_id if matrix_room else "a direct chat"
            self._complain(f"Not posting to {where}: it needs encryption.")
        if (
            verdict == "drop"
            or unencryptable
            or (matrix_room and not matrix_room.joined)
            or post.time < time.time() - _GIVE_UP[Priority(waiting.priority)]
        ):
            self._drop(connection, post.id)
            return None
        if matrix_room and content.get(LOGIN_LINK):
            credentials.restart_link(connection, waiting.asker, LINK_SECONDS)
        direct = bool(matrix_room and matrix_room.peer)
        present = people.present(connection, matrix_room.id) if matrix_room and (encrypted or direct) else {}
        readers = [user for user, presence in present.items() if direct or presence.membership == "join"]
        is_invited = direct and waiting.asker in present and present[waiting.asker].membership == "invite"
        return _Delivery(waiting, post, content, matrix_room, readers, is_invited)

    async def _deliver(self, delivery: _Delivery, matrix_room: MatrixRoom) -> None:
        post, content, request = delivery.post, delivery.content, self._homeserver.request
        room = "rooms", matrix_room.matrix_id
        if content is None:
            assert post.event_id
            path = *room, "redact", post.event_id, f"{post.transaction_id}-redaction"
            await request("PUT", *path, body={"reason": "It quoted a message that was deleted."})
            await self._services.write(posts.discard, post.id)
            return self._services.metrics.posts.labels("redacted").inc()
        kind, whole = "m.room.message", content
        content = {key: value for key, value in whole.items() if key not in PRIVATE_KEYS}
        if matrix_room.encrypted:
            assert self._crypto
            kind = "m.room.encrypted"
            content = await self._crypto.room_keys.encrypt(matrix_room.matrix_id, delivery.readers, content)
        path = *room, "send", kind, post.transaction_id
        answer = await request("PUT", *path, body={**content, POST_MARK: post.transaction_id})
        event_id = id_at(answer, "event_id")

        def confirm(connection: Connection) -> None:
            posts.confirm(connection, post.transaction_id, matrix_room.id, event_id)

        self._reactions.note_sent()
        await self._services.on_worker(self._services.transact, confirm, replayable=True)
        self._reactions.add(matrix_room.matrix_id, event_id, whole.get(REACTIONS, ()))
        if delivery.is_invitation_open:
            await self._direct_chats.remind(delivery.waiting.asker, whole)
        return self._services.metrics.posts.labels("sent").inc()

    async def _keep_redaction(self, delivery: _Delivery, refusal: Refused) -> None:
        """The duty stays until it is done: the bot may be unmuted, or invited again."""

        def pause(refusals: int) -> float:
            return pause_after(refusals) if refusals < _MAX_QUICK_REFUSALS else _SLOW_RETRY_SECONDS

        post = delivery.post
        if await self._services.write(posts.postpone_redaction, post.id, pause) == 1:
            log.warning(CANNOT_REDACT, post.event_id, _name(delivery), refusal)
        self._services.metrics.failures.labels("redaction").inc()

    async def _send_reaction(self, waiting: ReactionSet) -> None:
        """One reaction, so that a reply which arrives meanwhile waits for no more than that."""
        relation = {"rel_type": "m.annotation", "event_id": waiting.event_id, "key": waiting.keys[0]}
        transaction = transaction_id(self._services.account, f"{waiting.event_id} {waiting.keys[0]}")
        path = "rooms", waiting.matrix_id, "send", "m.reaction", transaction
        try:
            await self._homeserver.request(
                "PUT", *path, body={"m.relates_to": relation}, seconds=_REACTION_SECONDS
            )
        except (Unreachable, Refused) as error:
            if isinstance(error, Unreachable) and error.retry_after:
                return self._reactions.note_limited()
            self._complain(f"Cannot add reactions in {waiting.matrix_id} ({error}).")
            return waiting.keys.clear()
        del waiting.keys[0]
        return self._reactions.note_sent()

    def _put_off(self, place: int | str, seconds: float) -> int:
        """Returns how often the place has failed now."""
        count = self._failures.get(place, (0, 0))[0]
        # To wait out a rate limit is no failure.
        self._failures[place] = count + (not seconds), time.time() + (seconds or pause_after(count))
        return count + 1

    def _drop(self, connection: Connection, post_id: PostId) -> None:
        posts.discard(connection, post_id)
        self._services.metrics.posts.labels("dropped").inc()

    def _complain(self, line: str) -> None:
        if line not in self._complained and len(self._complained) < _MAX_REMEMBERED:
            self._complained.add(line)
            log.warning("%s", line)


def _place(waiting: OutboxEntry) -> int | str:
    return waiting.matrix_room_id or waiting.asker


def _name(delivery: _Delivery) -> str:
    return delivery.matrix_room.matrix_id if delivery.matrix_room else "a new direct chat"
