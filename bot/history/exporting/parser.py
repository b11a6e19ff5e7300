"""Reads an export from its file, and refuses one that is cut off, damaged or from a newer release."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, NotRequired
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from bot.history.exporting import lines
from bot.history.readers.sources import Source
from models.errors import UnbraidError
from models.link.window import WINDOW
from models.measures.satisfaction import BadCase, Fault
from models.message import MessageKind, Move, Origin
from models.summary import State
from models.text import LAST_SECOND, storable
from storage import accounts, corrections, people
from storage.exclusions import Exclusion
from storage.ratings import Scale
from storage.room_values import VISIBILITIES
from storage.rooms import Mode
from storage.subscriptions import Period, Stage
from storage.threads import LARGEST_NUMBER
from storage.transfer import kinds
from storage.transfer.kinds import Record, RecordKind

LONGEST_LINE = 256 * 1024**2
_BATCH_RECORDS = 1000
_BATCH_CHARACTERS = 2_000_000
_MOVED_HEADER = re.compile(rf'^[ \t{{[]{{0,20}}"{lines.MARK}": ?"{lines.HEADER}"', re.MULTILINE)
_RANKS = {kind: rank for rank, kind in enumerate(kinds.KINDS)}


class RecordBatch(NamedTuple):
    """Records of one kind that follow each other."""

    kind: RecordKind
    records: list[Record]
    line: int
    """The line of the first."""


def header_of(source: Source) -> Record | None:
    """None if the file is no export. Empty for one that was reformatted, which must not pass for a log."""
    start = ""
    with suppress(UnbraidError, ValueError, RecursionError):
        start = next(source.chunks(), "")
        first = json.loads(start.lstrip().partition("\n")[0])
        if isinstance(first, dict) and first.get(lines.MARK) == lines.HEADER:
            return first
    return {} if _MOVED_HEADER.search(start) else None


@dataclass
class ExportParser:
    """One pass over an export. The fields hold what it has met so far."""

    source: Source
    scope: str = ""
    version: object = None
    rooms: dict[str, Record] = field(default_factory=dict)
    matrix_rooms: dict[str, Record] = field(default_factory=dict)
    optouts: dict[str, float] = field(default_factory=dict)
    optins: dict[str, float] = field(default_factory=dict)
    counts: Counter[RecordKind] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._hash = hashlib.sha256()
        self._rank = self._retired = 0
        self._last: dict[object, int] = {}
        self._merged: dict[tuple[str, int], int] = {}

    @property
    def digest(self) -> str:
        """It names the export, however its lines end."""
        return self._hash.hexdigest()

    def batches(self) -> Iterator[RecordBatch]:
        batch, size = None, 0
        for number, length, kind, record in self._records():
            if batch and (
                batch.kind is not kind or len(batch.records) == _BATCH_RECORDS or size > _BATCH_CHARACTERS
            ):
                yield batch
                batch, size = None, 0
            batch = batch or RecordBatch(kind, [], number)
            batch.records.append(record)
            size += length
        if batch:
            yield batch

    def _records(self) -> Iterator[tuple[int, int, RecordKind, Record]]:
        ended, number = False, 0
        for number, text in enumerate(self.source.lines(longest=LONGEST_LINE), 1):
            if text.isspace():
                continue
            self._hash.update(text.strip().encode())
            try:
                line = self._parsed(text, number)
                if ended:
                    raise ValueError("the export has ended before it. Give each export a file of its own")
                if not self.scope:
                    self._start(line)
                elif line.get(lines.MARK) == lines.END:
                    self._end(line)
                    ended = True
                elif line.get(lines.MARK) in lines.RETIRED:
                    self._retired += 1
                else:
                    kind, record = lines.record_of(line)
                    record = validated(kind, record)
                    self._note(kind, record)
                    yield number, len(text), kind, record
            except ValueError as error:
                raise UnbraidError(f"{self.source.name}, line {number}: {error}.") from None
        if not ended:
            raise self._cut_off(number)

    def _parsed(self, text: str, number: int) -> Record:
        # An export is written in ASCII, so this stands for a byte that was not there.
        if "\ufffd" in text:
            raise ValueError("this line is damaged. Export or copy the file again")
        try:
            line = json.loads(text)
        except (ValueError, RecursionError):
            if not text.endswith("\n"):
                raise self._cut_off(number) from None
            line = None
        if not isinstance(line, dict):
            raise ValueError("this is not a JSON object. An export has one on each line, and nothing else")
        return line

    def _cut_off(self, number: int) -> UnbraidError:
        return UnbraidError(f"{self.source.name} is cut off at line {number}. Export or copy it again.")

    def _start(self, header: Record) -> None:
        version, scope = header.get("version"), header.get("scope")
        if type(version) is int and version > lines.VERSION:
            raise UnbraidError(
                f"{self.source.name} was exported by a newer Unbraid (format {version}). Upgrade this one."
            )
        if version not in range(1, lines.VERSION + 1) or scope not in ("room", "community"):
            raise ValueError("an export starts with its header, which gives the version and the scope")
        self.scope, self.version = scope, version

    def _end(self, line: Record) -> None:
        if line.get("records") != (found := self.counts.total() + self._retired):
            raise ValueError(
                f"{line.get('records')!r:.20} records were exported, but the file has {found}."
                " Lines were lost or added; export or copy it again"
            )

    def _note(self, kind: RecordKind, record: Record) -> None:
        if _RANKS[kind] < self._rank:
            raise ValueError(f"a {kind.name} cannot follow a {kinds.KINDS[self._rank].name}")
        self._rank = _RANKS[kind]
        self.counts[kind] += 1
        if kind is kinds.ROOM and self.rooms.setdefault(record["room"], record) is not record:
            raise ValueError("this room is there twice")
        if "matrix_id" in record and self.matrix_rooms.setdefault(record["matrix_id"], record) is not record:
            raise ValueError("this Matrix room is there twice")
        for name, known in (("room", self.rooms), ("chapter", self.matrix_rooms)):
            if record.get(name) is not None and record[name] not in known:
                raise ValueError(f"the export has no {name} {record[name]!r:.60}")
        if "id" in record:
            self._rises(kind, record["id"], f"{kind.name}s")
        if kind in (kinds.OPTOUT, kinds.OPTIN):
            (self.optouts if kind is kinds.OPTOUT else self.optins)[record["user_id"]] = record["time"]
        elif kind is kinds.MESSAGE:
            self._note_message(record)
        elif record.get("merged_into"):
            self._note_merge(record["room"], record["number"], record["merged_into"])

    def _note_message(self, message: Record) -> None:
        room = self.rooms[message["room"]]
        self._rises(message["room"], message["position"], "the room's messages")
        if not (kinds.NOWHERE < message["position"] < room["next_position"]):
            raise ValueError("the message's position lies outside its room")
        if not 0 < message["thread"] < room["next_thread"]:
            raise ValueError(f"the room has no thread {message['thread']}")
        if any(each["stop"] > len(message["text"]) for each in message.get("sentences", ())):
            raise ValueError("the message's text is shorter than its sentences")

    def _note_merge(self, room: str, number: int, target: int) -> None:
        """Following a merged thread's number must come to an end."""
        passed = [number]
        while target != number and (room, target) in self._merged:
            passed.append(target)
            target = self._merged[room, target]
        if target == number:
            raise ValueError(f"thread {number} is merged into itself")
        self._merged |= {(room, each): target for each in passed}

    def _rises(self, series: object, value: int, what: str) -> None:
        if series in self._last and value <= self._last[series]:
            raise ValueError(f"{what} are repeated or out of order here")
        self._last[series] = value


