"""Sorts a room's messages and removes repeats. It works on times and hashes, so text stays in the spool."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bot.history.readers.parts import Format, RoomPart
from bot.history.readers.problems import REPEAT
from bot.history.readers.spool import Numbers, Spool

Times = NDArray[np.float64]
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
"""A large odd number, which spreads an occurrence number over all 64 bits of a hash."""


class SortedPart(NamedTuple):
    """One room's messages from one file, oldest first. The arrays are the columns of `RoomPart`."""

    part: RoomPart
    numbers: Numbers
    times: Times
    ids: Numbers
    marks: Numbers


def in_order(part: RoomPart, spool: Spool) -> SortedPart:
    numbers, ids, marks = (np.array(column, np.int64) for column in (part.numbers, part.ids, part.marks))
    times = np.array(part.times)
    if part.format is Format.IRC:
        # People repeat themselves, so the nth of several equal lines matches only the nth in another file.
        return SortedPart(part, numbers, times, ids, marks + _occurrence_numbers(marks) * _HASH_MULTIPLIER)
    kept = _without_repeats(part, ids, spool)
    if not part.format.has_true_times:
        kept = kept[_oldest_first(times[kept], part.rewinds)]
    return SortedPart(part, numbers[kept], times[kept], ids[kept], marks[kept])


def _occurrence_numbers(values: Numbers) -> Numbers:
    """For each value, how often it came before."""
    order = np.argsort(values, kind="stable")
    seen = np.empty_like(values)
    seen[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return seen


def _without_repeats(part: RoomPart, ids: Numbers, spool: Spool) -> Numbers:
    _, first_indices, which = np.unique(ids, return_index=True, return_inverse=True)
    for index in np.flatnonzero(first_indices[which] != np.arange(len(ids))):
        first = first_indices[which[index]]
        row = spool[part.numbers[index]]
        if part.format is Format.NATIVE and row[:4] != spool[part.numbers[first]][:4]:
            cause = f"another message, in line {part.lines[first]}, has the id {row[0]!r:.60} too"
            part.report.bad(part.lines[index], cause)
        elif is_message(row):
            part.report.skipped[REPEAT] += 1
    return np.sort(first_indices)


def is_message(row: Sequence[object]) -> bool:
    """Whether a row of the spool is a message. The other rows hold a Matrix state event."""
    return len(row) > 1


def _oldest_first(times: Times, rewinds: int) -> Numbers:
    """Keeps the file's order, since clocks can be wrong, but reverses a file that is newest first."""
    order, steps = np.arange(len(times)), np.sign(np.diff(times))
    if 2 * rewinds - steps.sum() > 0:
        order = order[::-1]
    return order[_page_order(times[order])]


def _page_order(times: Times) -> Numbers:
    """An API that pages backwards gives each page oldest first, and all of it older than the page before."""
    starts = [0]
    for index in np.flatnonzero(np.diff(times) < 0) + 1:
        if times[index] < times[starts[-1]]:
            starts.append(int(index))
    pages = list(pairwise([*starts, len(times)]))
    # One message at the end that is older than all others is more likely a wrong clock.
    is_paged = len(pages) > 2 or (len(pages) == 2 and min(end - start for start, end in pages) > 1)
    if is_paged and all(times[end - 1] <= times[newer] for (newer, _), (_, end) in pairwise(pages)):
        return np.concatenate([np.arange(*page) for page in reversed(pages)])
    return np.arange(len(times))


def merged(runs: Sequence[SortedPart], spool: Spool) -> tuple[Numbers, bool]:
    """The room's numbers in the spool, and whether two messages of different files have the same id."""
    runs = sorted(runs, key=lambda run: (run.times[0], run.times[-1]) if run.part.dated else (0, 0))
    numbers = np.concatenate([run.numbers for run in runs])
    keys = np.concatenate([_sort_keys(run) for run in runs])
    clash = False
    if len(runs) > 1:
        owners = np.repeat(np.arange(len(runs)), [len(run.numbers) for run in runs])
        # Without a date, the same words at the same time of day may be another day's.
        marks = np.concatenate([run.marks + (0 if run.part.dated else n + 1) for n, run in enumerate(runs)])
        repeats = _occurrence_numbers(marks) > 0
        for index in np.flatnonzero(repeats):
            runs[owners[index]].part.report.skipped[REPEAT] += is_message(spool[numbers[index]])
        ids = np.concatenate([run.ids for run in runs])[~repeats]
        clash = len(np.unique(ids)) < len(ids)
        numbers, keys = numbers[~repeats], keys[~repeats]
    order = np.argsort(keys, kind="stable")
    numbers = numbers[order]
    if runs[0].part.format.has_true_times:
        _break_ties(numbers, keys[order], spool)
    return numbers, clash


def _sort_keys(run: SortedPart) -> Times:
    """Times that never step back within a file, so that merging keeps each file's own order."""
    if run.part.format.has_true_times:
        return run.times
    if not run.part.dated:
        return np.zeros(len(run.times))
    return np.minimum(np.maximum.accumulate(run.times), run.part.day_ends)


def _break_ties(numbers: Numbers, times: Times, spool: Spool) -> None:
    """Sorts messages of equal time by id, because Gitter's ids increase with time."""
    same = np.diff(times) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    for _, group in groupby(tied, times.__getitem__):
        places = list(group)
        numbers[places] = sorted(numbers[places], key=lambda number: spool[number][0])
