"""The SQL condition against the specification's rules, written out plainly."""

from dataclasses import replace

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from storage import messages, people, rooms
from storage.people import Presence
from storage.visibility import may_be_shown_in, visible_to
from tests.storage.rows import add_message

USERS = ["@a:x", "@b:x"]
VISIBILITIES = ["world_readable", "shared", "invited", "joined"]
steps = st.lists(
    st.sampled_from(VISIBILITIES)
    | st.tuples(st.sampled_from(USERS), st.sampled_from(["join", "invite", "leave"])),
    min_size=4,
    max_size=12,
)


def matrix_shows(history, index, user):
    """`history[index]` is a message, named by the visibility in force; tuples are changes of membership."""
    theirs = [(at, step[1]) for at, step in enumerate(history) if step[0] == user]
    then = next((membership for at, membership in reversed(theirs) if at < index), "leave")
    joined_later = any(at > index and membership == "join" for at, membership in theirs)
    visibility = history[index]
    return (
        visibility == "world_readable"
        or then == "join"
        or (visibility == "shared" and joined_later)
        or (visibility == "invited" and then == "invite")
    )


def play(connection, history):
    room = rooms.create(connection)
    matrix_room, positions = rooms.add_matrix_room(connection, f"!{room.id}", "@bot:x", room_id=room.id), {}
    for index, step in enumerate(history):
        if isinstance(step, tuple):
            position = rooms.lock(connection, room.id).next_position
            people.record(connection, matrix_room.id, {step[0]: Presence(step[1])}, position)
        else:
            positions[index] = add_message(
                connection, room.id, "words", matrix_room=matrix_room, history=step
            )
    return matrix_room, positions


@settings(max_examples=40, suppress_health_check=list(HealthCheck), deadline=None)
@given(history=steps, now=st.sampled_from(VISIBILITIES))
def test_people_see_what_matrix_would_show_them_and_a_post_shows_nobody_more(database, history, now):
    with database.write() as connection:
        matrix_room, positions = play(connection, history)
        for user in USERS:
            seen = messages.positions_where(connection, rooms.within(matrix_room.room_id), visible_to(user))
            assert seen == [at for index, at in positions.items() if matrix_shows(history, index, user)]
        # The post comes next; afterwards a newcomer joins, and a stranger looks in.
        future = [*history, now, ("@newcomer:x", "join")]
        readers = [
            user for user in ("@newcomer:x", "@stranger:x") if matrix_shows(future, len(history), user)
        ]
        readers += [user for user in USERS if matrix_shows(future, len(history), user)]
        for index, at in positions.items():
            safe = all(matrix_shows(future, index, user) for user in readers)
            assert may_be_shown_in(connection, replace(matrix_room, history=now), [at]) == safe
