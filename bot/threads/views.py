"""Threads with their summaries, made from what one person may see and from nothing else."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote

from cachetools import TTLCache

from bot.core.analyser import Analyser
from bot.threads.parts import parts_of
from models.message import Message, ThreadedMessage
from models.summary import Analysis, Quote, State, Summary, quotes, summarise
from storage import analyses, corrections, messages, review, threads
from storage.corrections import ANSWER, IN_WORDS, SETTINGS, TEXT, Setting
from storage.database import Connection
from storage.ids import Position, RoomId, ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Sight, Thread, Written
from storage.visibility import Viewer

_ANSWER_LENGTH = 300


class Given(NamedTuple):
    """What people decided of a thread, as far as one viewer may know. The first fields are the `SETTINGS`."""

    title: str | None = None
    state: str | None = None
    answer: str | None = None
    text: str | None = None
    faq: str | None = None
    corrections: tuple[int, ...] = ()
    """The ids of the corrections that these come from."""
    answered_at: float = 0
    """When a person last gave or checked the answer."""

    @classmethod
    def of(cls, row: Thread) -> "Given":
        """For the operator."""
        return cls(row.given_title, row.given_state, row.given_answer, row.given_text, row.given_faq)


NOTHING_GIVEN = Given()


@dataclass(frozen=True, slots=True)
class ThreadView:
    number: ThreadNumber
    messages: list[StoredMessage]
    """Oldest first, none of them erased, and at least one."""
    summary: Summary
    earlier_answer: StoredMessage | None = None
    """A suggested answer that the asker accepted, which lies in another thread."""
    given: Given = NOTHING_GIVEN

    @property
    def asked(self) -> StoredMessage:
        """The question, or else the first message."""
        question = self.summary.question
        return next(
            (each for each in self.messages if question and each.message.id == question.message.id),
            self.messages[0],
        )


def view_of(
    connection: Connection, analyser: Analyser, room_id: RoomId, number: ThreadNumber, viewer: Viewer
) -> ThreadView | None:
    """The thread with this number, or the one that it was merged into. None if the viewer sees none of it."""
    thread = threads.get(connection, room_id, number)
    views = _views(connection, analyser, room_id, [thread] if thread else [], viewer)
    return next(iter(_with_disputes(connection, room_id, views, viewer).values()), None)


def views_of(
    connection: Connection,
    analyser: Analyser,
    room_id: RoomId,
    numbers: Collection[ThreadNumber],
    viewer: Viewer,
) -> dict[ThreadNumber, ThreadView]:
    """A page of threads, in the order given. Those that are hidden or were merged away are left out."""
    views = _views(connection, analyser, room_id, threads.numbered(connection, room_id, numbers), viewer)
    return _with_disputes(connection, room_id, views, viewer)


def outline_of(connection: Connection, row: Thread, ids: Collection[str]) -> ThreadView | None:
    """A thread by its last analysis, with only its ends, its quotes and these messages. No model runs."""
    stored = analyses.of_threads(connection, row.room_id, [row.number]).get(row.number)
    if not (stored and stored.data):
        return None
    analysis = Analysis.from_json(stored.data)
    wanted = {*ids, analysis.question, row.given_answer, analysis.outcome, *chain(*analysis.answers)}
    some = messages.with_ids(connection, row.room_id, list(filter(None, wanted)))
    some += messages.at(connection, [row.first_position, row.last_position])
    own = {each.position: each for each in some if each.thread == row.number and not each.erased}
    held = [own[position] for position in sorted(own)]
    return ThreadView(
        row.number, held, corrected_summary(Given.of(row), [each.threaded for each in held], analysis)
    )


def sees_whole(connection: Connection, row: Thread, viewer: Viewer) -> bool:
    """Whether the viewer may see every message of a thread, and all that people decided of it."""
    settings = corrections.settings_of(connection, row.room_id, [row.number], viewer)
    return all(each.is_visible for each in settings) and not threads.first_hidden(connection, row, viewer)


def sight_of(connection: Connection, analyser: Analyser, room_id: RoomId, viewer: Viewer) -> Sight:
    rows, own = threads.partly_hidden(connection, room_id, viewer), {}
    views = _views(connection, analyser, room_id, rows, viewer) if rows else {}
    for row, view in ((each, views[each.number]) for each in rows if each.number in views):
        first, last = view.messages[0], view.messages[-1]
        own[row.number] = replace(
            row,
            size=len(view.messages),
            first_position=first.position,
            last_position=last.position,
            first_time=first.message.time,
            last_time=last.message.time,
            given_title=view.given.title,
            given_answer=view.given.answer,
            given_text=view.given.text,
            given_faq=view.given.faq,
            **view.summary.standing._asdict(),
        )
    return Sight(room_id, viewer, own)


def corrected_summary(
    given: Given, visible: Sequence[ThreadedMessage], analysis: Analysis, earlier: StoredMessage | None = None
) -> Summary:
    """The model's summary, overruled by what people decided."""
    if given.state == State.DISCUSSION and analysis.state is not State.DISCUSSION:
        analysis = replace(analysis, state=State.DISCUSSION, outcome=None)
    summary = replace(summarise(visible, analysis, answer=given.answer), is_state_given=bool(given.state))
    if given.state and given.state != summary.state:
        # The asker's last word reads as a confirmation or a complaint by the state, so it no longer fits.
        summary = replace(summary, state=State(given.state), outcome=None, tracked=None, reply=None)
    if given.state and summary.doubtful:
        summary = replace(summary, doubtful=False, outcome=None)
    if given.state == State.UNANSWERED:
        summary = replace(summary, answers=(), answer_confidence=None)
    if given.text:
        user, name, text = Written.of(given.text)
        summary = _answered_outside(
            summary, Quote(Message("", given.answered_at, user, text, name), quotes.as_one_line(text))
        )
    elif earlier:
        said = quotes.quote([quotes.Quotable.of(earlier.threaded)], _ANSWER_LENGTH)
        summary = replace(_answered_outside(summary, said), outside_thread=earlier.thread)
    if given.title:
        summary = replace(summary, title=given.title)
    return summary


