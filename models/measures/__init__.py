"""The measures that a room's statistics show."""
