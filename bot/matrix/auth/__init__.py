"""How the bot logs in, and where it keeps that login."""
