"""Reads one Matrix room's events in order. It stores state and messages, and turns the rest into actions."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Unpack

from bot.core.faults import log
from bot.core.json_fields import Json, id_at, list_at, text_at, value_at
from bot.core.services import Services
from bot.ingest import state
from bot.ingest.actions import Action, CommandRemoved, CommandSent, Joined, Reacted, Remarked
from bot.ingest.addressing import CommandParser, Invocation
from bot.ingest.events import (
    Edit,
    Encrypted,
    Event,
    MemberEvent,
    MessageEvent,
    Reaction,
    Redaction,
    StateEvent,
    read_event,
)
from bot.ingest.folding import RoomState
from bot.ingest.policy import IngestPolicy, SkipReason
from bot.ingest.recorder import Recorder, WriteBuffer
from models.message import Message, MessageKind
from storage import accounts, commands, exclusions, inbox, messages, people, posts, published, rooms
from storage.accounts import MembershipAction
from storage.database import Connection
from storage.exclusions import Exclusion
from storage.ids import NO_POSITION, Position
from storage.people import Presence
from storage.room_values import MatrixRoomValues, strictest
from storage.rooms import MatrixRoom, Mode

LEFT = "left"
Item = Json | list[Json] | str
"""An event, a block of state events, or a marker such as `LEFT` or a gap. The inbox stores these."""

SENT_AT = "org.unbraid.sent_at"
"""A key that is set on each event as it is received: when it was sent, by this machine's clock."""
RECOVERED = "org.unbraid.recovered"
"""A key on an event that was found among those that the bot has read. It says who may see the event."""
POST_MARK = "org.unbraid.post"
"""A key in the content of the bot's posts: the transaction id, by which any device knows them again."""


