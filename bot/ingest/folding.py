"""Makes a message what people see: under its sender's name, with its visibility and its latest edit."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from bot.ingest.content import kind_of
from bot.ingest.events import Edit, MemberEvent, MessageEvent, StateEvent
from bot.ingest.state import matrix_room_values
from storage.room_values import strictest


class RoomState:
    """The names and the history visibility at one point of a room's events."""

    def __init__(self, history: str | None = None, *, encrypted: bool = False) -> None:
        """Without `history`, the visibility is unknown until an event states it."""
        self._history, self._encrypted = history, encrypted
        self.names: dict[str, str] = {}
        self._bearers = Counter[str]()

    def apply(self, event: MemberEvent | StateEvent) -> None:
        if isinstance(event, MemberEvent):
            self._bearers[self.names.pop(event.user, "")] -= 1
            if event.membership in ("join", "invite"):
                self.names[event.user] = event.name
                self._bearers[event.name] += 1
            return
        values = matrix_room_values(event)
        self._history = values.get("history", self._history)
        self._encrypted |= values.get("encrypted", False)

    @property
    def visibility(self) -> str | None:
        # Only those who are in the room get the keys to an encrypted message.
        return "joined" if self._encrypted else self._history

    def fold(self, event: MessageEvent) -> MessageEvent:
        message = event.message
        if not event.relayed and (name := self.names.get(event.user)):
            # As the specification asks of clients, members of one name are told apart by their ids.
            message = replace(
                message, name=f"{name[:30]} ({event.user})" if self._bearers[name] > 1 else name
            )
        if (text := self._with_names(message.text, message.mentions)) != message.text:
            message = replace(message, text=text)
        visibility = self.visibility if self._encrypted else event.visibility or self.visibility
        return MessageEvent(message, event.user, visibility, event.matrix_id)

    def fold_edit(self, edit: Edit) -> Edit:
        return replace(edit, text=self._with_names(edit.text, edit.mentions), visibility=self.visibility)

    def _with_names(self, text: str, mentions: Iterable[str]) -> str:
        """Some clients label a pill with the user's id, where everyone sees a name."""
        for user in sorted((each for each in mentions if each.startswith("@")), key=len, reverse=True):
            text = text.replace(user, self.names.get(user) or user[1:].partition(":")[0])
        return text


class Edits:
    """The edits of a stretch of history, by the message that they change."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        self._of_message: dict[str, list[Edit]] = defaultdict(list)
        self._targets: dict[str, str] = {}
        # An edit can come twice: bundled with its message, and then as an event, which tells more.
        distinct = {(edit.id, edit.target): edit for edit in edits}
        for edit in sorted(distinct.values(), key=lambda edit: (edit.time, edit.id)):
            # The specification forbids an edit of an edit, but bridges send them.
            target = self._targets[edit.id] = self._targets.get(edit.target, edit.target)
            self._of_message[target].append(replace(edit, target=target))

    def __iter__(self) -> Iterator[Edit]:
        return (edit for edits in self._of_message.values() for edit in edits)

    def __bool__(self) -> bool:
        return bool(self._of_message)

    def of(self, event: MessageEvent, redacted: Container[str] = ()) -> list[Edit]:
        """Those that count, the winning one last. Only its sender can edit a message."""
        edits = self._of_message.get(event.message.id, ())
        return [edit for edit in edits if edit.user == event.user and edit.id not in redacted]

    def fold(self, event: MessageEvent, redacted: Container[str] = ()) -> MessageEvent:
        """The message with its latest text. A reply to an edit is a reply to the edited message."""
        message = event.message
        if edits := self.of(event, redacted):
            message = replace(message, text=edits[-1].text, kind=kind_of(edits[-1].text, message.kind))
            if event.visibility:
                stated = (edit.visibility for edit in edits if edit.visibility)
                event = replace(event, visibility=strictest(event.visibility, *stated))
                message = replace(message, audience=(event.visibility, event.matrix_id))
        if message.reply_to in self._targets:
            message = replace(message, reply_to=self._targets[message.reply_to or ""])
        return event if message is event.message else replace(event, message=message)
