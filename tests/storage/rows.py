"""Fills a database without the model."""

from models.message import Message, Origin, ThreadedMessage
from storage import messages, rooms, threads
from storage.messages import StoredMessage


def add_message(
    connection, room_id, words, *, user="@ada:x", thread=1, time=1.0, matrix_room=None, history="shared"
):
    position = rooms.lock(connection, room_id).next_position
    threaded = ThreadedMessage(
        Message(f"${position}", time, user, words), thread, None, 1.0, Origin.MODEL, (), ()
    )
    stored = StoredMessage(threaded, position, user, history, matrix_room and matrix_room.id)
    messages.add(connection, [stored], "test")
    threads.grow(connection, [stored])
    rooms.change(connection, room_id, next_position=position + 1)
    return position
