"""Login links, sessions and API tokens. Only a hash of each secret is kept."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, delete, insert, or_, select

from storage.database import Connection, first_as
from storage.tables import credentials
from storage.visibility import OPERATOR, Viewer, user_id_of


class CredentialKind(StrEnum):
    LINK = "link"
    SESSION = "session"
    TOKEN = "token"


@dataclass(frozen=True, slots=True)
class Credential:
    """It says who someone is. What they may see is worked out anew for every request."""

    id: int
    user: Viewer
    name: str
    may_correct: bool
    created: float


_c = credentials.c
_COLUMNS = _c.id, _c.user_id, _c.name, _c.may_correct, _c.created


def issue(
    connection: Connection,
    kind: CredentialKind,
    user: Viewer,
    seconds: float | None,
    name: str = "",
    *,
    may_correct: bool = True,
) -> str:
    """Returns the secret, which cannot be read again. With `seconds` None it lasts until it is revoked."""
    now, secret = time.time(), f"unbraid_{secrets.token_hex(20)}"
    connection.execute(delete(credentials).where(_c.expires <= now))
    whose = {"digest": _digest(secret), "kind": kind.value, "user_id": user_id_of(user), "name": name}
    life = {"created": now, "expires": None if seconds is None else now + seconds}
    connection.execute(insert(credentials).values(**whose, **life, may_correct=may_correct))
    return secret


def find(connection: Connection, kind: CredentialKind, secret: str) -> Credential | None:
    return first_as(_credential, connection, select(*_COLUMNS).where(*_valid(kind, secret)))


def consume(connection: Connection, kind: CredentialKind, secret: str) -> Credential | None:
    """Of two requests that bring the same secret, only one gets it."""
    return first_as(
        _credential, connection, delete(credentials).where(*_valid(kind, secret)).returning(*_COLUMNS)
    )


def restart_link(connection: Connection, user: str, seconds: float) -> None:
    theirs = _c.user_id == user, _c.kind == CredentialKind.LINK.value
    connection.execute(credentials.update().where(*theirs).values(expires=time.time() + seconds))


def tokens(connection: Connection, viewer: Viewer) -> list[Credential]:
    """Someone's own tokens; for the operator, everyone's."""
    query = select(*_COLUMNS).where(*_tokens_of(viewer)).order_by(_c.id)
    return [_credential(*row) for row in connection.execute(query)]


def revoke_token(connection: Connection, viewer: Viewer, token_id: int) -> bool:
    return connection.execute(delete(credentials).where(*_tokens_of(viewer), _c.id == token_id)).rowcount > 0


def revoke_all(connection: Connection, user: Viewer, *kinds: CredentialKind) -> int:
    theirs = _c.user_id.is_not_distinct_from(user_id_of(user)), _c.kind.in_([kind.value for kind in kinds])
    return connection.execute(delete(credentials).where(*theirs)).rowcount


def _credential(id: int, user_id: str | None, *rest: Any) -> Credential:
    return Credential(id, OPERATOR if user_id is None else user_id, *rest)


def _tokens_of(viewer: Viewer) -> list[ColumnElement[bool]]:
    return [_c.kind == CredentialKind.TOKEN.value, *([] if viewer is OPERATOR else [_c.user_id == viewer])]


def _valid(kind: CredentialKind, secret: str) -> list[ColumnElement[bool]]:
    alive = or_(_c.expires.is_(None), _c.expires > time.time())
    return [_c.digest == _digest(secret), _c.kind == kind.value, alive]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
