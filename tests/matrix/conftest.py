import pytest

from bot.services import Services
from tests.databases import database_url, postgres  # noqa: F401
from tests.matrix.feed import Feed, config_for


@pytest.fixture
def feed(database_url):  # noqa: F811
    with Services(config_for(database_url)) as services:
        yield Feed(services)


@pytest.fixture
def sqlite_feed(tmp_path):
    with Services(config_for(f"sqlite:///{tmp_path}/unbraid.db")) as services:
        yield Feed(services)