def _answered_outside(summary: Summary, answer: Quote) -> Summary:
    """What the model made of the thread's own answers no longer counts."""
    asked = Summary(
        summary.title, State.RESOLVED, summary.question, points=summary.points[:1], people=summary.people
    )
    return replace(asked, outside=answer, checked=True, is_state_given=summary.is_state_given)


def permalink(stored: StoredMessage, via: str) -> str | None:
    """None for a message from a log that is not Matrix's."""
    if stored.matrix_id is None or not stored.message.id.startswith("$"):
        return None
    room, event = quote(stored.matrix_id, safe="!:"), quote(stored.message.id, safe="$:")
    return f"https://matrix.to/#/{room}/{event}" + (f"?via={quote(via)}" if via else "")


def _views(
    connection: Connection, analyser: Analyser, room_id: RoomId, rows: Sequence[Thread], viewer: Viewer
) -> dict[ThreadNumber, ThreadView]:
    numbers = [row.number for row in rows]
    visible = messages.of_threads(connection, room_id, numbers, viewer)
    stored, views = analyses.of_threads(connection, room_id, numbers), {}
    settings = corrections.settings_of(connection, room_id, numbers, viewer)
    for row in rows:
        if thread := [each.threaded for each in visible[row.number]]:
            hidden = threads.first_hidden(connection, row, viewer) if len(thread) < row.size else None
            given = _given(row, [each for each in settings if each.thread == row.number], hidden)
            earlier = _earlier_answer(connection, row, given.answer, viewer)
            summary = corrected_summary(
                given, thread, analyser.analyse(thread, stored.get(row.number)), earlier
            )
            views[row.number] = ThreadView(row.number, visible[row.number], summary, earlier, given)
    return views


