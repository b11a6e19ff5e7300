"""Gathers the parts of files into rooms."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path

import numpy as np

from bot.core.json_fields import Json, object_at
from bot.history.readers.layout import place_of
from bot.history.readers.matrix import REDACTED
from bot.history.readers.order import SortedPart, is_message, merged
from bot.history.readers.parts import Format, RoomPart
from bot.history.readers.problems import Report
from bot.history.readers.sources import Source
from bot.history.readers.spool import Fetched, Numbers, Spool
from bot.ingest.events import Edit, MemberEvent, MessageEvent, StateEvent, read_event
from bot.ingest.folding import Edits, RoomState
from models.message import Message
from models.text import storable


@dataclass(frozen=True)
class LoggedRoom:
    key: str | None
    """The platform's id of the room, the native log's `room`, or the IRC channel."""
    name: str | None
    label: str
    """What to call it. No other room of the same reading has this label."""
    format: Format
    sources: list[Source]
    messages: Sequence[Message]
    """In the order of the conversation, each once."""
    events: Sequence[MessageEvent]
    """The same messages before their edits, with what the logs say of who may see them."""
    prefixed: bool
    """Whether each id is `FILE:ID`, because ids count only within their files."""
    redacted: frozenset[str]
    """The ids of the events that the logs redact, or that come without their content."""
    senders: frozenset[str]
    span: tuple[float, float]
    """No message is earlier than the first time, or later than the second."""
    edits: Edits
    """Those that are not redacted, also of messages that the logs do not hold."""
    tells_encryption: bool
    """Whether the logs show the room's creation, or the start of its encryption."""


def rooms_of(runs: Sequence[SortedPart], spool: Spool, *, together: bool) -> list[LoggedRoom]:
    groups = [list(runs)] if together and runs else _grouped(runs)
    rooms = (_room(group, spool) for group in groups)
    return _labelled([room for room in rooms if room.messages or room.redacted or room.edits])


def _grouped(runs: Sequence[SortedPart]) -> list[list[SortedPart]]:
    keys = [_room_key(run, place) for place, run in enumerate(runs)]
    same: dict[Hashable, Hashable] = {}

    def leader(key: Hashable) -> Hashable:
        while key in same:
            key = same[key]
        return key

    stated = {key for key, run in zip(keys, runs, strict=True) if run.part.key}
    for one, other in _overlapping(runs):
        kept, joined = sorted((leader(keys[one]), leader(keys[other])), key=lambda key: key not in stated)
        if joined != kept and joined not in stated:
            same[joined] = kept
    groups: dict[Hashable, list[SortedPart]] = {}
    for key, run in zip(keys, runs, strict=True):
        groups.setdefault(leader(key), []).append(run)
    return list(groups.values())


def _room_key(run: SortedPart, place: int) -> Hashable:
    part = run.part
    if part.key:
        return part.format, part.key
    if part.source.path is None or not part.dated:
        return place
    return part.format, *place_of(part.source.path, numbered=part.format is Format.GITTER)[:2]


def _overlapping(runs: Sequence[SortedPart]) -> list[tuple[int, int]]:
    """Pairs of parts that hold the same message. Only Gitter's and Matrix's ids can prove that."""
    places = [place for place, run in enumerate(runs) if run.part.format in (Format.GITTER, Format.MATRIX)]
    if len(places) < 2 or all(runs[place].part.key for place in places):
        return []
    marks = np.concatenate([runs[place].marks for place in places])
    order = np.argsort(marks, kind="stable")
    owners = np.repeat(places, [len(runs[place].marks) for place in places])[order]
    shared = np.flatnonzero(np.diff(marks[order]) == 0)
    pairs = np.unique(owners[shared] * len(runs) + owners[shared + 1])
    return [divmod(pair, len(runs)) for pair in pairs.tolist()]


def _room(runs: Sequence[SortedPart], spool: Spool) -> LoggedRoom:
    parts = [run.part for run in runs]
    filled = [run for run in runs if len(run.numbers)]
    numbers, clash = merged(filled, spool) if filled else (np.empty(0, np.int64), False)
    redacted = frozenset().union(*(part.redacted for part in parts))
    settings = sorted((each for part in parts for each in part.settings), key=itemgetter(0))
    state, names = RoomState(), {sender: name for part in parts for sender, name in part.names.items()}
    bearers = Counter(names.values())
    for sender, shared in names.items():
        if bearers[shared] > 1:
            state.apply(MemberEvent(sender, "join", shared))
    if redacted or state.names or any(part.format is Format.MATRIX for part in parts):
        numbers = np.fromiter(_folded(numbers, spool, state, settings, redacted, parts[0].report), np.int64)
    edits = Edits(edit for edit in _folded_edits(parts, state) if edit.id not in redacted)
    prefixed = clash or sum(run.part.format is Format.IRC for run in filled) > 1
    event = _prefixing(filled, spool) if prefixed else spool.event
    sources = list(dict.fromkeys(part.source for part in parts))
    key, name, label = _naming(parts)
    earliest = min((float(run.times.min()) for run in filled), default=0.0)
    return LoggedRoom(
        key,
        name,
        label,
        parts[0].format,
        sources,
        Fetched(numbers, (lambda n: edits.fold(event(n)).message) if edits or prefixed else spool.message),
        Fetched(numbers, event),
        prefixed,
        redacted,
        senders=frozenset().union(*(part.senders for part in parts)),
        span=(earliest, max((float(run.times.max()) for run in filled), default=0.0)),
        edits=edits,
        tells_encryption=any(raw["type"] != "m.room.history_visibility" for _, raw in settings),
    )


