"""Starts the bot, and checks beforehand that it can start."""
