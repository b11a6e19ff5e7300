from tests.databases import database, database_url, postgres  # noqa: F401
