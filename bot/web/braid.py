"""Lays messages out in lanes, so that each thread is a strand from its first message to its last."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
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


def hues(rows: Sequence[Sequence[Strand]]) -> dict[int, str]:
    """A colour for each thread in these rows: its usual one, unless a strand near it has that already."""
    nearness: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for above, row in pairwise([(), *rows]):
        for strand in row:
            for lane, other, _, _ in (*above, *row):
                # Where the colours run out, strands that share one should at least be lanes apart.
                weight = 1 if abs(strand.lane - lane) > 1 else 1000
                if weight > nearness[strand.thread][other]:
                    nearness[strand.thread][other] = nearness[other][strand.thread] = weight
    chosen: dict[int, str] = {}
    for thread, near in nearness.items():
        taken: Counter[str | None] = Counter()
        for other, weight in near.items():
            taken[chosen.get(other)] += weight
        chosen[thread] = min(map(hue, range(thread, thread + HUES)), key=taken.__getitem__)
    return chosen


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
