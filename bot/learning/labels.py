"""Turns a room's corrections and ratings into labels."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from models.adapt.evidence import Label, Source
from models.message import Origin
from storage import erasure, evidence, people
from storage.corrections import CorrectionAction
from storage.database import Connection
from storage.evidence import GoodRating, Regrouping, ThreadMember
from storage.ids import NO_POSITION, Position, RoomId

_BY_OPERATOR = ""

_Link = tuple[ThreadMember, ThreadMember | None]
"""A message, and the one before it in its thread."""


def labels_of(
    connection: Connection, room_id: RoomId, positions: range, known: Collection[str]
) -> list[Label]:
    """Labels on the `known` messages, which lie at these positions. The oldest message comes first."""
    regroupings = evidence.regroupings(connection, room_id, positions)
    good_ratings = evidence.good_ratings(connection, positions)
    concerned = {at for each in regroupings for at in (each.position, *each.moved)}
    concerned.update(at for each in good_ratings for at in each.shown)
    grouping = _Grouping(evidence.members(connection, room_id, concerned), regroupings, known)
    disputed = evidence.disputed(connection, positions)
    claims = [
        *((Source.CORRECTION, each.user or _BY_OPERATOR, grouping.corrected(each)) for each in regroupings),
        *((Source.RATING, each.user, grouping.rated_well(each, disputed)) for each in good_ratings),
    ]
    absent = people.opted_out(connection, {by for _, by, _ in claims})
    labels: dict[tuple[int, str], Label] = {}
    for source, by, links in claims:
        if by not in absent and not by.startswith(erasure.MASK):
            for later, earlier in links:
                # Saying a thing twice does not make it weigh more.
                label = Label(later.id, earlier.id if earlier else None, source, by)
                labels.setdefault((later.position, by), label)
    return [labels[key] for key in sorted(labels)]


class _Grouping:
    """The threads as they are now, and the part of that for which each person answers."""

    def __init__(
        self, members: Sequence[ThreadMember], regroupings: Sequence[Regrouping], known: Collection[str]
    ):
        self._known = known
        self._at = {member.position: member for member in members}
        self._threads: dict[int, list[ThreadMember]] = defaultdict(list)
        for member in members:
            self._threads[member.thread].append(member)
        # A merge takes along whatever was put in the thread, and so overrules nobody.
        self._last_moved = {
            position: each.id
            for each in regroupings
            if each.action != CorrectionAction.MERGE
            for position in each.moved
        }

    def corrected(self, made: Regrouping) -> Iterator[_Link]:
        def untouched_since(position: Position) -> bool:
            return position < made.horizon and self._last_moved.get(position, 0) <= made.id

        moved = {at for at in made.moved if at in self._at and untouched_since(at)}
        anchor = made.position if made.action == CorrectionAction.CONFIRM else max(moved, default=NO_POSITION)
        if anchor not in self._at or not untouched_since(anchor):
            return
        thread = [each for each in self._threads[self._at[anchor].thread] if untouched_since(each.position)]
        if made.action == CorrectionAction.SPLIT:
            thread = [each for each in thread if each.position in moved]
        for later, earlier in self._links(thread):
            is_seam = earlier is not None and (later.position in moved) != (earlier.position in moved)
            if made.action == CorrectionAction.CONFIRM:
                if later.origin == Origin.MODEL:
                    yield later, earlier
            elif made.action == CorrectionAction.MERGE:
                # It joins two threads, and says nothing of what lies within either.
                if is_seam:
                    yield later, earlier
                    return
            elif later.position in moved or (is_seam and later.parent is None):
                yield later, earlier

    def rated_well(self, rating: GoodRating, disputed: Collection[int]) -> Iterator[_Link]:
        shown = [self._at[position] for position in rating.shown if position in self._at]
        still_together = len({each.thread for each in shown}) == 1
        if still_together and not any(each.position in disputed for each in shown):
            yield from (link for link in self._links(shown) if link[0].origin == Origin.MODEL)

    def _links(self, thread: Sequence[ThreadMember]) -> Iterator[_Link]:
        earlier = None
        for member in thread:
            if member.id in self._known:
                if earlier or self._starts(member):
                    yield member, earlier
                earlier = member

    def _starts(self, member: ThreadMember) -> bool:
        """Not one that only seems to, since what came before it is erased, expired or too old."""
        first = self._threads[member.thread][0]
        return member is first and (member.parent is None or member.parent in self._known)
