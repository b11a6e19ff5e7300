"""Reads one Matrix room's events in order: state, messages, edits, redactions, ratings and commands."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bot.commands import dispatch, rating, replies
from bot.commands.privacy import greeting
from bot.matrix import state
from bot.matrix.events import (
    Edit,
    Encrypted,
    Event,
    Json,
    Member,
    Reaction,
    Redaction,
    Said,
    Setting,
    id_at,
    read_event,
    value_at,
    with_name,
)
from bot.recorder import Entry, Recorder, Unwritten
from bot.services import Services
from storage import accounts, inbox, messages, people, posts, ratings, rooms, scrub
from storage.accounts import Action
from storage.database import Connection
from storage.people import Presence
from storage.rooms import Chapter, Mode

log = logging.getLogger("unbraid")

LEFT = "left"
Item = Json | list[Json] | str
"""An event, a block of state events, or `LEFT`. The inbox stores them as they are."""

SENT_AT = "org.unbraid.sent_at"
"""A key that is set on each event as it is received: when it was sent, by this machine's clock."""
POST_MARK = "org.unbraid.post"
"""A key in the content of the bot's posts: the transaction id, by which any device knows them again."""


class Timeline:
    """Lives for one call of `read` or `read_late`, inside the caller's transaction."""

    def __init__(
        self,
        connection: Connection,
        services: Services,
        chapter: Chapter,
        bots: set[str],
        unwritten: Unwritten,
    ) -> None:
        self._connection = connection
        self._services = services
        self._chapter = chapter
        self._bots = bots
        self._unwritten = unwritten
        self._recorder = self._open()
        self._changes: dict[str, Presence] = {}
        """Memberships that are yet to be written: a large room's state has tens of thousands."""
        self._names: dict[str, str] = {}
        self._opted_out: set[str] = set()
        self._late_position: int | None = None
        self.left_words_out = False
        """Whether a pause or an opt-out kept any text from being stored."""

    def read(self, items: Sequence[Item]) -> None:
        raws = [raw for item in items for raw in (state.in_order(item) if isinstance(item, list) else [item])]
        events = [read_event(raw) for raw in raws]
        self._look_up([event for event in events if isinstance(event, Said | Edit)])
        for raw, event in zip(raws, events, strict=True):
            if raw == LEFT:
                self._leave()
            elif event and isinstance(raw, dict):
                self._read(raw, event)
        self._write_members()
        if self._recorder:
            self._recorder.close()
        self._services.metrics.events.inc(len(raws))

    def read_late(self, raw: Json, position: int | None) -> None:
        """An event whose key came after it. A message takes the position that was kept for it."""
        self._late_position = position or 0
        self.read([raw])

    def _read(self, raw: Json, event: Event) -> None:
        if isinstance(event, Member):
            return self._member(event)
        self._write_members()
        if isinstance(event, Setting):
            return self._setting(event)
        if isinstance(event, Redaction):
            return self._redaction(event)
        if (sender := id_at(raw, "sender")) in self._bots:
            if sender == self._chapter.account and (mark := id_at(raw, "content", POST_MARK)):
                posts.confirm(self._connection, mark, self._chapter.id, id_at(raw, "event_id"))
        elif isinstance(event, Said):
            self._said(event, value_at(raw, SENT_AT) or 0)
        elif isinstance(event, Reaction):
            rating.react(self._connection, self._chapter, event)
        elif isinstance(event, Encrypted):
            self._keep_for_its_key(raw, event)
        elif self._recorder and self._keeps(event.user):
            self._edit(self._recorder, event, value_at(raw, SENT_AT) or 0)
        return None

    def _said(self, said: Said, sent: float) -> None:
        chapter = self._chapter
        if call := self._parse(said):
            self._command(said, call, sent)
        elif chapter.peer and chapter.listening and not said.notice:
            dispatch.hint(self._connection, self._services, chapter, sent)
        elif self._recorder and self._keeps(said.user, said.message.sender):
            message = with_name(said, self._names)
            if message.reply_to and self._recorder.thread_of(message.reply_to) is None:
                message = replace(message, reply_to=self._summarised_by(message.reply_to) or message.reply_to)
            entry = Entry(message, said.user, chapter.visibility, chapter.id)
            if self._late_position is None:
                self._recorder.add(entry)
            elif self._late_position:
                self._recorder.add_late(entry, self._late_position)

    def _edit(self, recorder: Recorder, edit: Edit, sent: float) -> None:
        """A mistyped command was stored as chat. Once it is mended, it leaves its thread and runs."""
        stored = recorder.editable(edit.target, edit.user)
        if stored is None or not edit.text.strip():
            return
        said = Said(replace(stored.message, text=edit.text), edit.user)
        if call := self._parse(said):
            recorder.redact(edit.target)
            self._command(said, call, sent)
        else:
            recorder.edit(stored, edit.id, edit.time, edit.text)

    def _parse(self, said: Said) -> dispatch.Call | None:
        account, prefix = self._chapter.account, self._services.config.bot.prefix
        return dispatch.parse(
            said, prefix, account, self._names.get(account, ""), direct=bool(self._chapter.peer)
        )

    def _command(self, said: Said, call: dispatch.Call, sent: float) -> None:
        """A command sees all that came before it, and what follows sees all that it changed."""
        if not (self._chapter.listening and self._chapter.joined):
            return
        if self._recorder:
            self._recorder.close()
        self._unwritten.write()
        dispatch.run(self._connection, self._services, self._chapter, said, call, sent)
        self._recorder = self._open()
        if not call.command.reads_only:
            self._opted_out.discard(said.user)
            self._opted_out |= people.opted_out(self._connection, [said.user])

    def _summarised_by(self, event_id: str) -> str | None:
        """A reply to a summary carries on that thread, as if it replied to the last message shown."""
        post = posts.find(self._connection, self._chapter.id, event_id)
        shown = posts.shown(self._connection, post.id) if post and post.thread is not None else []
        return next((stored.message.id for stored in messages.at(self._connection, shown[-1:])), None)

    def _redaction(self, redaction: Redaction) -> None:
        if self._recorder:
            self._recorder.redact(redaction.target)
        if ratings.take_back_event(self._connection, redaction.target):
            scrub.request(self._connection)
        inbox.drop_undecrypted(self._connection, self._chapter.id, redaction.target)

    def _keep_for_its_key(self, raw: Json, event: Encrypted) -> None:
        session = id_at(raw, "content", "session_id")
        # Nobody shares the keys to what was sent before the bot joined.
        if session and self._chapter.listening:
            wanted = self._recorder and self._recorder.room.mode != Mode.PAUSED
            position = self._recorder.reserve() if self._recorder and wanted else None
            inbox.keep_undecrypted(self._connection, self._chapter.id, event.id, session, position, raw)

    def _member(self, member: Member) -> None:
        chapter = self._chapter
        self._changes[member.user] = Presence(member.membership, member.name)
        self._names[member.user] = member.name
        joined = member.membership == "join"
        if member.user != chapter.account or joined == chapter.listening:
            return
        self._change(listening=joined, joined=joined or chapter.joined)
        room = self._recorder.room if self._recorder else None
        if (
            joined
            and room
            and room.mode == Mode.PUBLIC
            and len(rooms.chapters_of(self._connection, room.id)) == 1
        ):
            replies.announce(self._connection, chapter, "greeting", greeting(self._services.config))

    def _write_members(self) -> None:
        if not self._changes:
            return
        chapter, changes, self._changes = self._chapter, self._changes, {}
        position = self._recorder.room.next_position if self._recorder else 0
        people.record(self._connection, chapter.id, changes, position)
        if chapter.peer and any(
            (presence.membership in people.PRESENT) != (user == chapter.peer)
            for user, presence in changes.items()
            if user != chapter.account
        ):
            self._end_direct_chat()

    def _setting(self, setting: Setting) -> None:
        before = self._chapter
        if values := state.chapter_values(setting):
            self._change(**values)
        chapter = self._chapter
        if chapter.peer:
            if chapter.history == "world_readable":
                self._end_direct_chat()
        elif chapter.successor and chapter.successor != before.successor:
            via = [setting.user.partition(":")[2]]
            accounts.add_errand(self._connection, chapter.account, chapter.successor, Action.JOIN, via)
        # An upgrade strips the old room of its alias, which must not blank the successor's.
        elif chapter.room_id and not chapter.successor and (values := state.room_values(setting)):
            rooms.change(self._connection, chapter.room_id, **values)

    def _end_direct_chat(self) -> None:
        """The other person left, or a third could read along."""
        chapter = self._chapter
        if chapter.joined:
            accounts.add_errand(self._connection, chapter.account, chapter.matrix_id, Action.LEAVE, [])
            self._leave()

    def _leave(self) -> None:
        """The bot no longer learns who comes and goes, so nobody counts as a member."""
        self._changes = {}
        everyone = dict.fromkeys(people.present(self._connection, self._chapter.id), Presence("leave"))
        position = self._recorder.room.next_position if self._recorder else 0
        people.record(self._connection, self._chapter.id, everyone, position)
        self._change(joined=False, listening=False)
        log.info("Left %s.", self._chapter.matrix_id)

    def _look_up(self, spoken: Sequence[Said | Edit]) -> None:
        """Three queries for a whole batch, in place of three for each message."""
        if not spoken:
            return
        users, said = (
            {each.user for each in spoken},
            [each.message for each in spoken if isinstance(each, Said)],
        )
        present = people.present(self._connection, self._chapter.id, users | {self._chapter.account})
        self._names = {user: presence.name for user, presence in present.items()}
        self._opted_out = people.opted_out(self._connection, users | {message.sender for message in said})
        if self._recorder:
            self._recorder.look_up({id for each in said for id in (each.id, each.reply_to, each.root) if id})

    def _keeps(self, *speakers: str) -> bool:
        paused = self._recorder is None or self._recorder.room.mode == Mode.PAUSED
        keeps = not paused and self._opted_out.isdisjoint(speakers)
        self.left_words_out |= not keeps
        return keeps

    def _open(self) -> Recorder | None:
        room_id = self._chapter.room_id
        return (
            Recorder(self._connection, self._services.threaders, room_id, self._unwritten)
            if room_id
            else None
        )

    def _change(self, **values: Any) -> None:
        self._chapter = rooms.change_chapter(self._connection, self._chapter.id, **values)
