"""What a person may see. Chat, search, the pages and the API all ask `visible_to`."""

from collections.abc import Collection
from enum import Enum
from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, and_, bindparam, exists, or_, select, true

from storage.database import Connection, chunks
from storage.ids import MatrixRoomKey, Position
from storage.rooms import MatrixRoom
from storage.tables import members, memberships, messages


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


def visible_to(viewer: Viewer | ColumnElement[str]) -> ColumnElement[bool]:
    """The condition on `messages` under which Matrix would show one to the viewer.

    These are the rules of "Room History Visibility" in the Client-Server API.
    """
    if viewer is OPERATOR:
        return true()
    period, history = memberships.c, messages.c.history
    if viewer is PUBLIC:
        return history == "world_readable"
    had_begun = period.since <= messages.c.position
    entitled = exists().where(
        period.matrix_room_id == messages.c.matrix_room_id,
        period.user_id == viewer,
        or_(period.until.is_(None), period.until > messages.c.position),
        or_(
            and_(period.membership == "join", or_(had_begun, history == "shared")),
            and_(period.membership == "invite", had_begun, history == "invited"),
        ),
    )
    return or_(history == "world_readable", entitled.correlate_except(memberships))


_THESE = messages.c.position.in_(bindparam("positions", expanding=True))
_LIMITED = (
    select(messages.c.history, messages.c.matrix_room_id)
    .where(_THESE, messages.c.history != "world_readable")
    .distinct()
)
_BARRED = (
    select(members.c.user_id)
    .join(messages, _THESE)
    .where(members.c.matrix_room_id == bindparam("matrix_room"), members.c.user_id != bindparam("bot"))
    .where(members.c.membership.in_(bindparam("readers", expanding=True)), ~visible_to(members.c.user_id))
    .limit(1)
)


def may_be_quoted_in(
    connection: Connection, matrix_room: MatrixRoom, positions: Collection[Position]
) -> bool:
    """Whether everyone who could read a post in this Matrix room, now or later, may see these messages."""
    audience = matrix_room.visibility
    for some in chunks(list(positions)):
        these = {"positions": some, "matrix_room": matrix_room.id}
        limited = {
            (history, matrix_room_id) for history, matrix_room_id in connection.execute(_LIMITED, these)
        }
        # Whoever has joined may see shared history, which spares large public rooms the query below.
        if not limited or (limited == {("shared", matrix_room.id)} and audience in ("shared", "joined")):
            continue
        # Strangers could read the post, or later joiners, who see only this Matrix room's shared history.
        if audience in ("world_readable", "shared"):
            return False
        readers = ["join", "invite"] if audience == "invited" else ["join"]
        if connection.execute(_BARRED, {**these, "readers": readers, "bot": matrix_room.account}).first():
            return False
    return True
