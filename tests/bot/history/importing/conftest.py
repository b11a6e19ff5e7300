import pytest

from bot.core.services import Services
from tests.bot.history.importing.site import Site
from tests.bot.ingest.feed import Feed
from tests.databases import database_url, postgres  # noqa: F401


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "site")


@pytest.fixture
def either_site(tmp_path, database_url):  # noqa: F811
    return Site(tmp_path / "site", database_url)


@pytest.fixture
def feed(site):
    """A live room in the site's database."""
    with Services(site.config) as services:
        yield Feed(services)


@pytest.fixture
def either_feed(either_site):
    with Services(either_site.config) as services:
        yield Feed(services)
