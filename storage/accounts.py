"""Where each bot account has got to: its sync token, its device, the commands done and the errands to do."""

import time
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import bindparam, delete, insert, select, update

from storage.database import Connection, insert_new
from storage.tables import accounts, commands, errands


@dataclass(frozen=True, slots=True)
class Account:
    user_id: str
    first_run: float
    device_id: str | None
    sync_token: str | None


class Action(StrEnum):
    JOIN = "join"
    ENTER = "enter"
    """Joined; the sync that brings the room has yet to come."""
    LEAVE = "leave"


@dataclass(frozen=True, slots=True)
class Errand:
    account: str
    target: str
    action: str
    via: list[str]
    peer: str | None
    """Set where the room is to be a direct chat."""
    time: float


_ADVANCE = update(accounts).where(
    accounts.c.user_id == bindparam("account"), accounts.c.sync_token.is_not_distinct_from(bindparam("since"))
)
_EVERY = select(accounts.c.user_id)


def register(connection: Connection, user_id: str, now: float) -> Account:
    connection.execute(insert_new(connection, accounts), {"user_id": user_id, "first_run": now})
    account = get(connection, user_id)
    assert account
    return account


def get(connection: Connection, user_id: str) -> Account | None:
    rows = connection.execute(select(accounts).where(accounts.c.user_id == user_id))
    return next((Account(**row._asdict()) for row in rows), None)


def every(connection: Connection) -> set[str]:
    return set(connection.scalars(_EVERY))


def set_device(connection: Connection, user_id: str, device_id: str) -> None:
    connection.execute(update(accounts).where(accounts.c.user_id == user_id).values(device_id=device_id))


def advance(connection: Connection, user_id: str, since: str | None, token: str) -> bool:
    """Move the sync token on. False if it was not at `since`: that batch has been committed already."""
    return (
        connection.execute(_ADVANCE, {"account": user_id, "since": since, "sync_token": token}).rowcount == 1
    )


def first_delivery(connection: Connection, event_id: str) -> bool:
    """Note a command, and tell whether it is new."""
    return connection.execute(insert_new(connection, commands), {"event_id": event_id}).rowcount == 1


def add_errand(
    connection: Connection, account: str, target: str, action: Action, via: list[str], peer: str | None = None
) -> None:
    take_errand(connection, account, target)
    row = {"account": account, "target": target, "action": action.value, "via": via, "peer": peer}
    connection.execute(insert(errands), {**row, "time": time.time()})


def errands_of(connection: Connection, account: str) -> list[Errand]:
    query = select(errands).where(errands.c.account == account, errands.c.action != Action.ENTER.value)
    return [Errand(*row) for row in connection.execute(query.order_by(errands.c.time))]


def take_errand(connection: Connection, account: str, target: str, **unchanged: Any) -> Errand | None:
    removal = delete(errands).filter_by(account=account, target=target, **unchanged).returning(errands)
    row = connection.execute(removal).first()
    return Errand(*row) if row else None
