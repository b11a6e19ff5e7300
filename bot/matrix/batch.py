"""Stores one sync in one transaction: its events, the replies that they call for, and its token."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

from bot.commands.acting import act
from bot.commands.dispatch import parser_for
from bot.commands.registry import COMMANDS
from bot.core.faults import log, log_fault
from bot.core.json_fields import Json, id_at, object_at, text_at
from bot.core.services import Services
from bot.ingest import state
from bot.ingest.actions import Action
from bot.ingest.events import Event, MemberEvent, StateEvent, read_event
from bot.ingest.recorder import WriteBuffer
from bot.ingest.timeline import LEFT, Item, Timeline
from bot.matrix.absence import may_take_back, redactions_of
from bot.matrix.gaps import SEARCH_AGAIN_SECONDS, Gap, HoleSearch
from bot.matrix.homeserver import PAGE
from storage import accounts, gaps, inbox, published, rooms, scrub, subscriptions
from storage.accounts import MembershipAction
from storage.database import Connection, is_outage
from storage.gaps import Hole
from storage.ids import MatrixRoomKey, RoomId
from storage.inbox import Undecrypted
from storage.room_values import MatrixRoomValues
from storage.rooms import MatrixRoom

TURN = 100
"""How many events of one room are read before the other rooms have their turn."""
_SPACE = "%s is a space, which has no chat to thread. Invite the bot to the rooms in it."
DIRECT_MARK = "org.unbraid.direct"
"""A key in the create event of a direct chat that the bot opened: the other person."""
JOINED_EARLIER = "joined earlier"
"""An item in the inbox of a new room: the bot joined it before the first event that the sync shows."""
LEFT_JUST_BEFORE = "left just before"
"""Another such item: the sync reached back to when the bot last left, so all before it was read then."""


@dataclass(frozen=True, slots=True)
class RoomUpdate:
    """What one sync says of a room that the bot is in or has just left."""

    matrix_id: str
    state: list[Json]
    timeline: list[Json]
    prev_batch: str
    """The token before the timeline, if the server left anything out."""
    left: bool = False

    @property
    def is_whole_room(self) -> bool:
        """A join brings all of a room's state, and its latest events whether they are new or not."""
        return any(map(state.is_create, (*self.state, *self.timeline)))

    @property
    def items(self) -> list[Item]:
        return [*([self.state] if self.state else []), *self.timeline, *([LEFT] if self.left else [])]

    def skipping(self, count: int) -> "RoomUpdate":
        """Leave the timeline's first events unread, but for what they did to the room's state."""
        changes = [raw for raw in self.timeline[:count] if "state_key" in raw]
        return replace(self, state=[*self.state, *changes], timeline=self.timeline[count:])


@dataclass(frozen=True, slots=True)
class SyncBatch:
    since: str | None
    token: str
    updates: list[RoomUpdate]
    invitations: dict[str, list[Json]]
    read_until: float = 0
    """When the sync before this one was stored."""


