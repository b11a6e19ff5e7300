"""Raw Matrix events to plain values. Anyone can send any JSON, so no field is trusted to have its type."""

from dataclasses import dataclass

from bot.core.json_fields import Json, id_at, name_at, object_at, seconds_at, text_at, value_at
from bot.ingest.content import POLLS, read_content
from models.message import Message, Speaker

MESSAGE_TYPES = ("m.room.message", "m.sticker", *POLLS)
EMPTY_EDIT = "[empty]"
"""What stands for the text of an edit that removes all words."""


@dataclass(frozen=True, slots=True)
class MessageEvent:
    """A new message. Its `name` is set only where a bridge gives one: display names are room state."""

    message: Message
    user: str
    """The account that sent it. Only this counts for ratings and permissions."""
    visibility: str | None = None
    """The history visibility under which it was sent, once `bot.ingest.folding` has found that out."""
    matrix_id: str | None = None
    """The Matrix room that it was sent in, where an export says so."""
    opening_pill: tuple[str, str] | None = None
    """The user whose pill the text starts with, and the words that stand for them."""

    @property
    def relayed(self) -> bool:
        return self.message.sender != self.user


@dataclass(frozen=True, slots=True)
class Edit:
    """It counts only if `user` sent the target. The edit with the largest `(time, id)` wins."""

    id: str
    time: float
    user: str
    target: str
    text: str
    mentions: tuple[str, ...] = ()
    opening_pill: tuple[str, str] | None = None
    visibility: str | None = None
    """The history visibility under which it was sent, if that is known."""


@dataclass(frozen=True, slots=True)
class Redaction:
    target: str


@dataclass(frozen=True, slots=True)
class Reaction:
    id: str
    time: float
    user: str
    target: str
    key: str

    @property
    def is_check_mark(self) -> bool:
        return self.key.rstrip("\ufe0e\ufe0f") == "✅"


@dataclass(frozen=True, slots=True)
class MemberEvent:
    user: str
    membership: str
    name: str = ""
    direct: bool = False
    """Whether the invitation, or the one that this join accepts, was to a direct chat."""


@dataclass(frozen=True, slots=True)
class StateEvent:
    """Any room state but membership."""

    type: str
    user: str
    content: Json


@dataclass(frozen=True, slots=True)
class Encrypted:
    id: str


Event = MessageEvent | Edit | Redaction | Reaction | MemberEvent | StateEvent | Encrypted


def read_event(raw: object) -> Event | None:
    """What an event means to Unbraid; None if it means nothing, was redacted, or is malformed."""
    kind, user, content = text_at(raw, "type"), id_at(raw, "sender"), object_at(raw, "content")
    if not isinstance(raw, dict) or not user:
        return None
    if "state_key" in raw:
        if kind == "m.room.member":
            return _member(raw, content)
        return StateEvent(kind, user, content) if raw["state_key"] == "" else None
    if kind == "m.room.redaction":
        # Up to room version 10 only the outer key is authorised, so it has to come first.
        target = id_at(raw, "redacts") or id_at(content, "redacts")
        return Redaction(target) if target else None
    event_id, time = id_at(raw, "event_id"), seconds_at(raw, "origin_server_ts")
    if not event_id or time is None or not content:
        return None
    if kind == "m.room.encrypted":
        return Encrypted(event_id)
    relation = object_at(content, "m.relates_to")
    how, target = text_at(relation, "rel_type"), id_at(relation, "event_id")
    if kind == "m.reaction" and how == "m.annotation" and target:
        return Reaction(event_id, time, user, target, text_at(relation, "key"))
    if kind not in MESSAGE_TYPES:
        return None
    if how == "m.replace":
        new = object_at(content, "m.new_content")
        if not target or not (isinstance(new.get("body"), str) or (new and kind in POLLS)):
            return None
        edited = read_content(kind, new, user, is_edit=True)
        text = edited.text if edited.text.strip() else EMPTY_EDIT
        return Edit(event_id, time, user, target, text, edited.mentions, edited.opening_pill)
    text, form, relayed, mentions, opening_pill = read_content(kind, content, user)
    if not text.strip():
        return None
    root = (target or None) if how == "m.thread" else None
    falls_back = root and relation.get("is_falling_back") is True
    reply_to = None if falls_back else id_at(relation, "m.in_reply_to", "event_id") or None
    sender = Speaker(relayed, user).sender if relayed else user
    message = Message(event_id, time, sender, text, relayed, mentions, reply_to, root, kind=form)
    return MessageEvent(message, user, opening_pill=opening_pill)


def bundled_edit(raw: object) -> Edit | None:
    """A server attaches a message's last edit to it, which may lie outside the stretch that was read."""
    edit = read_event(value_at(raw, "unsigned", "m.relations", "m.replace"))
    return edit if isinstance(edit, Edit) else None


def _member(raw: Json, content: Json) -> MemberEvent | None:
    user = id_at(raw, "state_key")
    direct = True in (content.get("is_direct"), value_at(raw, "unsigned", "prev_content", "is_direct"))
    membership = text_at(content, "membership")
    return MemberEvent(user, membership, name_at(content, "displayname"), direct) if user else None
