"""What the bot reads past the backfill limit when it rejoins a room: all that takes something back."""

from collections.abc import Iterable

from bot.core.json_fields import Json, object_at, text_at
from bot.ingest.addressing import CommandParser
from bot.ingest.events import Edit, MemberEvent, MessageEvent, Redaction, StateEvent, read_event


def may_take_back(raw: Json, commands: CommandParser) -> bool:
    """State counts too, since it tells who was a moderator."""
    event = read_event(raw)
    if isinstance(event, MessageEvent):
        return commands.parse(event) is not None
    return isinstance(event, Redaction | Edit | MemberEvent | StateEvent)


def redactions_of(events: Iterable[Json]) -> list[Json]:
    """A server that hides a redaction from the bot still tells of it in the event that it emptied."""
    return [
        {**cause, "type": "m.room.redaction", "redacts": text_at(raw, "event_id")}
        for raw in events
        if (cause := object_at(raw, "unsigned", "redacted_because"))
    ]
