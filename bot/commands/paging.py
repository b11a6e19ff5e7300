"""Lists that come a page at a time, from one room or several, and `!more` for the next page."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from bot.commands.request import Command, Request
from bot.core.services import KeptList, Services
from bot.replies.builder import ReplyBuilder, room_heading
from bot.replies.markup import Markup, Part, code, lines, paragraphs, text
from bot.replies.outbox import Reply
from storage import rooms
from storage.ids import RoomId
from storage.rooms import Mode, Room

T = TypeVar("T")

_MAX_BYTES = 24_000
"""A page of wide characters ends early, so that it still fits in an event with one more item."""
_LINE_AND_FOOTER = 190

NO_LIST = "I have no list of yours to continue. Ask for one, as with {prefix}search or {prefix}threads."
END_OF_LIST = "That was the end of the list."
NEXT_PAGE = "The list goes on:"


@dataclass(frozen=True)
class Listing(Generic[T]):
    """The items must hold no message text, since they are kept for hours. Each is read when it is shown."""

    items: Sequence[tuple[RoomId, T]]
    show: Callable[[Request, ReplyBuilder, T], Markup | None]
    """It gets a request about the item's room, and returns None for an item that no longer belongs."""
    page_size: int
    private: bool = False
    footer: Part | None = None
    compact: bool = False
    """Each item is a single line, which needs no space around it."""
    longest: float = math.inf
    """Visible characters. A page ends early if another single line might take it past them."""

    def page(
        self, request: Request, heading: Part = NEXT_PAGE, empty: str = END_OF_LIST, at_most: int = 0
    ) -> Reply:
        builder, listed, used = ReplyBuilder(request.services.config), list[Markup](), 0
        in_scope, latest_room = {room.id: room for room in request.rooms}, None
        while used < len(self.items) and len(listed) < min(self.page_size, at_most or self.page_size):
            so_far = lines(heading, *listed)
            if so_far.size > _MAX_BYTES or so_far.visible_length + _LINE_AND_FOOTER > self.longest:
                break
            room_id, item = self.items[used]
            used += 1
            room = in_scope.get(room_id)
            if room and (shown := self.show(replace(request, about=room), builder, item)):
                is_labelled = request.about is None and room is not latest_room
                listed.append(lines(room_heading(room) if is_labelled else None, shown))
                latest_room = room
        rest = replace(self, items=self.items[used:])
        if not listed:
            return Reply(empty, private=self.private, more=rest.page)
        more = text(code(f"{request.prefix}more"), " shows the next ones.") if rest.items else None
        body = paragraphs(
            heading,
            *([lines(*listed)] if self.compact else listed),
            lines(more, self.footer) if more or self.footer else None,
        )
        return Reply(body, builder.shown, private=self.private, more=rest.page)


def remember(services: Services, sender: str, about: Sequence[Room], reply: Reply) -> None:
    """Keep the rest of a list for `!more`, in the asker's direct chat and, if it has one, in its room."""
    if reply.more:
        room_ids = [room.id for room in about]
        for place in {None, room_ids[0] if len(room_ids) == 1 else None}:
            services.lists[sender, place] = KeptList(room_ids, reply.more)


def rooms_of_last_list(request: Request) -> list[Room]:
    """In a direct chat: those of its rooms that the asker is still in, and that are not paused."""
    kept = _last_list(request)
    shared = rooms.shared_with(request.connection, request.user, request.services.account)
    return [room for room in shared if room.id in kept.room_ids and room.mode != Mode.PAUSED]


def _last_list(request: Request) -> KeptList:
    kept = request.services.lists.get((request.event.message.sender, request.matrix_room.room_id))
    if kept is None:
        raise request.refusal(NO_LIST)
    return kept


def _more(request: Request) -> Reply:
    reply: Reply = _last_list(request).more(request)
    return reply


MORE = Command("more", "", "show the next page of your last list", _more, reads_only=True)
