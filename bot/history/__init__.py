"""History in and out: the readers of logs, import, backfill, export and restore."""
