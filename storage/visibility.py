"""What a person may see. Chat, search, the pages and the API all ask `visible_to`."""

from collections.abc import Collection
from enum import Enum
from functools import cache
from typing import Any, Final, NamedTuple

from sqlalchemy import (
    Boolean,
    ColumnElement,
    Executable,
    Integer,
    and_,
    bindparam,
    case,
    exists,
    func,
    or_,
    select,
    true,
)

from storage import rooms
from storage.database import AMONG, Connection, in_chunks, rows_among
from storage.ids import MatrixRoomKey, Position, RoomId, ThreadNumber
from storage.rooms import MatrixRoom
from storage.tables import (
    corrected_settings,
    corrections,
    matrix_rooms,
    members,
    memberships,
    messages,
    votes,
)


class Operator(Enum):
    OPERATOR = "operator"


OPERATOR: Final = Operator.OPERATOR
"""The viewer who owns the database, and sees all of it."""
PUBLIC: Final = "the public"
"""The viewer of the public archive. It is no user id, so it has never been in any room."""
Viewer = str | Operator
"""A Matrix user id, `PUBLIC` or `OPERATOR`."""


class Readership(NamedTuple):
    """With its position, this decides who may see a message."""

    matrix_room_id: MatrixRoomKey | None
    history: str


def user_id_of(viewer: Viewer) -> str | None:
    """For the columns that say who did something. The operator has no user id."""
    return None if viewer is OPERATOR else viewer


class Said(NamedTuple):
    """The columns of anything that a person said: a message, a correction or a rating's reason."""

    earliest: ColumnElement[int]
    latest: ColumnElement[int]
    """A reader must have been there at both positions. All but a message is said between two."""
    matrix_room_id: ColumnElement[Any]
    history: ColumnElement[Any]


def _of_correction(name: str, now: ColumnElement[Any], in_archive: object) -> ColumnElement[Any]:
    """One from before schema 0013 goes by the room's next message, or else by the room as it is."""
    after, c = messages.alias().c, corrections.c
    following = select(after[name]).where(after.position >= c.horizon, after.room_id + 0 == c.room_id)
    following = following.where(after.matrix_room_id.is_not(None), after.position < c.horizon + _NEARBY)
    current = select(now).where(matrix_rooms.c.room_id == c.room_id).order_by(matrix_rooms.c.ordinal.desc())
    guesses = following.order_by(after.position), current
    return func.coalesce(
        c[name], *(each.limit(1).correlate(corrections).scalar_subquery() for each in guesses), in_archive
    )


_NEARBY = 1000
_m, _room = messages.c, matrix_rooms.c
MESSAGE = Said(_m.position, _m.position, _m.matrix_room_id, _m.history)
CORRECTION = Said(
    corrections.c.horizon - 1,
    corrections.c.horizon,
    _of_correction("matrix_room_id", _room.id, 0),
    _of_correction("history", case((_room.encrypted, "joined"), else_=_room.history), "world_readable"),
)
REASON = Said(
    votes.c.horizon - 1,
    votes.c.horizon,
    votes.c.matrix_room_id,
    func.coalesce(votes.c.history, "world_readable"),
)


def readership_now(connection: Connection, room_id: RoomId) -> Readership:
    """That of what is said in a room now. Only the operator says anything in an archive."""
    latest = rooms.latest_matrix_room(connection, room_id)
    return Readership(latest.id, latest.visibility) if latest else Readership(None, "world_readable")


def visible_to(viewer: Viewer | ColumnElement[str], said: Said = MESSAGE) -> ColumnElement[bool]:
    """The condition under which Matrix would show the viewer something that was said.

    These are the rules of "Room History Visibility" in the Client-Server API.
    """
    if viewer is OPERATOR:
        return true()
    period, history = memberships.c, said.history
    if viewer is PUBLIC:
        return history == "world_readable"
    had_begun = period.since <= said.earliest
    entitled = exists().where(
        period.matrix_room_id == said.matrix_room_id,
        period.user_id == viewer,
        or_(period.until.is_(None), period.until > said.latest),
        or_(
            and_(period.membership == "join", or_(had_begun, history == "shared")),
            and_(period.membership == "invite", had_begun, history == "invited"),
        ),
    )
    return or_(history == "world_readable", entitled.correlate_except(memberships))


