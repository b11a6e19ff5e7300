"""What is left to do about events that a sync left out. It waits in the room's inbox, in their place.

A homeserver gives the events that it has received on paging forwards. After an outage in federation it
also has a hole: events that it never received, and fetches only while someone pages backwards.
"""

import json
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, replace

from bot.core.json_fields import Json, id_at, text_at
from bot.ingest import state
from bot.ingest.events import Edit, Encrypted, MemberEvent, MessageEvent, Redaction, read_event
from bot.ingest.timeline import RECOVERED, SENT_AT
from storage.gaps import Known
from storage.people import PRESENT
from storage.room_values import VISIBILITIES, strictest

SEARCH_AGAIN_SECONDS = (10, 300, 3600)
"""The pauses between searches of a hole. A homeserver does not say whether it could fetch all of it."""
_OVERLAP = 10
"""A search ends after this many events in a row that the bot has already."""
_MAX_OVERLAP = 10_000
_PREFIX = "gap "


@dataclass(frozen=True, slots=True)
class HoleSearch:
    """It pages backwards, past the last event that the bot has read, since both sides may have talked."""

    token: str
    anchor: str
    """The oldest event that is known to follow the hole."""
    is_likely: bool
    """Whether the homeserver has hinted at a hole."""
    searches: int = 0
    """How often this hole was searched before."""
    passed_anchor: bool = False
    passed_first: bool = False
    """Whether it has passed the first message that the bot stored."""
    overlaps: bool = False
    """Whether it has reached events that the bot has read."""
    overlap: int = 0
    """How many of those it has passed since the last missed one."""
    newcomers: Sequence[str] = ()
    """Those whose arrival it has passed."""
    visibility: str = VISIBILITIES[0]
    """The strictest history visibility whose end it has passed."""
    is_over: bool = False

    def after(
        self, page: Sequence[Json], end: str, known: Known, waiting: Container[str], account: str
    ) -> tuple["HoleSearch", list[Json]]:
        """The search after a page that is newest first, and the page's events to be read, oldest first."""
        search, missed = self, list[Json]()
        for raw in page:
            event_id = id_at(raw, "event_id")
            if event_id == search.anchor:
                search = replace(search, passed_anchor=True, overlap=0)
            if event_id in waiting:
                continue
            if known.first in (None, event_id):
                search = replace(search, passed_first=True)
            is_read = event_id in known.read
            if state.is_join(raw, account) or (known.lacks_start and search.passed_first and is_read):
                return replace(search, is_over=True), missed[::-1]
            if search.passed_first and not raw.get(SENT_AT):
                # The account may have been in the room for years before the bot's first run.
                search = replace(search, overlaps=True, overlap=search.overlap + 1)
            elif search.overlaps or is_read:
                search, kept = search._among_read(raw, known, account)
                missed += kept
            else:
                missed.append(raw)
                search = search._found(event_id)
        enough = _OVERLAP if search.passed_anchor else _MAX_OVERLAP
        return replace(search, token=end, is_over=not end or search.overlap >= enough), missed[::-1]

    def _found(self, event_id: str) -> "HoleSearch":
        return replace(self, anchor=event_id if self.passed_anchor else self.anchor, overlap=0)

    def _among_read(self, raw: Json, known: Known, account: str) -> tuple["HoleSearch", list[Json]]:
        """Only what is harmless to read twice is kept, since not every event that was read leaves a trace."""
        search, event_id = replace(self, overlaps=True, overlap=self.overlap + 1), id_at(raw, "event_id")
        match event := read_event(raw):
            case MessageEvent() | Edit() | Encrypted() | Redaction():
                is_handled = (
                    event.target in known.excluded
                    if isinstance(event, Redaction)
                    else event_id in known.handled
                )
                if not is_handled and id_at(raw, "sender") != account:
                    audience = {"newcomers": list(self.newcomers), "visibility": self.visibility}
                    return search._found(event_id), [{**raw, RECOVERED: audience}]
            case MemberEvent(user, membership) if user != account:
                if membership not in PRESENT:
                    return search, [] if user in self.newcomers else [{**raw, RECOVERED: {}}]
                if membership != text_at(raw, "unsigned", "prev_content", "membership"):
                    return replace(search, newcomers=sorted({*self.newcomers, user})), []
            case _ if text_at(raw, "type") == "m.room.history_visibility":
                before = text_at(raw, "unsigned", "prev_content", "history_visibility")
                visibility = strictest(self.visibility, before if before in VISIBILITIES else "joined")
                return replace(search, visibility=visibility), []
        return search, []


@dataclass(frozen=True, slots=True)
class Gap:
    """The `search` comes first. Then the events from the token `since` to `until` are fetched."""

    since: str
    until: str
    read_until: float
    """When the bot stored the sync before the gap, by this machine's clock."""
    search: HoleSearch | None = None
    is_begun: bool = False
    """Whether its first page was fetched. Until then, `since` is the token of a sync."""

    def to_item(self) -> str:
        """A string, which no event can pass for."""
        return _PREFIX + json.dumps(asdict(self))

    @staticmethod
    def from_item(item: object) -> "Gap | None":
        if not (isinstance(item, str) and item.startswith(_PREFIX)):
            return None
        fields = json.loads(item.removeprefix(_PREFIX))
        return Gap(**fields | {"search": fields["search"] and HoleSearch(**fields["search"])})
