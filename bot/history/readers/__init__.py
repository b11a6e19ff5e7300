"""Chat logs in, messages out.

`sources` finds the files, `formats` hands each to its reader, and `order` and `rooms` make rooms of what the
readers found. This module counts everything that was skipped.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from bot.history.readers.formats import read_file
from bot.history.readers.layout import day_in_path
from bot.history.readers.order import SortedPart, in_order
from bot.history.readers.parts import Format, plain_name
from bot.history.readers.problems import NotALog, Problem, ProblemKind, Report
from bot.history.readers.rooms import LoggedRoom, rooms_of
from bot.history.readers.sources import Source
from bot.history.readers.spool import Spool, SpoolFull
from bot.history.readers.times import Dates
from models.errors import UnbraidError
from models.message import Message
from models.text import counted

OTHER_FILE = "other file"


@dataclass
class ParsedLogs:
    rooms: list[LoggedRoom] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """The records that are not messages, by kind: repeats, joins, edits, side files and so on."""
    bad_lines: int = 0
    invalid_byte_lines: int = 0
    """Lines in which a byte that is not UTF-8 was replaced."""
    refused: int = 0
    """Files of which nothing was read."""
    private: set[str] = field(default_factory=set)
    """The keys of the private conversations that were left out."""

    def count(self, outcome: Report | Problem) -> None:
        if isinstance(outcome, Report):
            self.problems += outcome.problems()
            self.skipped += outcome.skipped
            self.private |= outcome.private
            self.bad_lines += outcome.bad_lines
            self.invalid_byte_lines += outcome.invalid_byte_lines
        else:
            self.problems.append(outcome)
            self.refused += outcome.kind is ProblemKind.REFUSED_FILE
            self.skipped += {OTHER_FILE: outcome.kind is ProblemKind.SKIPPED_FILE}

    def totals(self) -> str:
        """The counts as sentences, or an empty string if every record was a message."""
        counts = {"bad line": self.bad_lines, **dict(self.skipped.most_common())}
        sentences = [
            _listed("Skipped", counts),
            _listed("Replaced stray bytes in", {"line": self.invalid_byte_lines}),
            _listed("Refused", {"file": self.refused}),
            _listed("Left out", {"private conversation": len(self.private)}),
            "To read one, give its name to --private." * bool(self.private),
        ]
        return " ".join(filter(None, sentences))


def _listed(verb: str, counts: dict[str, int]) -> str:
    listed = ", ".join(counted(count, what) for what, count in counts.items() if count)
    return listed and f"{verb} {listed}."


@contextmanager
def read_sources(
    sources: Iterable[Source], *, together: bool = False, private: Iterable[str] = ()
) -> Iterator[ParsedLogs]:
    """The rooms' messages can be fetched until the block ends. `together` makes all files one room."""
    with closing(Spool()) as spool:
        runs: list[SortedPart] = []
        named = set(map(plain_name, private))
        outcomes = [_read(source, spool, runs, named) for source in sources]
        parsed = ParsedLogs(rooms_of(runs, spool, together=together))
        for outcome in outcomes:
            parsed.count(outcome)
        yield parsed


def _read(source: Source, spool: Spool, runs: list[SortedPart], private: set[str]) -> Report | Problem:
    """Adds the file's rooms to `runs`, or says why nothing of it is read."""
    if source.side_file:
        return _skipped(source, f"{source.side_file}.")
    try:
        log = read_file(source, spool, _day_first_in_folder(source), private)
        records = log.understood + log.report.bad_lines
        its_runs = [in_order(part, spool) for part in log.parts.values()]
        log.report.refuse_if_mostly_bad(records - log.report.bad_lines)
    except SpoolFull:
        raise
    except UnbraidError as error:
        if isinstance(error, NotALog) and not source.named:
            return _skipped(source, f"it {error.cause}")
        return Problem(source.name, None, str(error), ProblemKind.REFUSED_FILE)
    runs += its_runs
    return log.report


def _skipped(source: Source, reason: str) -> Problem:
    return Problem(source.name, None, f"Skipped {source.name}: {reason}", ProblemKind.SKIPPED_FILE)


def _day_first_in_folder(source: Source) -> bool | None:
    """If a name such as `01-05-2024.log` is ambiguous, other names in its folder may settle the order."""
    dates = Dates()
    day_in_path(source.path, dates)
    if dates.ambiguous and source.path:
        for path in source.path.parent.glob("*"):
            day_in_path(path, dates)
            if dates.day_first is not None:
                break
    return dates.day_first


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
