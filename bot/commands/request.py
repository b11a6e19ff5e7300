"""What a chat command is given, and what it gives back."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bot.core.rates import TokenBucket
from bot.core.services import Services
from bot.ingest.events import MessageEvent
from bot.replies.outbox import Reply
from bot.threads.corrections import MODERATORS_ONLY
from bot.threads.views import ThreadView, sight_of, view_of
from models.message import Speaker
from models.text import counted
from storage import messages, people, posts, rooms, threads
from storage.database import Connection
from storage.ids import ThreadNumber
from storage.messages import StoredMessage
from storage.posts import Post
from storage.rooms import MatrixRoom, Room
from storage.threads import LONG_THREAD, Sight

BURST, MESSAGES_PER_SECOND = 10_000, 250
"""A room's allowance for commands that read long threads."""

NO_SUCH_THREAD = "There is no thread {number} that you can see. {prefix}threads lists the latest ones."
WHICH_PERSON = "I cannot tell whom you mean. Mention them, or give an id like @name:example.org."
BUSY = "I have read many long threads for this room just now. Please ask again in {wait}."
PAUSED = "I am paused in this room. A moderator can end the pause with {prefix}mode public."


class Refusal(Exception):
    """One line for the asker that says what to do instead. Raise it before changing anything."""


@dataclass(frozen=True, slots=True)
class Request:
    """A command being run, on the worker thread and inside the transaction of its sync batch."""

    connection: Connection
    services: Services
    matrix_room: MatrixRoom
    """Where it was asked: in a room, or in a direct chat."""
    event: MessageEvent
    arguments: str
    about: Room | None
    """The room that it is about. In a direct chat, the name that picked it is gone from `arguments`."""
    edit: str | None = None
    """The id of the edit that made it run. The event keeps the id of the message that was edited."""
    long_threads: set[ThreadNumber] = field(default_factory=set)
    """The long threads that it has read so far."""
    several: Sequence[Room] = ()
    """The rooms that it spans, if it is about no single one."""
    is_implied: bool = False
    """It was asked for in plain words, and not as a command."""

    @property
    def user(self) -> str:
        return self.event.user

    @property
    def room(self) -> Room:
        assert self.about, "only a command with needs_room has one"
        return self.about

    @property
    def rooms(self) -> Sequence[Room]:
        """For a command with `across_rooms`. Use `replace(request, about=room)` to work in one of them."""
        return [self.about] if self.about else self.several

    @property
    def live_matrix_room(self) -> MatrixRoom:
        return rooms.live_matrix_room(self.connection, self.room.id)

    @property
    def prefix(self) -> str:
        return self.services.config.bot.prefix

    def refusal(self, words: str, **values: object) -> Refusal:
        """The words may name the commands' `{prefix}`."""
        return Refusal(words.format(prefix=self.prefix, **values))

    def require_moderator(self) -> None:
        if not people.is_moderator(self.connection, self.room.id, self.user):
            raise Refusal(MODERATORS_ONLY)

    def person(self, words: str) -> str:
        """The person whom a command names by a pill, an id or a name, or whose message it replies to."""
        if not words and (replied := self.replied_message()):
            return replied.message.sender
        if re.fullmatch(r"@[^\s:]+:\S+", Speaker.of(words).account):
            return words
        replied = self.replied_message()
        # A reply mentions the author of the message that it replies to.
        named = set(self.event.message.mentions) - {self.services.account, replied.user if replied else ""}
        if len(named) != 1:
            here = people.present(self.connection, self.live_matrix_room.id).items()
            wanted = words.casefold().removeprefix("@")
            named = {
                user for user, each in here if wanted in (each.name.casefold(), user[1:].partition(":")[0])
            }
        if len(named) != 1 or not words:
            raise Refusal(WHICH_PERSON)
        return named.pop()

    def replied_message(self) -> StoredMessage | None:
        """The message that the command replies to, if the asker may see it."""
        target = self.event.message.reply_to
        return messages.find(self.connection, self.room.id, target, self.user) if target else None

    def replied_summary(self) -> Post | None:
        target = self.event.message.reply_to
        post = posts.find(self.connection, self.matrix_room.id, target) if target else None
        return post if post and post.thread is not None else None

    def pointed_thread(self) -> ThreadNumber | None:
        """The thread of the message or summary replied to, else of the native thread that it was asked in."""
        if stored := self.replied_message():
            return stored.thread
        if (post := self.replied_summary()) and post.room_id == self.room.id:
            return post.thread
        root = self.event.message.root
        stored = messages.find(self.connection, self.room.id, root, self.user) if root else None
        return stored.thread if stored else None

    def sight(self) -> Sight:
        return sight_of(self.connection, self.services.analyser, self.room.id, self.user)

    def view(self, number: ThreadNumber) -> ThreadView:
        """A thread as the asker may see it. One that is hidden is refused like one that does not exist."""
        if view := self._view(number):
            return view
        raise self.refusal(NO_SUCH_THREAD, number=number)

    def listed_view(self, number: ThreadNumber) -> ThreadView | None:
        """None for a thread that was merged away, erased or hidden since it was put on a list."""
        view = self._view(number)
        return view if view and view.number == number else None

    def _view(self, number: ThreadNumber) -> ThreadView | None:
        thread = threads.get(self.connection, self.room.id, number)
        allowance = self.services.allowances.setdefault(self.room.id, TokenBucket(BURST, MESSAGES_PER_SECOND))
        # A command that has begun to read long threads may finish, or its work would be wasted.
        if thread and thread.size > LONG_THREAD and not self.long_threads and allowance.level <= 0:
            seconds = 10 * math.ceil(allowance.seconds_until(1) / 10)
            raise Refusal(BUSY.format(wait=counted(seconds, "second")))
        view = view_of(self.connection, self.services.analyser, self.room.id, number, self.user)
        if view and len(view.messages) > LONG_THREAD:
            allowance.level -= len(view.messages)
            self.long_threads.add(view.number)
        return view


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    usage: str
    """The arguments, as `!help` shows them."""
    purpose: str
    run: Callable[[Request], Reply | None]
    needs_room: bool = True
    reads_only: bool = False
    """It changes nothing: a flood of it may be dropped, and people behind a relay bot may use it."""
    in_pause: bool = False
    """It also runs in a paused room."""
    never_expires: bool = False
    """It also runs, without a reply, when it is read too late for one. It never runs out of order."""
    takes_back: str | None = None
    """A pattern of the arguments with which it only takes something back. Then it always runs."""
    amendable: bool = False
    """Editing it runs it again, even if it has changed something before."""
    in_rooms_only: bool = False
    """It is refused in a direct chat."""
    across_rooms: bool = False
    """In a direct chat it covers all shared rooms, unless one is named. See `Request.rooms`."""


def number_in(word: str) -> int | None:
    """A number as people type it: 42, #42 or 42."""
    digits = word.removeprefix("#").rstrip(".,:")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None
