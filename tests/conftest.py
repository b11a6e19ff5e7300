import os
import signal

# Set before NumPy loads, as the command line does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from models.model import Model

_SERVERS = {"synapse", "own_synapse", "new_world", "postgres", "browser", "net"}

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def model():
    return Model.load()


@pytest.fixture(autouse=True)
def _at_full_priority(monkeypatch):
    """An import that runs inside the test process would lower its priority for all later tests."""
    monkeypatch.setattr("bot.history.importing.workers._NICENESS", 0)


def pytest_collection_modifyitems(items):
    """Mark the tests that need Synapse, PostgreSQL or Chromium, which `make check` leaves out."""
    for item in items:
        if _SERVERS.intersection(item.fixturenames) or "postgresql" in item.name:
            item.add_marker("server")
