"""Room state: the settings that Unbraid keeps, and the state at the start of a stretch of history."""

from collections.abc import Sequence
from typing import Any

from bot.core.json_fields import Json, id_at, list_at, name_at, object_at, text_at, value_at
from bot.ingest.events import Redaction, StateEvent, read_event
from storage.room_values import VISIBILITIES, MatrixRoomValues, RoomValues

HIDING = ("invited", "joined")
"""The visibilities under which nobody is shown what was sent before they came."""


def matrix_room_values(setting: StateEvent) -> MatrixRoomValues:
    """The columns of the Matrix room that a state event changes."""
    content = setting.content
    match setting.type:
        case "m.room.create":
            version = text_at(content, "room_version")
            if not version.isdecimal() or len(version) > 3 or int(version) < 12:
                return {"history": "shared", "power": {setting.user: 100}}
            # From version 12 on, creators outrank every level and are not listed among the levels.
            others = filter(None, map(id_at, list_at(content, "additional_creators")))
            return {"history": "shared", "creators": [setting.user, *others]}
        case "m.room.power_levels":
            levels = {id_at(user): _level(level) for user, level in object_at(content, "users").items()}
            return {"power": {**levels, "": _level(content.get("users_default"))}}
        case "m.room.history_visibility":
            # The specification reads any other value as "shared".
            visibility = text_at(content, "history_visibility")
            return {"history": visibility if visibility in VISIBILITIES else "shared"}
        case "m.room.encryption":
            # Never back to false: a room cannot be made to send plain text again.
            return {"encrypted": True}
        case "m.room.tombstone":
            successor = id_at(content, "replacement_room")
            return {"successor": successor if successor.startswith("!") else None}
    return {}


def room_values(setting: StateEvent) -> RoomValues:
    if setting.type == "m.room.name":
        return {"name": name_at(setting.content, "name")}
    if setting.type == "m.room.canonical_alias":
        return {"alias": id_at(setting.content, "alias")}
    return {}


def singly(items: Sequence[Any]) -> list[Any]:
    """A block of state has no order, but the create event's default levels must not replace the real ones."""
    blocks = (
        sorted(item, key=is_create, reverse=True) if isinstance(item, list) else [item] for item in items
    )
    return [raw for block in blocks for raw in block]


def wound_back(state: Sequence[Json], history: Sequence[Json]) -> list[Json]:
    """The state before these events, oldest first, given the state after them."""
    before = {_key(raw): raw for raw in state}
    for raw in reversed(history):
        if "state_key" not in raw:
            continue
        earlier = value_at(raw, "unsigned", "prev_content")
        if isinstance(earlier, dict):
            before[_key(raw)] = {**raw, "content": earlier, "unsigned": {}}
        elif raw.get("type") == "m.room.history_visibility" and value_at(raw, "unsigned", "replaces_state"):
            # The server withholds what it was before, so assume the strictest.
            before[_key(raw)] = {**raw, "content": {"history_visibility": "joined"}}
        else:
            before.pop(_key(raw), None)
    return list(before.values())


def redacted_by(events: Sequence[Json]) -> list[str]:
    return [event.target for event in map(read_event, events) if isinstance(event, Redaction)]


def hides_history(raw: Json) -> bool:
    return text_at(raw, "content", "history_visibility") in HIDING


def is_space(raw: Json) -> bool:
    """A space only lists other rooms, and nobody chats in it."""
    return is_create(raw) and text_at(raw, "content", "type") == "m.space"


def is_create(raw: Json) -> bool:
    return raw.get("type") == "m.room.create" and raw.get("state_key") == ""


def is_membership(raw: Json, user: str) -> bool:
    return _key(raw) == ("m.room.member", user)


def is_joined(raw: Json, user: str) -> bool:
    """Whether the event shows the user as joined, newly or not."""
    return is_membership(raw, user) and text_at(raw, "content", "membership") == "join"


def is_join(raw: Json, user: str) -> bool:
    """Not a change of name, which is a join too."""
    return is_joined(raw, user) and not _was_joined(raw)


def is_departure(raw: Json, user: str) -> bool:
    return is_membership(raw, user) and _was_joined(raw) and not is_joined(raw, user)


def _was_joined(raw: Json) -> bool:
    return text_at(raw, "unsigned", "prev_content", "membership") == "join"


def _key(raw: Json) -> tuple[str, str]:
    return text_at(raw, "type"), text_at(raw, "state_key")


def _level(value: Any) -> int:
    """Before room version 10 a level could be a string."""
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return 0
