"""What a reader fills: for each room in a file, a part, which is a few numbers about each message."""

from array import array
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from bot.core.json_fields import LONGEST_ID, Json
from bot.history.readers.problems import Report
from bot.history.readers.records import JsonRecord
from bot.history.readers.sources import Source
from bot.history.readers.spool import Spool
from bot.history.readers.times import Dates
from bot.ingest.content import kind_of
from bot.ingest.events import Edit, MessageEvent
from models.errors import UnbraidError
from models.message import Message

LONGEST_TEXT = 1_000_000
"""Characters in one message. Matrix allows 65,536 bytes."""
LONGEST_LABEL = 2 * LONGEST_ID
"""Characters in an id, a sender or a thread's label. A relayed sender is a name and an account."""
MAX_ROOMS = 10_000
"""In one file."""


class Format(StrEnum):
    NATIVE = "native"
    MATRIX = "matrix"
    GITTER = "gitter"
    IRC = "irc"
    SLACK = "slack"
    DISCORD = "discord"
    TELEGRAM = "telegram"

    @property
    def has_true_times(self) -> bool:
        """One server gave all the times, so they tell the order better than the file does."""
        return self in (Format.GITTER, Format.SLACK)


@dataclass(eq=False)
class RoomPart:
    source: Source
    format: Format
    report: Report
    key: str | None
    name: str | None = None
    dated: bool = True
    """False where the log gives only times of day."""
    day_ends: float = float("inf")
    """The end of the one day that the file's name gives."""
    rewinds: int = 0
    """Replies that stand just before what they answer, less those that stand just after it."""
    edits: list[Edit] = field(default_factory=list)
    settings: list[tuple[float, Json]] = field(default_factory=list)
    """The state events that decide who may read a Matrix room, with their times."""
    names: dict[str, str] = field(default_factory=dict)
    """The senders' display names, where the format has no membership events."""
    senders: set[str] = field(default_factory=set)
    redacted: set[str] = field(default_factory=set)
    numbers: "array[int]" = field(default_factory=lambda: array("q"))
    lines: "array[int]" = field(default_factory=lambda: array("q"))
    times: "array[float]" = field(default_factory=lambda: array("d"))
    ids: "array[int]" = field(default_factory=lambda: array("q"))
    """Hashes, as `marks` are."""
    marks: "array[int]" = field(default_factory=lambda: array("q"))
    """What tells a message in another file for the same one."""

    def add(self, number: int, line: int, time: float, id_: str, mark: object) -> None:
        self.numbers.append(number)
        self.lines.append(line)
        self.times.append(time)
        self.ids.append(hash(id_))
        self.marks.append(hash(mark))


class LogFile:
    """One file while it is read."""

    def __init__(self, source: Source, spool: Spool, dates: Dates, private: Container[str] = ()) -> None:
        self.source, self.spool, self.dates = source, spool, dates
        self._private = private
        """The private conversations that the user named, as `plain_name` spells them."""
        self.report = Report(source.name)
        self.parts: dict[str | None, RoomPart] = {}
        self.messages = 0
        self.understood = 0
        """Records that were read, be they messages or not."""

    def part(self, form: Format, key: str | None) -> RoomPart:
        if key not in self.parts:
            if len(self.parts) == MAX_ROOMS:
                raise UnbraidError(f"{self.source.name} names more than {MAX_ROOMS:,} rooms. Cut it up.")
            self.parts[key] = RoomPart(self.source, form, self.report, key)
        return self.parts[key]

    def add(
        self, part: RoomPart, line: int, message: Message, mark: object, event: MessageEvent | None = None
    ) -> None:
        """Raises ValueError for a message that passes a limit."""
        check_text(message.text)
        if message.text.startswith("!"):
            message = replace(message, kind=kind_of(message.text, message.kind))
        if max(len(message.id), len(message.sender), len(message.native_thread or "")) > LONGEST_LABEL:
            raise ValueError(f"its id, sender or thread is longer than {LONGEST_LABEL} characters")
        part.add(self.spool.put(message, event), line, message.time, message.id, mark)
        part.senders.add(message.sender)
        if message.name and not event:
            part.names[message.sender] = message.name
        self.messages += 1
        self.understood += 1

    def leaves_out(self, key: str, name: str, *, is_chosen: bool) -> bool:
        """Call this for a private conversation. `is_chosen` says that the user gave its own file."""
        if (
            is_chosen
            or plain_name(name) in self._private
            or plain_name(key.partition(":")[2]) in self._private
        ):
            return False
        self.report.private.add(key)
        return True

    def add_all(
        self,
        records: Iterable[JsonRecord],
        part_of: Callable[[Json], RoomPart | None],
        message_of: Callable[[Json, Json], Message | None],
    ) -> None:
        """A record's page tells its room, if that is to be read. A record may be no message."""
        for line, row, page in records:
            try:
                if (part := part_of(page)) is None:
                    self.understood += 1
                elif (message := message_of(row, page)) is None:
                    self.skip("system message")
                elif not (message.id and message.sender):
                    raise ValueError("its id or its sender is missing")
                elif not message.text.strip():
                    self.skip("empty message")
                else:
                    self.add(part, line, message, (part.key, message.id))
            except ValueError as error:
                self.report.bad(line, error)

    def skip(self, what: str) -> None:
        self.report.skipped[what] += 1
        self.understood += 1


def check_text(text: str) -> None:
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"its text is longer than {LONGEST_TEXT:,} characters")


def plain_name(room: str) -> str:
    return room.casefold().lstrip("#")
