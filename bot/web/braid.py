"""Lays a stretch of chat out in lanes, so that each thread is a strand from its first message to its last."""

from collections.abc import Sequence
from typing import NamedTuple

MAX_LANES = 8
HUES = 10
"""As many as the style sheet has."""


class Strand(NamedTuple):
    lane: int
    thread: int
    from_above: bool
    goes_on: bool


def hue(thread: int) -> str:
    """The class that colours a thread. Those next to each other differ most."""
    return f"hue{thread * 3 % HUES}"


def strands(threads: Sequence[int]) -> list[list[Strand]]:
    """What passes through each row, given the thread of each row's message.

    When the lanes run out, the strand that is silent longest is broken off, and starts again later.
    """
    following: list[int | None] = [None] * len(threads)
    upcoming: dict[int, int] = {}
    for row in reversed(range(len(threads))):
        following[row], upcoming[threads[row]] = upcoming.get(threads[row]), row
    rows: list[list[Strand]] = []
    lanes: dict[int, int] = {}
    last_row: dict[int, int] = {}
    for row, thread in enumerate(threads):
        running = thread in lanes
        if not running:
            if len(lanes) == MAX_LANES:
                quiet = max(lanes, key=lambda each: following[last_row[each]] or 0)
                del lanes[quiet]
                _break_off(rows, quiet, last_row[quiet])
            lanes[thread] = min(set(range(MAX_LANES)) - set(lanes.values()))
        own = Strand(lanes[thread], thread, running, following[row] is not None)
        rows.append(
            [*(Strand(lane, each, True, True) for each, lane in lanes.items() if each != thread), own]
        )
        last_row[thread] = row
        if not own.goes_on:
            del lanes[thread]
    return rows


def _break_off(rows: list[list[Strand]], thread: int, last_row: int) -> None:
    rows[last_row][-1] = rows[last_row][-1]._replace(goes_on=False)
    for passing in rows[last_row + 1 :]:
        passing[:] = [strand for strand in passing if strand.thread != thread]
