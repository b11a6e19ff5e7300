from tests.bot.ingest.conftest import feed, sqlite_feed  # noqa: F401
from tests.databases import database_url, postgres  # noqa: F401