def _given(row: Thread, settings: Sequence[Setting], first_hidden: Position | None) -> Given:
    """Winds each value back past the corrections that the viewer may not see."""
    values, sources = list[str | None](), list[Setting]()
    for name in SETTINGS:
        value, own = getattr(row, name), [each for each in settings if each.name == name]
        # People's words may tell of any message that the thread held. Unrecorded ones may be of any age.
        must_precede = first_hidden if name in IN_WORDS else None
        for setting in own:
            if setting.is_visible and (must_precede is None or setting.horizon <= must_precede):
                sources.append(setting)
                break
            value = setting.old
        else:
            value = value if must_precede is None else None
        values.append(value)
    title, state, answer, text, faq = values
    answered_at = max((each.time for each in sources if each.name in (ANSWER, TEXT)), default=0)
    return Given(title, state, answer, text, faq, tuple(each.correction for each in sources), answered_at)


def _with_disputes(
    connection: Connection, room_id: RoomId, views: dict[ThreadNumber, ThreadView], viewer: Viewer
) -> dict[ThreadNumber, ThreadView]:
    """Marks the answers that people called wrong after anyone last checked them."""
    shown: dict[Position, ThreadView] = {}
    for view in views.values():
        # An answer that is no message of the thread was shown wherever its opening was.
        quoted = view.summary.answer or (view.summary.outside and parts_of(view.summary)[0].quote)
        shown |= {
            each.position: view for each in view.messages if quoted and each.message.id == quoted.message.id
        }
    objectors = defaultdict[Position, set[str]](set)
    for position, user, time, shown_at, _ in review.objections(connection, shown, viewer):
        if (shown_at if shown[position].summary.outside else time) > shown[position].given.answered_at:
            objectors[position].add(user)
    for position, users in objectors.items():
        view = shown[position]
        if review.outweigh(connection, room_id, users, view.asked.user):
            views[view.number] = replace(view, summary=replace(view.summary, disputed=True, checked=False))
    return views


def _earlier_answer(
    connection: Connection, row: Thread, answer: str | None, viewer: Viewer
) -> StoredMessage | None:
    stored = messages.find(connection, row.room_id, answer, viewer) if answer else None
    return stored if stored and stored.thread != row.number and not stored.erased else None


CACHED_MESSAGES = 10_000
CACHED_SECONDS = 30


class ViewCache:
    """Every change to a thread raises its revision, so no view that is out of date is ever found."""

    def __init__(self, analyser: Analyser) -> None:
        self._analyser = analyser
        self._lock = threading.Lock()
        self._views: TTLCache[tuple[object, ...], ThreadView] = TTLCache(
            CACHED_MESSAGES, CACHED_SECONDS, getsizeof=lambda view: min(len(view.messages), CACHED_MESSAGES)
        )

    def views(
        self, connection: Connection, room_id: RoomId, viewer: Viewer, numbers: Iterable[ThreadNumber]
    ) -> dict[ThreadNumber, ThreadView]:
        rows = threads.numbered(connection, room_id, dict.fromkeys(numbers))
        keys = {row.number: (room_id, row.number, row.revision, viewer) for row in rows}
        with self._lock:
            found = {number: view for number, key in keys.items() if (view := self._views.get(key))}
        if missing := keys.keys() - found.keys():
            made = _views(
                connection, self._analyser, room_id, [row for row in rows if row.number in missing], viewer
            )
            with self._lock:
                # An answer in another thread can change while this thread's revision stays the same.
                self._views.update((keys[n], view) for n, view in made.items() if not view.earlier_answer)
            found |= made
        # A rating does not raise the revision.
        return _with_disputes(connection, room_id, {n: found[n] for n in keys if n in found}, viewer)

    def expire(self) -> None:
        """Call this now and then, so that erased text leaves memory even if no page is shown."""
        with self._lock:
            self._views.expire()