def _folded(
    numbers: Numbers,
    spool: Spool,
    room: RoomState,
    settings: Sequence[tuple[float, Json]],
    redacted: Container[str],
    report: Report,
) -> Iterator[int]:
    """The messages that are not redacted, each with the name and the visibility of its time."""
    changes = [raw for _, raw in settings if raw["type"] == "m.room.history_visibility"]
    if changes and (before := object_at(changes[0], "unsigned", "prev_content")):
        room.apply(StateEvent("m.room.history_visibility", "", before))
    for number in map(int, numbers):
        if not is_message(row := spool[number]):
            if isinstance(state := read_event(row[0]), MemberEvent | StateEvent):
                room.apply(state)
        elif row[0] in redacted:
            report.skipped[REDACTED] += 1
        else:
            event = spool.event(number)
            yield number if (folded := room.fold(event)) == event else spool.put_again(number, folded)


def _folded_edits(parts: Sequence[RoomPart], room: RoomState) -> Iterator[Edit]:
    """The edits, each with the room's last names and the visibility of its time."""
    changes = [(time, read_event(raw)) for part in parts for time, raw in part.settings]
    edits, past = [(edit.time, edit) for part in parts for edit in part.edits], RoomState()
    for _, event in sorted([*changes, *edits], key=itemgetter(0)):
        if isinstance(event, Edit):
            yield replace(room.fold_edit(event), visibility=past.visibility)
        elif isinstance(event, StateEvent):
            past.apply(event)


def _naming(parts: Sequence[RoomPart]) -> tuple[str | None, str | None, str]:
    """A room's key, name and label."""
    first = parts[0]
    key = next((part.key for part in parts if part.key), None)
    name = next((part.name for part in reversed(parts) if part.name), None)
    fallback = first.source.name
    if path := first.source.path:
        place = place_of(path, numbered=first.format is Format.GITTER)
        fallback = storable(path.stem) if len(parts) == 1 and first.source.named else place.name
        if first.format is Format.IRC and not key:
            key = name = place.channel
    return key, name, name or key or fallback


def _prefixing(runs: Sequence[SortedPart], spool: Spool) -> Callable[[int], MessageEvent]:
    """Files are read one after another, so a number in the spool tells its file."""
    files = list(dict.fromkeys(run.part.source for run in runs))
    names = {file: name.replace(":", "_") for file, name in zip(files, _short_names(files), strict=True)}

    def prefix_of(part: RoomPart) -> str:
        """The ids of the other formats are unique everywhere."""
        if part.format in (Format.SLACK, Format.TELEGRAM) and part.key:
            return f"{part.key}:"
        return f"{names[part.source]}:" if part.format in (Format.IRC, Format.NATIVE) else ""

    starts, prefixes = zip(
        *sorted((int(run.numbers.min()), prefix_of(run.part)) for run in runs), strict=True
    )

    def fetch(number: int) -> MessageEvent:
        event, prefix = spool.event(number), prefixes[bisect(starts, spool.first_number(number)) - 1]
        if not prefix or (message := event.message).id.startswith("$"):
            return event
        reply_to, root, thread = (
            key and prefix + key for key in (message.reply_to, message.root, message.thread)
        )
        return replace(
            event,
            message=replace(message, id=prefix + message.id, reply_to=reply_to, root=root, thread=thread),
        )

    return fetch


def _short_names(sources: Sequence[Source]) -> list[str]:
    """The files' names, with as many folders as it takes to tell them apart."""
    paths = [Path(source.name).parts for source in sources]
    for depth in range(1, max(map(len, paths)) + 1):
        names = [str(Path(*path[-depth:])) for path in paths]
        if len(set(names)) == len(names):
            break
    return names


def _labelled(rooms: Sequence[LoggedRoom]) -> list[LoggedRoom]:
    """Rooms of one name are told apart by the ends of their paths, or within one file by their keys."""
    in_file = Counter((room.label, room.sources[0]) for room in rooms)
    files: dict[str, list[Source]] = {}
    for name, source in in_file:
        files.setdefault(name, []).append(source)
    short = {name: dict(zip(some, _short_names(some), strict=True)) for name, some in files.items()}

    def label(room: LoggedRoom) -> str:
        source = room.sources[0]
        details = [short[room.label][source]] if len(files[room.label]) > 1 else []
        details += [room.key] if room.key and in_file[room.label, source] > 1 else []
        return f"{room.label} ({', '.join(details)})" if details else room.label

    return [replace(room, label=label(room)) for room in rooms]