@dataclass
class Timeline:
    """Lives for one call of `read` or `read_late`, inside the caller's transaction."""

    _connection: Connection
    _services: Services
    matrix_room: MatrixRoom
    _bots: set[str]
    _command_names: Container[str]
    _buffer: WriteBuffer

    def __post_init__(self) -> None:
        self._recorder = self._open()
        self._changes: dict[str, Presence] = {}
        """Memberships that are yet to be written: a large room's state has tens of thousands."""
        self._state = RoomState(self.matrix_room.history, encrypted=self.matrix_room.encrypted)
        self._policy: IngestPolicy | None = None
        self._ids: set[str] = set()
        self._speakers: set[str] = set()
        self._is_late = False
        self._all_live = False
        self._reserved: Position | None = None
        self._recovered: Json | None = None
        """Set while an event is read that was found among those that were read before."""
        self.left_words_out = False
        """Whether a pause or an opt-out kept any text from being stored."""

    def read(self, items: Sequence[Item]) -> Iterator[Action]:
        """An action sees all that came before it, and the next event sees all that the action changed."""
        raws = state.singly(items)
        events = [read_event(raw) for raw in raws]
        self._look_up([event for event in events if isinstance(event, MessageEvent | Edit)], events)
        self._all_live = self.matrix_room.listening and not any(
            isinstance(event, MemberEvent) or raw == LEFT or RECOVERED in raw
            for raw, event in zip(raws, events, strict=True)
        )
        for raw, event in zip(raws, events, strict=True):
            if raw == LEFT:
                self._leave()
            elif event and isinstance(raw, dict):
                action = (self._read_recovered if RECOVERED in raw else self._read)(raw, event)
                if action is not None:
                    if self._recorder:
                        self._recorder.close()
                    self._buffer.write()
                    yield action
                    self._recorder, self._policy = self._open(), None
        self._write_members()
        in_order = (item for item in reversed(items) if isinstance(item, dict) and RECOVERED not in item)
        if not self._is_late and (last := id_at(next(in_order, None), "event_id")):
            self._buffer.last_events[self.matrix_room.id] = last
        if self._recorder:
            self._recorder.close()
        self._services.metrics.events.inc(len(raws))

    def read_late(self, raw: Json, position: Position | None) -> Iterator[Action]:
        """An event whose key came after it. A message takes the position that was kept for it."""
        self._is_late, self._reserved = True, position
        return self.read([raw])

    def _read_recovered(self, raw: Json, event: Event) -> Action | None:
        """It takes the next position, but is for those who could see it when it was sent."""
        self._write_members()
        position, self._recovered = self._next_position(), raw[RECOVERED]
        if isinstance(event, MessageEvent):
            visibility = strictest(self.matrix_room.history, text_at(self._recovered, "visibility"))
            event = replace(event, visibility=visibility)
        action = self._read(raw, event)
        if self._next_position() > position:
            newcomers = list_at(self._recovered, "newcomers")
            people.exclude_from(self._connection, self.matrix_room.id, newcomers, position)
        self._recovered = None
        return action

    def _read(self, raw: Json, event: Event) -> Action | None:
        if isinstance(event, MemberEvent):
            return self._member(event)
        self._write_members()
        if isinstance(event, StateEvent):
            self._setting(event)
        elif isinstance(event, Redaction):
            return self._redaction(event)
        elif (sender := id_at(raw, "sender")) in self._bots:
            if sender == self.matrix_room.account and (mark := id_at(raw, "content", POST_MARK)):
                posts.confirm(self._connection, mark, self.matrix_room.id, id_at(raw, "event_id"))
        elif isinstance(event, MessageEvent):
            return self._message(event, value_at(raw, SENT_AT) or 0)
        elif isinstance(event, Reaction):
            return self._reaction(event)
        elif isinstance(event, Encrypted):
            self._keep_for_its_key(raw, event)
        else:
            return self._edit(event, value_at(raw, SENT_AT) or 0)
        return None

    def _message(self, event: MessageEvent, sent: float) -> Action | None:
        if call := self._parse(event):
            return self._command(event, call, sent)
        if self._recorder:
            self._store(self._recorder, event)
        elif self.matrix_room.listening and event.message.kind is not MessageKind.NOTICE:
            return Remarked(sent)
        return None

    def _reaction(self, reaction: Reaction) -> Action | None:
        if not (reaction.is_check_mark or posts.find(self._connection, self.matrix_room.id, reaction.target)):
            return None
        was_paused = self._is_late and not self._reserved
        return Reacted(reaction, self.matrix_room.listening and not was_paused)

    def _store(self, recorder: Recorder, event: MessageEvent) -> None:
        message, policy = event.message, self._load_policy()
        reason = policy.skip_reason(
            event, live=self.matrix_room.listening, was_away=not self.matrix_room.listening
        )
        if self._recovered:
            reason = reason or policy.skip_reason(event)
        if self._is_late and not self._reserved:
            reason = SkipReason.PAUSED
        if reason:
            self.left_words_out = True
            if reason in (SkipReason.PAUSED, SkipReason.OPTED_OUT):
                # By id, so that it stays out of a later backfill whatever its sender's clock says.
                exclusions.add(self._connection, recorder.room.id, [message.id], Exclusion[reason.name])
            return
        if (target := message.reply_to) and recorder.thread_of(target) is None:
            target = recorder.original_of(target) or self._summarised_by(target) or target
            event = replace(event, message=replace(message, reply_to=target))
        recorder.record(self._state.fold(event), self.matrix_room.id, self._reserved)

    def _edit(self, edit: Edit, sent: float) -> Action | None:
        """An edit counts even during a pause, since it may take something back.

        A mistyped command was stored as chat. Once it is mended, it leaves its thread and runs.
        """
        if edit.id in self._load_policy().excluded:
            return None
        recorder = self._recorder
        stored, past = recorder.editable(edit) if recorder else None, None
        if stored:
            message = replace(stored.message, text=edit.text, mentions=edit.mentions)
        else:
            self.left_words_out = True
            past = commands.get(self._connection, edit.target)
            # In a direct chat nothing is stored, and nobody else can have sent the message.
            if not (past.is_from(edit.user) if past else self.matrix_room.peer):
                return None
            reply_to, root = (past.reply_to, past.root) if past else (None, None)
            message = Message(edit.target, edit.time, edit.user, edit.text, "", edit.mentions, reply_to, root)
        event = MessageEvent(message, edit.user, opening_pill=edit.opening_pill)
        call = self._parse(event)
        if recorder and stored:
            recorder.redact(message.id) if call else recorder.edit(stored, self._state.fold_edit(edit))
        if call:
            return self._command(event, call, sent, edit.id)
        return CommandRemoved(message, edit.id, past) if past else None

    def _parse(self, event: MessageEvent) -> Invocation | None:
        account, prefix = self.matrix_room.account, self._services.config.bot.prefix
        name, direct = self._state.names.get(account, ""), bool(self.matrix_room.peer)
        return CommandParser(self._command_names, prefix, account, name, direct).parse(event)

    def _command(
        self, event: MessageEvent, call: Invocation, sent: float, edit: str | None = None
    ) -> Action | None:
        matrix_room = self.matrix_room
        if not matrix_room.joined:
            return None
        if matrix_room.listening:
            return CommandSent(event, call, sent, edit, bool(self._recovered))
        # A command from before the bot first came was meant for another bot.
        was_away = people.has_left(self._connection, matrix_room.id, self._bots)
        return CommandSent(event, call, 0, edit, bool(self._recovered), was_away=True) if was_away else None

    def _summarised_by(self, event_id: str) -> str | None:
        """A reply to a summary carries on that thread, as if it replied to the last message shown."""
        post = posts.find(self._connection, self.matrix_room.id, event_id)
        shown = posts.shown(self._connection, post.id) if post and post.thread is not None else []
        return next((stored.message.id for stored in messages.at(self._connection, shown[-1:])), None)

    def _redaction(self, redaction: Redaction) -> Action | None:
        if self._recorder:
            self._recorder.redact(redaction.target)
        if redaction.target in self._ids:
            # Over federation, a redaction can arrive before its message.
            policy = self._load_policy()
            self._policy = replace(policy, excluded={**policy.excluded, redaction.target: Exclusion.REDACTED})
        inbox.drop_undecrypted(self._connection, self.matrix_room.id, redaction.target)
        return redaction if commands.left_a_trace(self._connection, redaction.target) else None

    def _keep_for_its_key(self, raw: Json, event: Encrypted) -> None:
        session = id_at(raw, "content", "session_id")
        # Nobody shares the keys to what was sent before the bot joined.
        if session and self.matrix_room.listening:
            wanted = self._recorder and self._recorder.room.mode != Mode.PAUSED
            position = self._recorder.reserve() if self._recorder and wanted else None
            inbox.keep_undecrypted(self._connection, self.matrix_room.id, event.id, session, position, raw)

    def _member(self, member: MemberEvent) -> Action | None:
        matrix_room = self.matrix_room
        self._changes[member.user] = Presence(member.membership, member.name)
        self._state.apply(member)
        joined = member.membership == "join"
        if member.user != matrix_room.account or joined == matrix_room.listening:
            return None
        self._change(listening=joined, joined=joined or matrix_room.joined)
        posts.retry_redactions(self._connection, matrix_room.id)
        if not joined:
            published.end_with(self._connection, matrix_room)
        room = self._recorder.room if self._recorder else None
        is_first = room and len(rooms.matrix_rooms_of(self._connection, room.id)) == 1
        return Joined() if joined and room and is_first and room.mode == Mode.PUBLIC else None

    def _write_members(self) -> None:
        if not self._changes:
            return
        matrix_room, changes, self._changes = self.matrix_room, self._changes, {}
        people.record(self._connection, matrix_room.id, changes, self._next_position())
        if matrix_room.peer and any(
            (presence.membership in people.PRESENT) != (user == matrix_room.peer)
            for user, presence in changes.items()
            if user != matrix_room.account
        ):
            self._end_direct_chat()

    def _setting(self, setting: StateEvent) -> None:
        before = self.matrix_room
        self._state.apply(setting)
        if values := state.matrix_room_values(setting):
            self._change(**values)
        if "power" in values:
            posts.retry_redactions(self._connection, before.id)
        matrix_room = self.matrix_room
        if matrix_room.peer:
            if matrix_room.history == "world_readable":
                self._end_direct_chat()
        elif matrix_room.successor and matrix_room.successor != before.successor:
            via = [setting.user.partition(":")[2]]
            accounts.add_task(
                self._connection, matrix_room.account, matrix_room.successor, MembershipAction.JOIN, via
            )
        # An upgrade strips the old room of its alias, which must not blank the successor's.
        elif matrix_room.room_id and not matrix_room.successor and (named := state.room_values(setting)):
            rooms.change(self._connection, matrix_room.room_id, **named)

    def _end_direct_chat(self) -> None:
        """The other person left, or a third could read along."""
        matrix_room = self.matrix_room
        if matrix_room.joined:
            accounts.add_task(
                self._connection, matrix_room.account, matrix_room.matrix_id, MembershipAction.LEAVE, []
            )
            self._leave()

    def _leave(self) -> None:
        """The bot no longer learns who comes and goes, so nobody counts as a member."""
        self._changes = {}
        everyone = dict.fromkeys(people.present(self._connection, self.matrix_room.id), Presence("leave"))
        people.record(self._connection, self.matrix_room.id, everyone, self._next_position())
        self._change(joined=False, listening=False)
        log.info("Left %s.", self.matrix_room.matrix_id)

    def _look_up(self, spoken: Sequence[MessageEvent | Edit], events: Sequence[Event | None]) -> None:
        """A few queries for a whole batch, in place of a few for each message."""
        if not spoken:
            return
        users = {each.user for each in spoken}
        new = [each.message for each in spoken if isinstance(each, MessageEvent)]
        new_names = {each.name for each in events if isinstance(each, MemberEvent) and each.user in users}
        named = {
            user for each in spoken for user in (each if isinstance(each, Edit) else each.message).mentions
        }
        present = people.with_namesakes(
            self._connection, self.matrix_room.id, users | named | {self.matrix_room.account}, new_names
        )
        for user, (membership, name) in present.items():
            self._state.apply(MemberEvent(user, membership, name))
        self._speakers = users | {message.sender for message in new}
        self._ids = {each.id if isinstance(each, Edit) else each.message.id for each in spoken}
        if self._recorder:
            self._recorder.look_up({id for each in new for id in (each.id, each.reply_to, each.root) if id})

    def _load_policy(self) -> IngestPolicy:
        # Past pauses say nothing about live messages, which saves a query in most syncs.
        is_paused = self._recorder is not None and self._recorder.room.mode == Mode.PAUSED
        self._policy = self._policy or IngestPolicy.load(
            self._connection,
            self._services.config,
            self.matrix_room.room_id,
            self._ids,
            self._speakers,
            self._bots,
            with_pauses=is_paused or not self._all_live,
        )
        return self._policy

    def _next_position(self) -> Position:
        return self._recorder.room.next_position if self._recorder else NO_POSITION

    def _open(self) -> Recorder | None:
        room_id = self.matrix_room.room_id
        return (
            Recorder(self._connection, self._services.threaders, room_id, self._buffer) if room_id else None
        )

    def _change(self, **values: Unpack[MatrixRoomValues]) -> None:
        self.matrix_room = rooms.change_matrix_room(self._connection, self.matrix_room.id, **values)
