"""Corrections, and who may make them. Chat, the console and the API all come through here."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from bot.core.services import Services
from bot.threads.refresh import refresh_states, resequence
from bot.threads.views import ThreadView, outline_of, sees_whole, view_of
from models.errors import UnbraidError
from models.summary import State
from models.text import has_ink
from storage import corrections, messages, people, roles, rooms, threads
from storage.corrections import (
    ANSWER,
    FAQ,
    HIDDEN,
    PINNED,
    SETTINGS,
    STATE,
    TEXT,
    TITLE,
    Change,
    Correction,
    CorrectionAction,
)
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Thread, Written
from storage.visibility import OPERATOR, Viewer, user_id_of

LONGEST_TITLE, LONGEST_ANSWER = 120, 600

NO_SUCH_THREAD = "There is no thread {number} that you can see."
NO_SUCH_MESSAGE = "There is no such message that you can see."
NO_SUCH_CORRECTION = "There is no such correction that you can see."
NO_MESSAGES = "Choose at least one message."
NOT_IN_THREAD = "A message that you chose is in thread {now}, not in {number}. Nothing was changed."
ALREADY_THERE = "That is in thread {number} already."
NOTHING_LEFT = "That is all of thread {number}, so there is nothing to split it from."
ONE_THREAD = "Threads {number} and {other} are one thread already."
ALREADY_SO = "Thread {number} is {state} already."
ALREADY_ANSWER = "That is the chosen answer of thread {number} already."
FIRST_MESSAGE = "The first message of a thread cannot be its answer."
IS_QUESTION = "That is the question of thread {number}, and cannot be its answer."
BAD_TITLE = f"A title has 1 to {LONGEST_TITLE} characters, and some must be visible."
BAD_ANSWER = f"An answer has 1 to {LONGEST_ANSWER} characters, and some must be visible."
SAME_IN_FAQ = "That would change nothing about thread {number} in the FAQ."
PARTLY_HIDDEN = "Part of thread {number} is hidden from you, and only someone who sees all of it can do that."
OPTED_OUT = "You have opted out, so I keep no words of yours."
MODERATORS_ONLY = "Only the room's moderators can do that."
HELPERS_ONLY = "Only the room's helpers and moderators can do that."
OWN_MESSAGES = "You can move your own messages; helpers and moderators can move any."
OWN_QUESTIONS = "Only the person who asked, a helper or a moderator can do that."
OWN_CORRECTIONS = "You can undo your own corrections; moderators can undo any."
OUTRANKED = "A moderator has decided that, so only a moderator can change it."
MEANWHILE = "Someone changed this a moment ago (correction {id}). Nothing was changed: look again first."
BUILT_UPON = "Correction {id} builds on this one, and must be undone first. Nothing was changed."
UNDONE = "That correction has been undone already."


class Via(StrEnum):
    CHAT = "chat"
    CONSOLE = "console"
    API = "api"


class Rejected(UnbraidError):
    """The correction makes no sense. Nothing was changed."""


class Unknown(Rejected):
    """What it names does not exist, or is hidden from this person."""


class Forbidden(Rejected):
    """This person may not make it."""


class Conflict(Rejected):
    """It would overwrite what someone else did."""


@dataclass
class Corrector:
    """One person's corrections to one room, inside a transaction. It holds the room's lock."""

    _connection: Connection
    _services: Services
    _room_id: RoomId
    _user: Viewer
    _via: Via
    _seen: int | None = None
    """The id of the latest correction that they know of: later ones are not overwritten."""
    event_id: str | None = None
    """The reaction or command whose redaction takes the correction back."""

    def __post_init__(self) -> None:
        connection, room_id, user = self._connection, self._room_id, self._user
        rooms.lock(connection, room_id)
        self.is_moderator = user is OPERATOR or people.is_moderator(connection, room_id, user)
        self.may_curate = self.is_moderator or roles.is_helper(connection, room_id, str(user))
        """Whether they may correct other people's messages and questions."""
        self.overridden: list[str] = []
        """What people had decided of a thread that was merged into one with decisions of its own."""

    def move(self, number: ThreadNumber, ids: Collection[str], target: ThreadNumber) -> Correction:
        view, target = self._view(number), self._view(target).number
        if target == view.number:
            raise Rejected(ALREADY_THERE.format(number=target))
        return self._move(CorrectionAction.MOVE, view, self._chosen(view, ids), target)

    def split(self, number: ThreadNumber, ids: Collection[str]) -> Correction:
        view = self._view(number)
        chosen = self._chosen(view, ids)
        if len(chosen) == len(view.messages):
            raise Rejected(NOTHING_LEFT.format(number=view.number))
        new = ThreadNumber(rooms.lock(self._connection, self._room_id).next_thread)
        return self._move(CorrectionAction.SPLIT, view, chosen, new)

    def merge(self, number: ThreadNumber, target: ThreadNumber) -> Correction:
        """The target takes in the other thread, with what people decided of it unless it has its own."""
        self._require(False, MODERATORS_ONLY)
        view = self._view(number)
        old, new = self._row(view), self._row(self._view(target))
        if old.number == new.number:
            raise Rejected(ONE_THREAD.format(number=number, other=target))
        self._refuse_if_merged(number, view)
        return self._dissolve(CorrectionAction.MERGE, view, new.number)

    def confirm(self, number: ThreadNumber) -> Correction:
        self._require(self.may_curate, HELPERS_ONLY)
        view = self._view(number)
        if self._seen is not None:
            _refuse(
                corrections.latest_regrouping(self._connection, self._room_id, view.number, after=self._seen)
            )
        return self._set(CorrectionAction.CONFIRM, number, view, {})

    def rename(self, number: ThreadNumber, title: str) -> Correction:
        self._require(self.may_curate, HELPERS_ONLY)
        title, view = _checked_words(" ".join(title.split()), LONGEST_TITLE, BAD_TITLE), self._view(number)
        self._refuse_words(view)
        return self._set(CorrectionAction.RENAME, number, view, {TITLE: title})

    def write(self, number: ThreadNumber, text: str) -> Correction:
        """Write the answer, which resolves the thread."""
        text, view = _checked_words(text, LONGEST_ANSWER, BAD_ANSWER), self._view(number)
        self._own_question(number)
        self._refuse_words(view)
        user, here = user_id_of(self._user), rooms.latest_matrix_room(self._connection, self._room_id)
        member = people.present(self._connection, here.id, [user]).get(user) if here and user else None
        written = Written(user or "the operator", member.name if member else "", text)
        return self._set_answer(CorrectionAction.WRITE, number, view, text=written.stored)

    def check(self, number: ThreadNumber) -> Correction:
        """Vouch for the answer that the summary shows, or for its showing none."""
        self._own_question(number)
        view = self._view(number)
        if view.summary.outside:
            return self._set(
                CorrectionAction.CHECK, number, view, {TEXT: view.given.text, ANSWER: view.given.answer}
            )
        if answer := view.summary.answer:
            return self._set_answer(CorrectionAction.CHECK, number, view, message_id=answer.message.id)
        return self._set(CorrectionAction.CHECK, number, view, {})

    def pin(self, number: ThreadNumber) -> Correction:
        return self._set_faq(CorrectionAction.PIN, number, PINNED)

    def hide(self, number: ThreadNumber) -> Correction:
        return self._set_faq(CorrectionAction.HIDE, number, HIDDEN)

    def unpin(self, number: ThreadNumber) -> Correction:
        return self._set_faq(CorrectionAction.UNPIN, number, None)

    def resolve(self, number: ThreadNumber) -> Correction:
        view = self._own_question(number)
        if view.summary.state is State.RESOLVED and (view.summary.is_state_given or view.summary.checked):
            raise Rejected(ALREADY_SO.format(number=view.number, state=State.RESOLVED.value))
        return self._set(CorrectionAction.RESOLVE, number, view, {STATE: State.RESOLVED.value})

    def reopen(self, number: ThreadNumber) -> Correction:
        view = self._own_question(number)
        if view.summary.state is State.UNANSWERED:
            raise Rejected(ALREADY_SO.format(number=view.number, state=State.UNANSWERED.value))
        return self._set(
            CorrectionAction.REOPEN, number, view, {STATE: State.UNANSWERED.value, ANSWER: None, TEXT: None}
        )

    def discussion(self, number: ThreadNumber) -> Correction:
        """Say that the thread is no question."""
        view, state = self._own_question(number), State.DISCUSSION.value
        if self._row(view).given_state == state:
            raise Rejected(ALREADY_SO.format(number=view.number, state=f"a {state}"))
        return self._set(CorrectionAction.DISCUSSION, number, view, {STATE: state, ANSWER: None, TEXT: None})

    def answer(self, number: ThreadNumber, message_id: str) -> Correction:
        """Choose the answer, which resolves the thread."""
        view = self._own_question(number, message_id)
        if view.summary.checked and self._row(view).given_answer == self._find(view, message_id).message.id:
            raise Rejected(ALREADY_ANSWER.format(number=view.number))
        return self._choose(number, view, message_id)

    def mark_answer(self, stored: StoredMessage) -> Correction:
        """Choose the answer by a reaction. A second one counts too, so that it holds when the first goes."""
        if not self.may_curate:
            # Neither a bystander nor a relay is the asker, and knowing that needs no summary.
            has_spoken = messages.has_spoken(self._connection, self._room_id, stored.thread, str(self._user))
            self._require(has_spoken, OWN_QUESTIONS)
        view = self._own_question(stored.thread, stored.message.id)
        return self._choose(view.number, view, stored.message.id)

    def accept(self, number: ThreadNumber, message_id: str) -> Correction:
        """Resolve a thread with a suggested answer, which lies in another thread."""
        view = self._own_question(number)
        if self._row(view).given_answer == message_id:
            raise Rejected(ALREADY_ANSWER.format(number=view.number))
        values: dict[str, str | None] = {STATE: State.RESOLVED.value, ANSWER: message_id, TEXT: None}
        return self._set(CorrectionAction.RESOLVE, number, view, values)

    def undo(self, correction_id: int) -> Correction:
        connection, room_id = self._connection, self._room_id
        correction = corrections.get(connection, room_id, correction_id, self._user)
        if correction is None:
            raise Unknown(NO_SUCH_CORRECTION)
        self._require(correction.user_id == self._user, OWN_CORRECTIONS)
        self._require(not correction.by_moderator, OUTRANKED)
        if correction.undone_at is not None:
            raise Conflict(UNDONE)
        back = corrections.reverse_of(connection, correction)
        if later := corrections.latest_conflict(connection, room_id, back, self._user, after=correction.id):
            raise Conflict(BUILT_UPON.format(id=later.id))
        corrections.undo(connection, correction, back, self._user)
        self._refresh(back)
        return corrections.get(connection, room_id, correction_id, OPERATOR) or correction

    def replies_below(self, stored: StoredMessage) -> list[StoredMessage]:
        """The later messages of its thread that answer this one, or answer one that does."""
        below = {stored.message.id: stored}
        for each in self._view(stored.thread).messages:
            if each.threaded.parent in below:
                below[each.message.id] = each
        return list(below.values())[1:]

    def _move(
        self,
        action: CorrectionAction,
        view: ThreadView,
        chosen: Sequence[StoredMessage],
        target: ThreadNumber,
    ) -> Correction:
        if of_others := [each.position for each in chosen if each.user != self._user]:
            self._require(self.may_curate, OWN_MESSAGES)
            confirmed = corrections.is_confirmed(self._connection, self._room_id, view.number, of_others[0])
            self._require(not confirmed, OUTRANKED)
        if len(chosen) == self._row(view).size:
            return self._dissolve(action, view, target)
        # An answer is none without a message before it.
        ids = {each.message.id for each in chosen}
        first = next((each.message.id for each in view.messages if each.message.id not in ids), None)
        takes_answer = self._row(view).given_answer in {*ids, first} - {None}
        settings = {(view.number, ANSWER): None} if takes_answer else {}
        return self._apply(
            action, chosen, Change(view.number, target, [each.position for each in chosen], settings)
        )

    def _dissolve(self, action: CorrectionAction, view: ThreadView, target: ThreadNumber) -> Correction:
        """Move a whole thread. Its title, state and answer go along, unless the target has its own."""
        old, new = threads.numbered(self._connection, self._room_id, [view.number, target])
        given = [name for name in SETTINGS if getattr(old, name)]
        positions = [
            each.position
            for each in messages.of_thread(self._connection, self._room_id, old.number, OPERATOR)
        ]
        # Giving up the decisions here is refused if a moderator made one of them.
        settings: dict[tuple[ThreadNumber, str], str | None] = (
            {} if self.is_moderator else {(old.number, name): None for name in given}
        )
        # A member decides nothing of another thread.
        if self.may_curate:
            has_answer = new.given_answer or new.given_text
            takes_answer = not has_answer and new.given_state in (None, State.RESOLVED)
            free = {
                TITLE: not new.given_title,
                STATE: not (has_answer or new.given_state),
                FAQ: not new.given_faq,
            }
            free |= {ANSWER: takes_answer, TEXT: takes_answer}
            # A value that both have is recorded too, so that undoing the target's does not take it away.
            carried = [name for name in given if free[name] or getattr(old, name) == getattr(new, name)]
            self.overridden = [name for name in given if name not in carried]
            settings |= {(target, name): getattr(old, name) for name in carried}
        return self._apply(
            action, view.messages, Change(old.number, target, positions, settings, dissolves=True)
        )

    def _choose(self, number: ThreadNumber, view: ThreadView, message_id: str) -> Correction:
        if (chosen := self._find(view, message_id)) is view.messages[0]:
            raise Rejected(FIRST_MESSAGE)
        if chosen is view.asked:
            raise Rejected(IS_QUESTION.format(number=view.number))
        return self._set_answer(CorrectionAction.ANSWER, number, view, message_id=message_id)

    def _set_answer(
        self,
        action: CorrectionAction,
        number: ThreadNumber,
        view: ThreadView,
        *,
        message_id: str | None = None,
        text: str | None = None,
    ) -> Correction:
        """An earlier decision that the thread is resolved stays, so that it holds if the answer is erased."""
        state: dict[str, str | None] = {} if self._row(view).given_state == State.RESOLVED else {STATE: None}
        return self._set(action, number, view, state | {ANSWER: message_id, TEXT: text})

    def _set_faq(self, action: CorrectionAction, number: ThreadNumber, value: str | None) -> Correction:
        self._require(False, MODERATORS_ONLY)
        if (view := self._view(number)).given.faq == value:
            raise Rejected(SAME_IN_FAQ.format(number=view.number))
        return self._set(action, number, view, {FAQ: value})

    def _refuse_words(self, view: ThreadView) -> None:
        if self._user is not OPERATOR and people.opted_out(self._connection, [self._user]):
            raise Forbidden(OPTED_OUT)
        # They would see neither their new words nor those that these replace.
        if len(view.messages) < self._row(view).size:
            raise Forbidden(PARTLY_HIDDEN.format(number=view.number))

    def _set(
        self, action: CorrectionAction, number: ThreadNumber, view: ThreadView, values: dict[str, str | None]
    ) -> Correction:
        self._refuse_if_merged(number, view)
        settings = {(view.number, name): value for name, value in values.items()}
        return self._apply(action, view.messages, Change(view.number, view.number, (), settings))

    def _apply(
        self, action: CorrectionAction, concerned: Sequence[StoredMessage], change: Change
    ) -> Correction:
        connection, room_id = self._connection, self._room_id
        if not self.is_moderator and corrections.latest_conflict(
            connection, room_id, change, self._user, by_moderator=True
        ):
            raise Forbidden(OUTRANKED)
        self._refuse_if_unseen(change)
        correction = corrections.apply(
            connection,
            room_id,
            change,
            user_id=user_id_of(self._user),
            by_moderator=self.is_moderator,
            via=self._via.value,
            action=action.value,
            position=concerned[-1].position,
            event_id=self.event_id,
        )
        self._refresh(change)
        return correction

    def _refresh(self, change: Change) -> None:
        connection, services = self._connection, self._services
        numbers = sorted({change.thread, change.target})
        for number in numbers if change.positions else ():
            resequence(connection, services.model.negotiator, self._room_id, number, min(change.positions))
        # A long thread is left to the bot's loop, which runs beside the worker.
        rows = threads.numbered(connection, self._room_id, numbers)
        refresh_states(
            connection, services.analyser, [row for row in rows if row.size <= threads.LONG_THREAD]
        )

    def _refuse_if_merged(self, number: ThreadNumber, view: ThreadView) -> None:
        """What was meant for a thread must not land on the one that has just taken it in."""
        if number != view.number:
            self._refuse_if_unseen(Change(number, number, [each.position for each in view.messages]))

    def _refuse_if_unseen(self, change: Change) -> None:
        if (seen := self._seen) is not None:
            _refuse(
                corrections.latest_conflict(self._connection, self._room_id, change, self._user, after=seen)
            )

    def _require(self, their_own: bool, otherwise: str) -> None:
        if not (their_own or self.is_moderator):
            raise Forbidden(otherwise)

    def _own_question(self, number: ThreadNumber, *ids: str) -> ThreadView:
        """Of a long thread, it may hold little more than the question and these messages."""
        row = threads.get(self._connection, self._room_id, number)
        is_long = row and row.size > threads.LONG_THREAD and sees_whole(self._connection, row, self._user)
        view = (outline_of(self._connection, row, ids) if row and is_long else None) or self._view(number)
        # Someone who sees only the end of a thread would pass for its asker.
        is_asker = view.asked.user == self._user and (is_long or len(view.messages) == self._row(view).size)
        self._require(is_asker or self.may_curate, OWN_QUESTIONS)
        return view

    def _chosen(self, view: ThreadView, ids: Collection[str]) -> list[StoredMessage]:
        wanted = set(ids)
        if not wanted:
            raise Rejected(NO_MESSAGES)
        chosen = [each for each in view.messages if each.message.id in wanted]
        if missing := wanted - {each.message.id for each in chosen}:
            elsewhere = messages.find(self._connection, self._room_id, min(missing), self._user)
            if elsewhere and not elsewhere.erased:
                raise Conflict(NOT_IN_THREAD.format(now=elsewhere.thread, number=view.number))
            raise Unknown(NO_SUCH_MESSAGE)
        return chosen

    def _find(self, view: ThreadView, message_id: str) -> StoredMessage:
        return self._chosen(view, [message_id])[0]

    def _view(self, number: ThreadNumber) -> ThreadView:
        view = view_of(self._connection, self._services.analyser, self._room_id, number, self._user)
        if view is None:
            raise Unknown(NO_SUCH_THREAD.format(number=number))
        return view

    def _row(self, view: ThreadView) -> Thread:
        row = threads.get(self._connection, self._room_id, view.number)
        assert row
        return row


def _checked_words(words: str, longest: int, refusal: str) -> str:
    words = "\n".join(line.rstrip() for line in words.strip().splitlines())
    if len(words) > longest or not has_ink(words):
        raise Rejected(refusal)
    return words


def _refuse(other: Correction | None) -> None:
    if other:
        raise Conflict(MEANWHILE.format(id=other.id))
