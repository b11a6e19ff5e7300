"""The moderators' console, the JSON API, and what monitoring reads."""
