"""A type for each kind of number that identifies something, so that mixing two up fails the type check."""

from typing import NewType

RoomId = NewType("RoomId", int)
MatrixRoomKey = NewType("MatrixRoomKey", int)
"""The key of a row of `matrix_rooms`. The id that Matrix gives that room is its `matrix_id`."""
Position = NewType("Position", int)
"""A message's key, which also orders it within its room."""
NO_POSITION = Position(0)
"""It lies in no room. Empty threads and the memberships of direct chats have it."""
ThreadNumber = NewType("ThreadNumber", int)
PostId = NewType("PostId", int)
