"""How the bot's loops wake each other. Each also looks for work now and then, unasked."""

from asyncio import Event
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Signals:
    synced: Event = field(default_factory=Event)
    """Set while the last sync was stored. Nothing is sent on a view of the rooms that may be out of date."""
    outbox: Event = field(default_factory=Event)
    membership_tasks: Event = field(default_factory=Event)
    backlog: Event = field(default_factory=Event)
