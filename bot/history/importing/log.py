"""One room's history as an import takes it, and what the operator is told of the outcome."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Sequence
from dataclasses import dataclass, field

from bot.ingest.events import MessageEvent
from bot.ingest.folding import Edits
from bot.ingest.policy import SkipReason
from models.text import counted, printable_line
from storage.ids import RoomId
from storage.rooms import Room
from storage.visibility import Readership


@dataclass(frozen=True, slots=True)
class Log:
    room_id: RoomId
    events: Sequence[MessageEvent]
    """In the order of the conversation, with the text that they had before any edit."""
    span: tuple[float, float]
    """The earliest and the latest time."""
    edits: Edits
    redacted: Collection[str]
    audience: Callable[[MessageEvent], Readership]
    is_live_room: bool
    has_commands: bool
    """Where the bot never was, a `!help` is meant for some other bot."""
    awaited: Container[str] = ()
    """The ids of messages that the bot has yet to read, and will then store as live ones."""
    numbered_by_line: bool = False
    """Then an id may pass to another message when the file changes."""
    deleted: Sequence[MessageEvent] = ()
    """Redacted messages, of which only the id, the time and the sender are left."""
    while_away: Container[str] = ()
    """The ids of messages that were sent while the bot was out of the room."""


@dataclass(frozen=True)
class ImportCounts:
    stored: int = 0
    skipped: Counter[SkipReason] = field(default_factory=Counter)

    def __add__(self, other: "ImportCounts") -> "ImportCounts":
        return ImportCounts(self.stored + other.stored, self.skipped + other.skipped)


def about_archives(ids: Collection[int]) -> str:
    which = f"Room {min(ids)} is an archive" if len(ids) == 1 else f"{len(ids):,} of those are archives"
    return f"{which}, which only the operator sees. To add history to a live room, name that with --room."


def about_publishing(room: Room) -> str:
    return (
        f"Room {room.id} is published. What you import into it becomes public only with `unbraid publish"
        f" --room {room.id}`, except its own Matrix messages that were world-readable."
    )


def outcome(into: Room | str, counts: ImportCounts) -> str:
    where = into if isinstance(into, str) else f"{printable_line(into.label)} (room {into.id})"
    line = f"Imported {counted(counts.stored, 'message')} into {where}."
    rest = ", ".join(
        f"{counts.skipped[reason]:,} {reason}" for reason in SkipReason if counts.skipped[reason]
    )
    return f"{line} Left out: {rest}." if rest else line
