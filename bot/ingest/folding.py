"""Makes a message what people see: under its sender's name, with its visibility and its latest edit."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from bot.ingest.events import Edit, MemberEvent, MessageEvent, StateEvent
from bot.ingest.state import matrix_room_values


class RoomState:
    """The names and the history visibility at one point of a room's events."""

    def __init__(self, history: str | None = None, *, encrypted: bool = False) -> None:
        """Without `history`, the visibility is unknown until an event states it."""
        self._history, self._encrypted = history, encrypted
        self.names: dict[str, str] = {}

    def apply(self, event: MemberEvent | StateEvent) -> None:
        if isinstance(event, MemberEvent):
            self.names[event.user] = event.name
            return
        values = matrix_room_values(event)
        self._history = values.get(
            "history", self._history or ("shared" if event.type == "m.room.create" else None)
        )
        self._encrypted |= values.get("encrypted", False)

    def fold(self, event: MessageEvent) -> MessageEvent:
        message = event.message
        if not event.relayed and (name := self.names.get(event.user)):
            message = replace(message, name=name)
        # Only those who are in the room get the keys to an encrypted message.
        visibility = "joined" if self._encrypted else event.visibility or self._history
        return MessageEvent(message, event.user, visibility, event.matrix_id)


class Edits:
    """The edits of a stretch of history, by the message that they change."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        self._of_message: dict[str, list[Edit]] = defaultdict(list)
        for edit in sorted(set(edits), key=lambda edit: (edit.time, edit.id)):
            self._of_message[edit.target].append(edit)

    def __iter__(self) -> Iterator[Edit]:
        return (edit for edits in self._of_message.values() for edit in edits)

    def __bool__(self) -> bool:
        return bool(self._of_message)

    def of(self, event: MessageEvent, redacted: Container[str] = ()) -> list[Edit]:
        """Those that count, the winning one last. Only its sender can edit a message."""
        edits = self._of_message.get(event.message.id, ())
        return [edit for edit in edits if edit.user == event.user and edit.id not in redacted]

    def fold(self, event: MessageEvent, redacted: Container[str] = ()) -> MessageEvent:
        edits = self.of(event, redacted)
        return replace(event, message=replace(event.message, text=edits[-1].text)) if edits else event
