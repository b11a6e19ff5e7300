"""Finds the people who wrote in a room by their names."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, exists, func, select

from models.message import Speaker
from models.search.terms import without_accents
from storage.database import Connection, values_among
from storage.ids import Position, RoomId
from storage.tables import matrix_rooms, members, messages
from storage.visibility import PUBLIC, Viewer, visible_to

MAX_MATCHES = 5000
"""A few letters may fit most names of a large room, and a query can list only so many."""

_m = messages.c


class _Author(NamedTuple):
    sender: str
    user: str
    """The account that sent the messages. It differs from the sender behind a relay bot."""
    name: str


class PersonMatch(NamedTuple):
    names: list[str]
    """The names that fit what was typed, best first."""
    conditions: list[ColumnElement[bool]]
    """The conditions on `messages` that the person wrote one."""


def _each_name_once() -> ColumnElement[bool]:
    """The condition for one message of each sender and name. It steps through an index, name by name."""
    later, current = messages.alias().c, messages.alias().c
    first = select(later.position).where(later.room_id == bindparam("room"))
    first = first.order_by(later.sender, later.name).limit(1)
    found = select(first.scalar_subquery().label("position")).cte(recursive=True)
    # Two lookups, because SQLite would read all of a sender's messages for a comparison of pairs.
    same_sender = first.where(later.sender == current.sender, later.name > current.name)
    following = func.coalesce(
        same_sender.scalar_subquery(), first.where(later.sender > current.sender).scalar_subquery()
    )
    found = found.union_all(select(following).where(current.position == found.c.position))
    return _m.position.in_(select(found.c.position))


_EVERY = select(_m.position, _m.sender, _m.user_id, _m.name).where(_each_name_once())


def look_up(connection: Connection, room_id: RoomId, viewer: Viewer, person: str) -> PersonMatch:
    """Find someone by their id, else by their whole name, else by a part of a name."""
    senders = {person: Speaker.of(person).account}
    found: list[_Author] = []
    if not (person.startswith("@") and ":" in person):
        found, key = _matching(connection, room_id, viewer, person), _folded(person)
        exact = [each for each in found if _is_called(each, key)]
        senders |= {each.sender: each.user for each in exact or found}
        if not exact and viewer is not PUBLIC:
            # A member may have taken this name after their last message. Only members see that.
            here = select(members.c.user_id).join(matrix_rooms).where(matrix_rooms.c.room_id == room_id)
            named = here.where(
                func.lower(members.c.name).in_([person.casefold().removeprefix("@"), person])
            ).limit(MAX_MATCHES)
            senders |= {user: user for user in connection.scalars(named)}
    accounts = _m.user_id.in_(set(senders.values()))
    relayed = any(sender != user for sender, user in senders.items())
    names = list(dict.fromkeys(each.name for each in found))
    return PersonMatch(names, [accounts, _m.sender.in_(senders)] if relayed else [accounts])


def shown_as(connection: Connection, name: str) -> list[str]:
    """The first senders in any room who have this display name."""
    query = select(_m.sender).where(func.lower(_m.name) == func.lower(name)).distinct()
    return list(connection.scalars(query.order_by(_m.sender).limit(20)))


def _matching(connection: Connection, room_id: RoomId, viewer: Viewer, words: str) -> list[_Author]:
    """Those whose name or user name holds the words, in a message that the viewer may see."""
    key, found = _folded(words), dict[Position, _Author]()
    for position, sender, user, name in connection.execute(_EVERY, {"room": room_id}):
        if _holds(_folded(name), key) or key in _user_name(sender):
            found[position] = _Author(sender, user, name or sender)
    sample = messages.alias().c
    same = _m.room_id == room_id, _m.sender == sample.sender, _m.name == sample.name
    visible = select(sample.position).where(exists().where(*same, ~_m.erased, visible_to(viewer)))
    best = sorted(found, key=lambda position: _rank(found[position], key))[:MAX_MATCHES]
    shown = values_among(connection, visible, sample.position, best)
    return [found[at] for at in best if at in shown]


def _rank(speaker: _Author, key: str) -> tuple[bool, bool, str]:
    name = _folded(speaker.name)
    return not _is_called(speaker, key), not name.startswith(key), name


def _is_called(speaker: _Author, key: str) -> bool:
    return key in (_folded(speaker.name), _user_name(speaker.sender))


def _user_name(sender: str) -> str:
    """Without the server, and without the relay bot behind which someone speaks."""
    own = Speaker.of(sender).name
    return _folded(own.partition(":")[0] if own.startswith("@") else own)


def _holds(name: str, key: str) -> bool:
    return all(word in name for word in key.split() or [key])


def _folded(name: str) -> str:
    return without_accents(name.casefold()).removeprefix("@")
