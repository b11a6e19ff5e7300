"""Alembic migrations. `storage.database` applies them when a database is opened."""
