"""What an event asks of the bot beyond storing it. `bot.commands.acting` does it."""

from typing import NamedTuple

from bot.ingest.addressing import Invocation
from bot.ingest.events import MessageEvent, Reaction, Redaction
from models.message import Message
from storage.commands import PastCommand


class CommandSent(NamedTuple):
    event: MessageEvent
    call: Invocation
    time: float
    """When it was sent, by this machine's clock."""
    edit: str | None
    """The id of the edit that gave the command its present words."""
    is_recovered: bool
    """Later events have been read already."""
    was_away: bool = False
    """The bot was out of the room then, and has come back since."""


class CommandRemoved(NamedTuple):
    """An edit has made a command into something else."""

    message: Message
    edit: str
    past: PastCommand


class Reacted(NamedTuple):
    reaction: Reaction
    may_correct: bool
    """False if it was sent before the bot joined, or during a pause."""


class Remarked(NamedTuple):
    """Someone wrote in a direct chat what the bot cannot read, such as a picture or an unknown command."""

    time: float


class Joined(NamedTuple):
    """The bot has joined a room for the first time."""


Action = CommandSent | CommandRemoved | Reacted | Remarked | Joined | Redaction
