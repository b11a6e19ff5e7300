"""What a person may see. Chat, search, the console and the API all ask `visible_to`."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, and_, exists, or_, select, true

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


def may_be_quoted_in(connection: Connection, chapter: Chapter, positions: Collection[int]) -> bool:
    """Whether everyone who could read a post in this chapter, now or later, may see these messages."""
    audience = chapter.visibility
    for some in chunks(list(positions)):
        asked = messages.c.position.in_(some)
        kinds = connection.execute(select(messages.c.history, messages.c.chapter_id).where(asked).distinct())
        doubtful = [
            history
            for history, chapter_id in kinds
            if (history != "world_readable" and (history, chapter_id) != ("shared", chapter.id))
            or (audience == "world_readable" and history != audience)
        ]
        if not doubtful:
            continue
        if audience == "world_readable" or (audience == "shared" and set(doubtful) != {"shared"}):
            return False
        readers = ["join", "invite"] if audience == "invited" else ["join"]
        barred = (
            select(members.c.user_id)
            .join(messages, asked)
            .where(
                members.c.chapter_id == chapter.id,
                members.c.membership.in_(readers),
                members.c.user_id != chapter.account,
                ~visible_to(members.c.user_id),
            )
        )
        if connection.execute(barred.limit(1)).first():
            return False
    return True
