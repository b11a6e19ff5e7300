"""Recognises one message in two records of a room, such as a Gitter archive and the Matrix room."""

from collections.abc import Iterable
from functools import lru_cache

from models.message import Message, Speaker
from storage.history import StoredText
from storage.nicks import nicks_of

MINUTE = 60
"""Two records of one message differ by less: IRC logs drop the seconds, and bridges take a few."""


def is_matrix_id(event_id: str) -> bool:
    return event_id.startswith("$")


def with_single_spaces(text: str) -> str:
    return " ".join(text.split())


def closest(message: Message, candidates: Iterable[StoredText]) -> StoredText | None:
    """Of stored messages with the same words, the one that is most likely this message."""
    fitting = (each for each in candidates if _could_be(message, each))
    return min(fitting, key=lambda each: (_distance(message, each), each.position), default=None)


def _distance(message: Message, known: StoredText) -> tuple[bool, float]:
    """A time without seconds is nearest to any of its own minute."""
    rounded = message.time % MINUTE == 0 or known.time % MINUTE == 0
    if rounded and message.time // MINUTE == known.time // MINUTE:
        return False, 0
    return message.time != known.time, abs(message.time - known.time)


def _could_be(message: Message, known: StoredText) -> bool:
    both_of_matrix = is_matrix_id(message.id) and is_matrix_id(known.alias or known.id)
    if abs(message.time - known.time) >= MINUTE or both_of_matrix:
        return False
    if message.time == known.time and message.time % 1:
        return True
    return message.sender == known.sender or not _names(message.sender).isdisjoint(_names(known.sender))


@lru_cache(maxsize=4096)
def _names(sender: str) -> set[str]:
    """All that another record may call the sender. With the same words at the same time, a guess will do."""
    speaker = Speaker.of(sender).name
    local, _, server = speaker.removeprefix("@").partition(":")
    return {local.lower(), *nicks_of(speaker, [server])}
