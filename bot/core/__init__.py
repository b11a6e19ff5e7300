"""What every part of the bot shares: the config, the services, the metrics and small helpers for text."""
