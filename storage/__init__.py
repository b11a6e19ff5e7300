"""SQLAlchemy tables and the named queries on them: the only place with SQL."""
