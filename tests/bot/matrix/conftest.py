import itertools

import pytest

from bot.cli.demo.processes import Synapse
from tests.bot.matrix.world import World
from tests.databases import database_url, postgres  # noqa: F401


def _running(server):
    server.launch()
    server.wait_until_ready()
    return server


def _without_faults(world):
    world.close()
    log = world.bot.log.read_text() if world.bot.log.exists() else ""
    assert "Traceback" not in log and "Please report" not in log, log


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    server = _running(Synapse(tmp_path_factory.mktemp("synapse")))
    yield server
    server.stop(kill=True)


@pytest.fixture
def own_synapse(tmp_path):
    """Starts a homeserver with other settings."""
    servers = []

    def start(**settings):
        servers.append(Synapse(tmp_path / "synapse", **settings))
        return _running(servers[-1])

    yield start
    for server in servers:
        server.stop(kill=True)


@pytest.fixture(scope="session")
def world(synapse, tmp_path_factory):
    """A bot that many tests share, each with rooms and people of its own."""
    world = World(synapse, tmp_path_factory.mktemp("bot")).start()
    yield world
    _without_faults(world)


@pytest.fixture
def new_world(request, tmp_path):
    """Makes a bot that a test may stop, kill or configure. It is not started."""
    worlds, numbers = [], itertools.count()

    def make(synapse=None, **options):
        server = synapse or request.getfixturevalue("synapse")
        worlds.append(World(server, tmp_path / f"bot{next(numbers)}", **options))
        return worlds[-1]

    yield make
    for each in worlds:
        _without_faults(each)