class SyncProcessor:
    """One transaction's work on events. A careful one skips each event that fails, and keeps the rest."""

    def __init__(self, connection: Connection, services: Services, *, careful: bool) -> None:
        self._connection = connection
        self._services = services
        self._account = services.account
        self._careful = careful
        self._bots = accounts.every(connection)
        self._behind = inbox.holding(connection)
        self.buffer = WriteBuffer(connection, services.model)
        self._left_words_out = False
        self.made_work = False
        """Whether there may be rooms to join or leave, or events that wait for their turn or keys."""

    def store(self, batch: SyncBatch) -> None:
        if not accounts.advance(self._connection, self._account, batch.since, batch.token):
            return
        known = rooms.find_matrix_rooms(self._connection, [update.matrix_id for update in batch.updates])

        # Rooms come before direct chats, whose commands should see the rooms' messages. New rooms come after
        # the tombstones that lead to them, and invitations after the memberships that allow them.
        def rank(update: RoomUpdate) -> tuple[bool, bool, int]:
            each = known.get(update.matrix_id)
            return (False, bool(each.peer), each.room_id or 0) if each else (True, False, 0)

        for update in sorted(batch.updates, key=rank):
            matrix_room = known.get(update.matrix_id)
            if matrix_room and matrix_room.joined and matrix_room.account == self._account:
                self._receive(matrix_room, update, self._gap_before(matrix_room, update, batch))
            else:
                # Also a room that it has left since: after a restore, that may hold an opt-out.
                self._attempt(partial(self._enter, matrix_room, update, batch.since), update.matrix_id)
        for matrix_id, events in batch.invitations.items():
            self._attempt(partial(self._invited, matrix_id, events), matrix_id)

    def take_turn(self, matrix_room_id: MatrixRoomKey) -> None:
        """Read the next few events in a room's inbox, up to a gap."""
        matrix_room = self._matrix_room(matrix_room_id)
        front = inbox.peek(self._connection, matrix_room_id, TURN)
        count = len(list(takewhile(lambda item: not Gap.from_item(item), front)))
        self._read(matrix_room, inbox.take(self._connection, matrix_room_id, count))
        if self._left_words_out:
            # They lay in the inbox meanwhile.
            scrub.request(self._connection)

    def add_history(self, matrix_room_id: MatrixRoomKey, history: list[Json]) -> None:
        """Put what came before the bot joined at the front of the inbox, behind its starting state."""
        if self._matrix_room(matrix_room_id).backfill_from is None:
            return
        rooms.change_matrix_room(self._connection, matrix_room_id, backfill_from=None)
        [block] = inbox.take(self._connection, matrix_room_id, 1)
        items = [state.wound_back(block, history), *history, block]
        inbox.put(self._connection, matrix_room_id, items, in_front=True)

    def add_missed(self, matrix_room_id: MatrixRoomKey, gap: Gap, token: str, events: list[Json]) -> None:
        """Put a page of a gap in front of the rest of it, which starts at `token`."""
        rest = [replace(gap, since=token, is_begun=True).to_item()] if token else []
        self._replace_gap(matrix_room_id, gap, [*events, *rest])

    def add_searched(
        self, matrix_room_id: MatrixRoomKey, gap: Gap, search: HoleSearch, events: list[Json]
    ) -> None:
        """Put what a search has found behind the gap, since its next page is older."""
        rest = replace(gap, search=None if search.is_over else search)
        items: list[Item] = [rest.to_item(), *events] if rest.search or rest.until else [*events]
        goes_again = search.is_over and search.is_likely and search.searches < len(SEARCH_AGAIN_SECONDS)
        if self._replace_gap(matrix_room_id, gap, items) and goes_again:
            due = time.time() + SEARCH_AGAIN_SECONDS[search.searches]
            gaps.add_hole(self._connection, Hole(matrix_room_id, search.anchor, search.searches + 1, due))

    def search_again(self, hole: Hole) -> None:
        """Queue another search for a hole, from where the bot has read to by then."""
        gaps.remove_hole(self._connection, hole)
        account = accounts.get(self._connection, self._account)
        if account and account.sync_token and self._matrix_room(hole.matrix_room_id).joined:
            search = HoleSearch(account.sync_token, hole.event_id, True, hole.searches, overlaps=True)
            gap = Gap(account.sync_token, "", account.synced_at or 0, search)
            inbox.put(self._connection, hole.matrix_room_id, [gap.to_item()])
            self.made_work = True

    def read_late(self, waiting: Undecrypted, raw: Json) -> None:
        def read() -> None:
            timeline = self._timeline(self._matrix_room(waiting.matrix_room_id))
            self._act(timeline, timeline.read_late(raw, waiting.position))

        if inbox.drop_undecrypted(self._connection, waiting.matrix_room_id, waiting.event_id):
            self._attempt(read, waiting.event_id)

    def _replace_gap(self, matrix_room_id: MatrixRoomKey, gap: Gap, items: Sequence[Item]) -> bool:
        """False if the gap has moved on: then this page was stored already."""
        if list(map(Gap.from_item, inbox.peek(self._connection, matrix_room_id, 1))) != [gap]:
            return False
        inbox.take(self._connection, matrix_room_id, 1)
        inbox.put(self._connection, matrix_room_id, items, in_front=True)
        return True

    def _gap_before(self, matrix_room: MatrixRoom, update: RoomUpdate, batch: SyncBatch) -> Gap | None:
        """What the sync left out of a room that the bot was in already."""
        if batch.since is None:
            return None
        if update.is_whole_room:
            # The bot left and came back since the last sync, so the timeline repeats what it has read.
            return Gap(batch.since, batch.token, batch.read_until)
        if not update.prev_batch:
            return None
        # A timeline that is limited without being full was cut off at a hole.
        is_cut, server = len(update.timeline) < PAGE, self._account.partition(":")[2]
        senders = {id_at(raw, "sender").partition(":")[2] for raw in (*update.state, *update.timeline)}
        if not (is_cut or senders - {server} or gaps.is_federated(self._connection, matrix_room)):
            return Gap(batch.since, update.prev_batch, batch.read_until)
        anchor = id_at(next(iter(update.timeline), None), "event_id")
        search = HoleSearch(batch.token, anchor, is_cut, passed_anchor=not anchor)
        return Gap(batch.since, update.prev_batch, batch.read_until, search)

    def _receive(self, matrix_room: MatrixRoom, update: RoomUpdate, gap: Gap | None = None) -> None:
        if gap and update.is_whole_room:
            update = update.skipping(len(update.timeline))
        items = [gap.to_item(), *update.items] if gap else update.items
        if gap or len(items) > 2 * TURN or matrix_room.backfill_from or matrix_room.id in self._behind:
            inbox.put(self._connection, matrix_room.id, items)
            self.made_work = True
        else:
            self._read(matrix_room, items)

    def _read(self, matrix_room: MatrixRoom, items: Sequence[Item]) -> None:
        def read(some: Sequence[Item]) -> None:
            now = self._matrix_room(matrix_room.id) if self._careful else matrix_room
            timeline = self._timeline(now)
            self._act(timeline, timeline.read(some))

        self.made_work |= any(text_at(item, "type") not in ("m.room.message", "m.reaction") for item in items)
        if not self._attempt(partial(read, items), None):
            for item in state.singly(items):
                self._attempt(partial(read, [item]), id_at(item, "event_id"))

    def _matrix_room(self, key: MatrixRoomKey) -> MatrixRoom:
        return rooms.get_matrix_room(self._connection, key)

    def _timeline(self, matrix_room: MatrixRoom) -> Timeline:
        return Timeline(self._connection, self._services, matrix_room, self._bots, COMMANDS, self.buffer)

    def _act(self, timeline: Timeline, actions: Iterator[Action]) -> None:
        for action in actions:
            act(self._connection, self._services, timeline.matrix_room, action)
        self._left_words_out |= timeline.left_words_out

    def _enter(self, matrix_room: MatrixRoom | None, update: RoomUpdate, since: str | None) -> None:
        """The bot has joined a room, which brings the whole of its state, with the create event."""
        connection, account, matrix_id = self._connection, self._account, update.matrix_id
        events = [read_event(raw) for raw in (*update.state, *update.timeline) if "state_key" in raw]
        create = next((e for e in events if isinstance(e, StateEvent) and e.type == "m.room.create"), None)
        is_served = matrix_room is not None and matrix_room.joined
        was_joined = any(state.is_joined(raw, account) for raw in (*update.state, *update.timeline))
        if create is None or (update.left and (is_served or not was_joined)):
            return None
        self.made_work = True
        task = accounts.take_task(connection, account, matrix_id)
        if (matrix_room is None or matrix_room.backfill_only) and self._was_replaced(events):
            return log.info("Joined %s, an earlier part of a room. `unbraid backfill` reads it.", matrix_id)
        if any(map(state.is_space, (*update.state, *update.timeline))):
            log.warning(_SPACE, matrix_id)
            return accounts.add_task(connection, account, matrix_id, MembershipAction.LEAVE, [])
        if matrix_room and matrix_room.joined:
            log.warning("Leaving %s, which %s serves already.", matrix_id, matrix_room.account)
            return accounts.add_task(connection, account, matrix_id, MembershipAction.LEAVE, [])
        if task:
            peer = task.peer
        elif create.user == account:
            peer = id_at(create.content, DIRECT_MARK) or None
        else:
            direct = any(isinstance(e, MemberEvent) and e.user == account and e.direct for e in events)
            peer = create.user if direct else None
        joined_earlier = since is not None and not any(state.is_join(raw, account) for raw in update.timeline)
        limit, is_back = self._services.config.bot.backfill, matrix_room is not None and not peer
        join = max(self._last(state.is_join, update.timeline), 0)
        read_before = self._last(state.is_departure, update.timeline[:join]) + 1 if matrix_room else 0
        skipped = max(read_before, join - limit)
        wants_history = (is_back or (limit > 0 and not skipped)) and not (peer or update.left)
        backfill = update.prev_batch if update.prev_batch and (joined_earlier or wants_history) else None
        if matrix_room and matrix_room.room_id:
            published.end_with(connection, matrix_room)
            commands = parser_for(connection, self._services.config, matrix_room.room_id)
            away = [raw for raw in update.timeline[read_before:skipped] if may_take_back(raw, commands)]
            kept = [*redactions_of(update.timeline[:read_before]), *away, *update.timeline[skipped:]]
            update = replace(update.skipping(read_before), timeline=kept)
        else:
            update = update.skipping(skipped)
        values: MatrixRoomValues = {"peer": peer, "backfill_from": backfill}
        values["room_id"] = (
            None if peer else (matrix_room and matrix_room.room_id) or self._room_for(matrix_id)
        )
        if matrix_room is None:
            matrix_room = rooms.add_matrix_room(connection, matrix_id, account, **values)
        elif peer and matrix_room.room_id:
            return accounts.add_task(connection, account, matrix_id, MembershipAction.LEAVE, [])
        else:
            if matrix_room.room_id and matrix_room.account != account:
                subscriptions.hand_over(connection, matrix_room.room_id)
            rooms.hand_over(connection, matrix_room.id, account)
            values |= {"joined": True, "backfill_only": False}
            matrix_room = rooms.change_matrix_room(connection, matrix_room.id, **values)
        log.info("Joined %s%s.", matrix_id, " (a direct chat)" if peer else "")
        if backfill:
            markers = (
                [JOINED_EARLIER] * joined_earlier
                + [LEFT_JUST_BEFORE] * bool(read_before)
                + [LEFT] * update.left
            )
            return inbox.put(connection, matrix_room.id, [update.state, *update.timeline, *markers])
        return self._receive(matrix_room, update)

    def _was_replaced(self, events: Sequence[Event | None]) -> bool:
        """Whether a room's tombstone names one that the bot knows already."""
        settings = (state.matrix_room_values(event) for event in events if isinstance(event, StateEvent))
        successors = [successor for values in settings if (successor := values.get("successor"))]
        return any(each.room_id for each in rooms.find_matrix_rooms(self._connection, successors).values())

    def _last(self, is_it: Callable[[Json, str], bool], events: Sequence[Json]) -> int:
        """The index of the last event that is this of the bot's membership, or -1."""
        return max((at for at, raw in enumerate(events) if is_it(raw, self._account)), default=-1)

    def _room_for(self, matrix_id: str) -> RoomId:
        predecessor = rooms.predecessor_of(self._connection, matrix_id)
        return (predecessor and predecessor.room_id) or rooms.create(self._connection).id

    def _invited(self, matrix_id: str, events: list[Json]) -> None:
        connection, account, config = self._connection, self._account, self._services.config.matrix
        # The inviter's own membership is among these events too.
        mine = [raw for raw in events if state.is_membership(raw, account)]
        if not mine:
            return
        inviter, direct = id_at(mine[-1], "sender"), object_at(mine[-1], "content").get("is_direct") is True
        welcome = inviter in config.admins or config.invites == "anyone"
        if matrix_id in config.rooms or rooms.predecessor_of(connection, matrix_id):
            welcome, direct = True, False
        elif direct:
            welcome = welcome or bool(rooms.shared_with(connection, inviter, account))
        if any(map(state.is_space, events)):
            log.warning(_SPACE, matrix_id)
            welcome = False
        elif not welcome:
            log.info("Declining %s's invitation to %s: they are not in matrix.admins.", inviter, matrix_id)
        action = MembershipAction.JOIN if welcome else MembershipAction.LEAVE
        via = [inviter.partition(":")[2]]
        accounts.add_task(connection, account, matrix_id, action, via, inviter if direct else None)
        self.made_work = True

    def _attempt(self, work: Callable[[], None], name: str | None) -> bool:
        if not self._careful:
            work()
            return True
        try:
            with self._connection.begin_nested():
                work()
                self.buffer.write()
        except Exception as error:
            if is_outage(error):
                raise
            self._services.threaders.roll_back()
            self.buffer = WriteBuffer(self._connection, self._services.model)
            if name is not None:
                log_fault(f"Skipped {name}", error)
                self._services.metrics.failures.labels("event").inc()
            return False
        return True


def process(services: Services, work: Callable[[SyncProcessor], None]) -> bool:
    """Do the work in one transaction, or an event at a time if that fails. Returns whether it left work."""

    def run(connection: Connection, careful: bool = False) -> bool:
        processor = SyncProcessor(connection, services, careful=careful)
        work(processor)
        processor.buffer.write()
        return processor.made_work

    try:
        return services.transact(run, replayable=True)
    except Exception as error:
        if is_outage(error):
            raise
        log.warning("A batch of events failed (%s), and is read again one at a time.", type(error).__name__)
    return services.transact(partial(run, careful=True))
