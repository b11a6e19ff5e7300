"""What can be set of a room. The readers of logs need this too, so it loads no SQL library."""

from typing import TypedDict

from storage.ids import RoomId

VISIBILITIES = ("world_readable", "shared", "invited", "joined")
"""Matrix's history visibilities, the strictest last."""


def strictest(*visibilities: str) -> str:
    return max(visibilities, key=VISIBILITIES.index)


class RoomValues(TypedDict, total=False):
    name: str
    alias: str
    mode: str
    next_position: int
    next_thread: int
    next_sequence: int
    revision: int


class MatrixRoomValues(TypedDict, total=False):
    room_id: RoomId | None
    peer: str | None
    joined: bool
    listening: bool
    encrypted: bool
    history: str
    creators: list[str]
    power: dict[str, int]
    successor: str | None
    backfill_from: str | None
    backfill_only: bool