def correction_visible_to(viewer: Viewer | ColumnElement[str]) -> ColumnElement[bool]:
    """People see their own corrections, also those that they made just after joining."""
    if viewer is OPERATOR:
        return true()
    return corrections.c.user_id.is_not_distinct_from(viewer) | visible_to(viewer, CORRECTION)


def may_be_shown_in(
    connection: Connection,
    place: MatrixRoom,
    positions: Collection[Position],
    correction_ids: Collection[int] = (),
) -> bool:
    """Whether everyone who could read a post in this Matrix room, now or later, may see all of these."""
    return not (
        _withheld(connection, place, MESSAGE, _m.position, positions)
        or _withheld(connection, place, CORRECTION, corrections.c.id, correction_ids)
    )


def withheld_threads(
    connection: Connection, place: MatrixRoom, numbers: Collection[ThreadNumber]
) -> set[int]:
    """Those of these threads that have a message or a standing correction which may not be shown there."""
    standing = corrections.c.room_id == place.room_id, corrections.c.undone_at.is_(None)
    query = select(corrections.c.id, corrected_settings.c.thread).join(corrected_settings).where(*standing)
    settings = rows_among(connection, query, corrected_settings.c.thread, numbers)
    hidden = _withheld(connection, place, CORRECTION, corrections.c.id, {each.id for each in settings})
    return _withheld(connection, place, MESSAGE, _m.thread, numbers) | {
        n for id, n in settings if id in hidden
    }


def _withheld(
    connection: Connection, place: MatrixRoom, said: Said, key: ColumnElement[Any], values: Collection[int]
) -> set[int]:
    """The values of a key that have a row which someone who could read a post here may not see."""
    audience = place.visibility
    given: dict[str, Any] = {
        "place": place.id,
        "room": place.room_id,
        "shares": audience in ("shared", "joined"),
    }
    limited_query, barred_query = _queries(said, key)
    limited = in_chunks(connection, limited_query, values, **given)
    # Strangers could read the post, or later joiners, who see only this Matrix room's shared history.
    if not limited or audience in ("world_readable", "shared"):
        return {row[0] for row in limited}
    # Whoever has been here all along needs no look at each row, which spares large rooms most of the work.
    since = min(earliest if where == place.id else -1 for _, where, earliest in limited)
    given |= {
        "since": since,
        "bot": place.account,
        "readers": ["join", "invite"] if audience == "invited" else ["join"],
    }
    return {row[0] for row in in_chunks(connection, barred_query, {row[0] for row in limited}, **given)}


@cache
def _queries(said: Said, key: ColumnElement[Any]) -> tuple[Executable, Executable]:
    place, member, period = bindparam("place", type_=Integer), members.c, memberships.alias().c
    is_shared_here = (
        bindparam("shares", type_=Boolean)
        & (said.history == "shared")
        & (func.coalesce(said.matrix_room_id, 0) == place)
    )
    of_room = [_m.room_id == bindparam("room"), ~_m.erased] if key is _m.thread else []
    these = key.in_(AMONG), *of_room, said.history != "world_readable", ~is_shared_here
    has_stayed = exists().where(
        period.matrix_room_id == place,
        period.user_id == member.user_id,
        period.membership == "join",
        period.since <= bindparam("since"),
        period.until.is_(None),
    )
    newcomers = select(member.user_id).where(
        member.matrix_room_id == place, member.user_id != bindparam("bot")
    )
    newcomers = newcomers.where(member.membership.in_(bindparam("readers", expanding=True)), ~has_stayed)
    reader = newcomers.distinct().subquery().c.user_id
    is_barred = (
        exists().where(~visible_to(reader, said)).select_from(reader.table).correlate_except(reader.table)
    )
    return select(key, said.matrix_room_id, said.earliest).where(*these), select(key).where(*these, is_barred)
