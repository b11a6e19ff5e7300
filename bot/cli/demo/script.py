"""The demo's chat. It is invented, and so are its people."""

from typing import NamedTuple


class Line(NamedTuple):
    pause: int
    """Seconds since the line before."""
    speaker: str
    text: str
    topic: str
    """Which conversation it belongs to. The bot is never told: a test compares its threads with this."""


ROOM_NAME = "Lantern developers"
PEOPLE = ("Maya", "Tomas", "Priya", "Jonas", "Noor", "Elif")
CHAT = (
    Line(
        0,
        "Maya",
        "My container gets connection refused on localhost:5432, but Postgres is running on the host."
        " What am I missing?",
        "database",
    ),
    Line(
        35,
        "Priya",
        "How do I run only one test file with pytest? The whole suite takes ten minutes.",
        "tests",
    ),
    Line(25, "Tomas", "Maya: is the app running inside Docker and Postgres outside it?", "database"),
    Line(20, "Maya", "Tomas: yes, only the app is in the container", "database"),
    Line(15, "Jonas", "Priya: just pass the path, like pytest tests/test_login.py", "tests"),
    Line(
        20,
        "Tomas",
        "Maya: inside a container, localhost is the container itself."
        " Use host.docker.internal as the database host.",
        "database",
    ),
    Line(10, "Jonas", "and you can add -k to pick tests by name", "tests"),
    Line(
        45,
        "Noor",
        "Does anyone know why the Windows installer fails with error 1603 since the last release?",
        "installer",
    ),
    Line(20, "Priya", "Jonas: perfect, that takes four seconds. Thanks!", "tests"),
    Line(30, "Noor", "the installer log only says that a custom action returned 3", "installer"),
    Line(25, "Maya", "Tomas: that was it, it connects now. Thank you!", "database"),
)
ASKED_AGAIN = "How can I run just one test file with pytest, and not the whole suite?"
"""Elif asks this once suggestions are on."""
