import pytest
from sqlalchemy import text

from bot.learning.training import record, training_set_of
from storage import attempts
from tests.bot.learning.invented import better
from tests.bot.web.conftest import chat, moderator, new_site, room, site  # noqa: F401
from tests.browser import browser, open_console  # noqa: F401
from tests.databases import database_url, postgres  # noqa: F401


@pytest.fixture
def training_set(room):  # noqa: F811
    """Reads the room as an attempt would."""

    def read():
        with training_set_of(room.site.services, room.id) as found:
            return found

    return read


@pytest.fixture
def teach(room):  # noqa: F811
    """Records an attempt with a given result, or with a better model of a given strength."""

    def run(result=1, meanwhile=lambda: None):
        services = room.site.services
        with training_set_of(services, room.id) as found:
            meanwhile()
            return record(
                services, found, better(services.model, result) if isinstance(result, int) else result
            )

    return run


@pytest.fixture
def pass_time(room):  # noqa: F811
    """Moves the room's attempts into the past."""

    def run(hours):
        older = "UPDATE attempts SET started = started - :by, erase_by = erase_by - :by WHERE room_id = :room"
        room.site.write(lambda c: c.execute(text(older), {"by": hours * 3600, "room": room.id}))

    return run


@pytest.fixture
def kept(room):  # noqa: F811
    """The versions whose weights are in the database, latest first."""
    return lambda: [
        a.version for a in room.site.read(lambda c: attempts.of_room(c, room.id)) if a.has_network
    ]
