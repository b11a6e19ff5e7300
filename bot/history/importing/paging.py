"""Reads a Matrix room's history from the homeserver, a page at a time."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bot.core.faults import retrying
from bot.core.json_fields import Json, id_at, list_at, seconds_at, text_at, value_at
from bot.ingest import state
from bot.ingest.events import (
    MESSAGE_TYPES,
    Edit,
    Encrypted,
    MemberEvent,
    MessageEvent,
    Redaction,
    StateEvent,
    bundled_edit,
    read_event,
)
from bot.ingest.folding import RoomState
from bot.ingest.policy import SkipReason
from bot.matrix.homeserver import Homeserver
from models.message import Message

PAGE = 1000
"""The most events that Synapse gives at once."""
_ATTEMPTS = 8
_TIMEOUT_SECONDS = 120
"""A server may first have to fetch old events from others."""
_WITH_NAMES = '{"lazy_load_members": true}'
_FOLLOWED = {
    "m.room.history_visibility": "history_visibility",
    "m.room.encryption": "algorithm",
    "m.room.member": "membership",
}


class Checkpoint(NamedTuple):
    """A point in a room's history. It is stored so that a run can resume, and holds no words or names."""

    token: str | None
    """None at the room's very beginning."""
    state: list[Json]
    """There: the history visibility, the encryption and the bot's membership."""


class Page(NamedTuple):
    events: list[MessageEvent]
    edits: list[Edit]
    redacted: set[str]
    deleted: list[MessageEvent]
    unread: Counter[SkipReason]
    while_away: set[str]


async def request_with_retries(homeserver: Homeserver, method: str, *path: str, **options: Any) -> Json:
    """Waits out every rate limit, and an outage of a minute or two."""
    answer: Json = await retrying(_ATTEMPTS)(
        homeserver.request, method, *path, seconds=_TIMEOUT_SECONDS, **options
    )
    return answer


def followed(events: Sequence[Json], account: str) -> list[Json]:
    """What a `Checkpoint` keeps of some state."""
    return [
        {
            "type": kind,
            "state_key": key,
            "sender": account,
            "content": {field: text_at(raw, "content", field)},
        }
        for raw in events
        if (field := _FOLLOWED.get(kind := text_at(raw, "type")))
        and (key := raw.get("state_key")) == (account if kind == "m.room.member" else "")
    ]


async def step_back(
    homeserver: Homeserver, room: str, mark: Checkpoint, account: str
) -> tuple[str, Checkpoint]:
    """The token at which a page starts, and the mark before that page. A mark with no token starts from now.

    Only paging backwards makes a server fetch what other servers hold.
    """
    answer, end = await anext(_pages(homeserver, room, "b", mark.token))
    before = followed(state.wound_back(mark.state, _events(answer, "chunk")[::-1]), account)
    return text_at(answer, "start"), Checkpoint(end, before)


async def ids_after(homeserver: Homeserver, room: str, token: str) -> set[str]:
    """The events that the homeserver has received since a sync token."""
    pages = _pages(homeserver, room, "f", token)
    return {id_at(raw, "event_id") async for answer, _ in pages for raw in _events(answer, "chunk")}


async def read_page(
    homeserver: Homeserver, room: str, older: Checkpoint, newer: Checkpoint, account: str
) -> Page:
    """For each request a server fetches only a part of a hole, so this asks until no more events appear."""
    counts, events, members = list[int](), list[Json](), list[Json]()
    while newer.token not in (None, "", older.token) and (len(counts) < 2 or counts[-1] > counts[-2]):
        pages = _pages(homeserver, room, "b", newer.token, to=older.token, filter=_WITH_NAMES)
        answers = [answer async for answer, _ in pages]
        events = [raw for answer in answers for raw in _events(answer, "chunk")][::-1]
        members = [raw for answer in answers for raw in _events(answer, "state")]
        counts.append(len(events))
    others = (raw for raw in state.wound_back(members, events) if raw.get("state_key") not in ("", account))
    # Wound back from the newer mark, since the oldest state that the bot is shown may not be the first.
    return _read([*state.wound_back(newer.state, events), *others, *events], account)


async def _pages(
    homeserver: Homeserver, room: str, direction: str, token: str | None, **more: str | None
) -> AsyncIterator[tuple[Json, str | None]]:
    """The answers of /messages from a token on, each with the next token, or with None if it is the last."""
    while True:
        query = {"dir": direction, "from": token, "limit": PAGE, **more}
        answer = await request_with_retries(homeserver, "GET", "rooms", room, "messages", query=query)
        # An empty page is not the end: the events on it may be hidden.
        token = None if (end := text_at(answer, "end")) in ("", token, more.get("to")) else end
        yield answer, token
        if token is None:
            return


def _read(raws: Iterable[Json], account: str) -> Page:
    page, room = Page([], [], set(), [], Counter(), set()), RoomState("shared")
    is_here = False
    for raw in raws:
        is_here = state.is_joined(raw, account) if state.is_membership(raw, account) else is_here
        match event := read_event(raw):
            case MessageEvent():
                page.events.append(room.fold(event))
                if not is_here:
                    page.while_away.add(event.message.id)
                if edit := bundled_edit(raw):
                    page.edits.append(replace(room.fold_edit(edit), visibility=None))
            case Edit():
                page.edits.append(room.fold_edit(event))
            case Redaction(target):
                page.redacted.add(target)
            case MemberEvent() | StateEvent():
                room.apply(event)
            case Encrypted():
                page.unread[SkipReason.ENCRYPTED] += 1
            case None if value_at(raw, "unsigned", "redacted_because"):
                page.redacted.add(id_at(raw, "event_id"))
                if text_at(raw, "type") in (*MESSAGE_TYPES, "m.room.encrypted"):
                    page.unread[SkipReason.REDACTED] += 1
                    user, sent = id_at(raw, "sender"), seconds_at(raw, "origin_server_ts") or 0
                    page.deleted.append(
                        room.fold(MessageEvent(Message(id_at(raw, "event_id"), sent, user, ""), user))
                    )
    return page


def _events(answer: Json, key: str) -> list[Json]:
    return [event for event in list_at(answer, key) if isinstance(event, dict)]
