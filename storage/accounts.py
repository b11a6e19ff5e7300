"""Each bot account's sync token and device, and the rooms that it is to join or leave."""

import time
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import bindparam, delete, insert, select, update

from storage.database import Connection, first_as, insert_new
from storage.tables import accounts, membership_tasks


@dataclass(frozen=True, slots=True)
class Account:
    user_id: str
    first_run: float
    device_id: str | None
    sync_token: str | None
    synced_at: float | None


class MembershipAction(StrEnum):
    JOIN = "join"
    ENTER = "enter"
    """Joined; the sync that brings the room has yet to come."""
    LEAVE = "leave"


@dataclass(frozen=True, slots=True)
class MembershipTask:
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
    return first_as(Account, connection, select(accounts).where(accounts.c.user_id == user_id))


def every(connection: Connection) -> set[str]:
    return set(connection.scalars(_EVERY))


def set_device(connection: Connection, user_id: str, device_id: str) -> None:
    connection.execute(update(accounts).where(accounts.c.user_id == user_id).values(device_id=device_id))


def advance(connection: Connection, user_id: str, since: str | None, token: str) -> bool:
    """Move the sync token on. False if it was not at `since`: that batch has been committed already."""
    values = {"account": user_id, "since": since, "sync_token": token, "synced_at": time.time()}
    return connection.execute(_ADVANCE, values).rowcount == 1


def add_task(
    connection: Connection,
    account: str,
    target: str,
    action: MembershipAction,
    via: list[str],
    peer: str | None = None,
) -> None:
    take_task(connection, account, target)
    row = {"account": account, "target": target, "action": action.value, "via": via, "peer": peer}
    connection.execute(insert(membership_tasks), {**row, "time": time.time()})


def tasks_of(connection: Connection, account: str) -> list[MembershipTask]:
    query = select(membership_tasks).where(
        membership_tasks.c.account == account, membership_tasks.c.action != MembershipAction.ENTER.value
    )
    return [MembershipTask(*row) for row in connection.execute(query.order_by(membership_tasks.c.time))]


def take_task(
    connection: Connection, account: str, target: str, queued_at: float | None = None
) -> MembershipTask | None:
    unchanged = {} if queued_at is None else {"time": queued_at}
    removal = delete(membership_tasks).filter_by(account=account, target=target, **unchanged)
    return first_as(MembershipTask, connection, removal.returning(membership_tasks))
