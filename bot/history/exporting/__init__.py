"""History out of the database, and an export back in. docs/export.md gives the format."""
