import pytest

from bot.core.services import Services
from tests.bot.ingest.feed import Feed, config_for
from tests.databases import database_url, postgres  # noqa: F401


@pytest.fixture
def feed(database_url):  # noqa: F811
    with Services(config_for(database_url)) as services:
        yield Feed(services)


@pytest.fixture
def sqlite_feed(tmp_path):
    with Services(config_for(f"sqlite:///{tmp_path}/unbraid.db")) as services:
        yield Feed(services)