def _one_of(values: Iterable[str]) -> Any:
    return Literal[tuple(map(str, values))]


_Text = Annotated[str, AfterValidator(storable)]
_Count = Annotated[int, Field(ge=0, le=LARGEST_NUMBER)]
_Id = Annotated[int, Field(ge=1, le=LARGEST_NUMBER // 2)]
_Position = Annotated[int, Field(ge=kinds.NOWHERE, lt=-kinds.NOWHERE)]
_Real = Annotated[float, Field(ge=-1, le=LAST_SECOND)]
"""A time or a share. The original of an edited message has the time -1."""
_BY_TYPE: dict[type, Any] = {str: _Text, int: _Count, float: _Real, bool: bool}
_BY_FIELD: dict[str, Any] = {
    **dict.fromkeys(kinds.POSITIONS, _Position),
    **dict.fromkeys(kinds.REFERENCES, _Text),
    **dict.fromkeys(("state", "given_state"), _one_of(State)),
    **dict.fromkeys(("mentions", "creators", "errand.via"), list[str]),
    "id": _Id,
    "place": Annotated[int, Field(gt=-(2**62), lt=2**62)],
    "addressees": list[tuple[str, _Count, _Count]],
    "chances": list[tuple[Annotated[int, Field(ge=0, le=WINDOW)], Annotated[int, Field(ge=0, le=1000)]]],
    "power": dict[str, int],
    "item": dict[str, Any] | list[dict[str, Any]] | str,
    "event": dict[str, Any],
    "analysis.data": dict[str, Any],
    "excluded.reason": _one_of(Exclusion),
    "kind": _one_of(MessageKind),
    "history": _one_of(VISIBILITIES),
    "period": _one_of(Period),
    "minute": Annotated[int, Field(ge=0, lt=24 * 60)],
    "weekday": Annotated[int, Field(ge=0, le=6)],
    "zone": Annotated[ZoneInfo, AfterValidator(str)],
    "versions": list[tuple[_Text | None, Scale, Annotated[int, Field(ge=0, le=5)], BadCase | Fault | None]],
    "stage": Annotated[int, Field(ge=0, lt=Stage.RESOLVED.value)],
    "mode": _one_of(Mode),
    "move": _one_of(Move),
    "origin": _one_of(Origin),
    "scale": _one_of(Scale),
    "bad_case": _one_of([*BadCase, *Fault]),
    "value": Annotated[int, Field(ge=0, le=5)],
    "membership": _one_of(people.PRESENT),
    "correction.action": _one_of(corrections.CorrectionAction),
    "errand.action": _one_of(accounts.MembershipAction),
    "settings.name": _one_of(corrections.SETTINGS),
}


def validated(kind: RecordKind, record: Record) -> Record:
    """Raises ValueError, which names the field and quotes no value."""
    try:
        return _adapter(kind).validate_python(record)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        name = ".".join(map(str, first["loc"]))
        raise ValueError(f"the {kind.name}'s {name!r:.60} is wrong ({first['msg']:.100})") from None


@cache
def _adapter(kind: RecordKind) -> TypeAdapter[Record]:
    return TypeAdapter(_shape(kind))


def _shape(kind: RecordKind) -> Any:
    fields: dict[str, Any] = {"room": _Text} if kind is kinds.ROOM else {}
    for name, column in zip(kind.fields, kind.columns, strict=True):
        special = _BY_FIELD.get(f"{kind.name}.{name}") or _BY_FIELD.get(name)
        shape = special or _BY_TYPE[column.type.python_type]
        fields[name] = NotRequired[shape | None] if column.nullable else shape
    for part in kind.parts:
        shape = _shape(part)
        fields[part.name] = NotRequired[shape if part.single else list[shape]]  # type: ignore[valid-type]
    declare: Any = TypedDict
    return with_config(ConfigDict(extra="forbid", allow_inf_nan=False))(declare(kind.name, fields))
