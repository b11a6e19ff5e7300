"""What a person may see. Chat, search, the console and the API all ask `visible_to`."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, bindparam, exists, or_, select, true

from storage.database import Connection, chunks
from storage.rooms import Chapter
from storage.tables import members, memberships, messages

Viewer = str | None
"""A Matrix user id, or None for the operator, who owns the database and sees all of it."""


def visible_to(viewer: Viewer | ColumnElement[str]) -> ColumnElement[bool]:
    """The condition on `messages` under which Matrix would show one to the viewer.

    These are the rules of "Room History Visibility" in the Client-Server API.
    """
    if viewer is None:
        return true()
    period, history = memberships.c, messages.c.history
    had_begun = period.since <= messages.c.position
    entitled = exists().where(
        period.chapter_id == messages.c.chapter_id,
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
    select(messages.c.history, messages.c.chapter_id)
    .where(_THESE, messages.c.history != "world_readable")
    .distinct()
)
_BARRED = (
    select(members.c.user_id)
    .join(messages, _THESE)
    .where(members.c.chapter_id == bindparam("chapter"), members.c.user_id != bindparam("bot"))
    .where(members.c.membership.in_(bindparam("readers", expanding=True)), ~visible_to(members.c.user_id))
    .limit(1)
)


def may_be_quoted_in(connection: Connection, chapter: Chapter, positions: Collection[int]) -> bool:
    """Whether everyone who could read a post in this chapter, now or later, may see these messages."""
    audience = chapter.visibility
    for some in chunks(list(positions)):
        these = {"positions": some, "chapter": chapter.id}
        limited = {(history, chapter_id) for history, chapter_id in connection.execute(_LIMITED, these)}
        # Whoever has joined may see shared history, which spares large public rooms the query below.
        if not limited or (limited == {("shared", chapter.id)} and audience in ("shared", "joined")):
            continue
        # Strangers, or those who join later, could read the post.
        if audience == "world_readable" or (
            audience == "shared" and {kind for kind, _ in limited} != {"shared"}
        ):
            return False
        readers = ["join", "invite"] if audience == "invited" else ["join"]
        if connection.execute(_BARRED, {**these, "readers": readers, "bot": chapter.account}).first():
            return False
    return True
