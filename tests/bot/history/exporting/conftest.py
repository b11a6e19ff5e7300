import itertools
import shutil
from contextlib import closing

import pytest

from models.model import Model
from storage.database import Database
from tests.bot.history.exporting.community import Community
from tests.databases import postgres  # noqa: F401


@pytest.fixture(scope="session")
def empty_sqlite(tmp_path_factory):
    with closing(Database("sqlite:///empty.db", tmp_path_factory.mktemp("empty"))) as database:
        database.migrate()
    return database.file


@pytest.fixture
def new_community(request, tmp_path, model, monkeypatch, empty_sqlite):
    """Makes an empty database with its config."""
    monkeypatch.setattr(Model, "load", lambda folder=None: model)
    made, numbers = [], itertools.count()

    def make(engine="sqlite", **options):
        url = request.getfixturevalue("postgres").new_database() if engine == "postgresql" else None
        (folder := tmp_path / f"community{next(numbers)}").mkdir()
        if url is None:
            shutil.copy(empty_sqlite, folder / "unbraid.db")
        made.append(Community(folder, url, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
