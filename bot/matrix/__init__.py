"""Matrix: sync, events to domain values, the outbox."""
