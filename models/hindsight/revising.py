"""When a message is reconsidered, and where it then goes."""

from collections.abc import Sequence
from typing import Protocol

from models.hindsight.features import Choices, choices_of
from models.link.encoder import Floats
from models.link.linker import Link
from models.link.window import Window
from models.message import ThreadedMessage
from models.text import DAY

LATER = 8
"""A message is reconsidered once: after so many more messages, or with the first that comes a day later."""
FINAL_SECONDS = 7 * DAY
_SURE = 0.88
"""A placement of this confidence is left alone. The second pass hardly ever changed one."""


class Chooser(Protocol):
    def probabilities(self, choices: Choices) -> Floats:
        """One for each choice."""


def due(recent: Sequence[ThreadedMessage]) -> list[int]:
    """How far back the messages lie that the latest one makes due, the farthest first."""
    latest, between, found = recent[-1].message, float("-inf"), []
    for back in range(1, min(LATER, len(recent) - 1) + 1):
        placed = recent[-1 - back]
        if placed.message.audience != latest.audience:
            break
        sent = placed.message.time
        is_now = between - sent <= DAY and (back == LATER or latest.time - sent > DAY)
        if is_now and placed.chances and placed.confidence < _SURE and latest.time - sent <= FINAL_SECONDS:
            found.append(back)
        between = max(between, sent)
    return found[::-1]


def reconsider(chooser: Chooser, window: Window, back: int) -> Link | None:
    """A better link for the message that lies so far before the latest. None if it should stay."""
    row = start = window.end - 1 - back
    branch, entries = [row], window.entries
    for later, parent in enumerate(window.parents[row + 1 : window.end].tolist(), row + 1):
        if parent in branch:
            branch.append(later)
    audience = entries[row].message.audience
    while start > window.start and entries[start - 1].message.audience == audience:
        start -= 1
    if (choices := choices_of(window, branch, start)) is None:
        return None
    probabilities = chooser.probabilities(choices)
    best = int(probabilities.argmax())
    if best == choices.current:
        return None
    if not best:
        return Link(None, None, float(probabilities[best]))
    if not (earlier := choices.rows[choices.pools[best, 0] > 0].tolist()):
        return None
    likeliest = (row - distance for distance in window.distances[row].tolist())
    entry = entries[next((each for each in likeliest if each in earlier), earlier[-1])]
    return Link(entry.message.id, entry.thread, float(probabilities[best]))
