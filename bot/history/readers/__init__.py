"""Chat logs in, messages out.

`sources` finds the files, `formats` hands each to its reader, `order` and `rooms` make rooms of what the
readers found, and `reading` accounts for the rest.
"""

import logging
from pathlib import Path

from bot.history.readers.logs import ParsedLogs, read_sources
from bot.history.readers.parts import Format
from bot.history.readers.problems import Problem, ProblemKind
from bot.history.readers.rooms import LoggedRoom
from bot.history.readers.sources import Source, find_sources
from models.errors import UnbraidError
from models.message import Message

__all__ = [
    "Format",
    "LoggedRoom",
    "ParsedLogs",
    "Problem",
    "ProblemKind",
    "Source",
    "find_sources",
    "read_log",
    "read_sources",
]


def read_log(path: Path | str) -> list[Message]:
    """The messages of one room's file, for measuring and training: a damaged record stops it."""
    with read_sources([Source(Path(path))]) as reading:
        # IRC has no specification of its logs, so a line of an unknown kind is only warned of.
        is_irc = all(room.format is Format.IRC for room in reading.rooms)
        for problem in reading.problems:
            if problem.kind is not ProblemKind.REMARK and not (
                is_irc and problem.kind is ProblemKind.STRAY_LINE
            ):
                raise UnbraidError(str(problem))
        rooms = [room for room in reading.rooms if room.messages]
        if len(rooms) > 1:
            raise UnbraidError(
                f"{path} mixes rooms, such as {rooms[0].label!r:.60} and {rooms[1].label!r:.60}. "
                "Give each its own file."
            )
        if reading.bad_lines:
            logging.getLogger(__name__).warning("%s: %s", path, reading.totals())
        return list(rooms[0].messages) if rooms else []
