"""History out of the database, and an export back in. docs/history.md gives the format."""
