from contextlib import closing

import pytest

from tests.bot.web.site import Chat, Room, Site
from tests.browser import browser, open_console  # noqa: F401
from tests.databases import database_url, postgres  # noqa: F401


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_database(request, tmp_path_factory):
    if request.param == "sqlite":
        return lambda: f"sqlite:///{tmp_path_factory.mktemp('console')}/unbraid.db"
    return request.getfixturevalue("postgres").new_database


@pytest.fixture(scope="session")
def site(new_database):
    """Many tests share it, each with rooms of its own."""
    with closing(Site(new_database())) as site:
        yield site


@pytest.fixture
def new_site(tmp_path):
    """Makes an empty site on SQLite, with other settings."""
    sites = []

    def make(**options):
        sites.append(Site(f"sqlite:///{tmp_path}/unbraid.db", **options))
        return sites[-1]

    yield make
    for each in sites:
        each.close()


@pytest.fixture
def room(site):
    return Room(site)


@pytest.fixture
def chat(room):
    return Chat.said_in(room)


@pytest.fixture
def moderator(site, monkeypatch):
    # The site is shared, so earlier tests may have given this moderator many tokens.
    monkeypatch.setattr("bot.threads.access.MAX_TOKENS", 10_000)
    return site.client()
