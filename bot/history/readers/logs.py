"""Reads any number of files into rooms, and accounts for all that is in no room."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field

from bot.core.text import counted
from bot.history.readers.formats import FORMATS, read_file
from bot.history.readers.layout import midnight_of
from bot.history.readers.order import Run, in_order
from bot.history.readers.problems import NotALog, Problem, ProblemKind, Report
from bot.history.readers.rooms import LoggedRoom, rooms_of
from bot.history.readers.sources import Source
from bot.history.readers.spool import Spool, SpoolFull
from bot.history.readers.times import Dates
from models.errors import UnbraidError


@dataclass
class ParsedLogs:
    rooms: list[LoggedRoom] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    """What is no message, by kind: repeats, joins, edits, side files and so on."""
    bad_lines: int = 0
    mended_lines: int = 0
    """Lines that were read with a stray byte replaced."""
    refused: int = 0
    """Files of which nothing was read."""

    def totals(self) -> str:
        """The closing count; empty if all that was read is a message."""
        counts = {"bad line": self.bad_lines, **dict(self.skipped.most_common())}
        sentences = [
            _listed("Skipped", counts),
            _listed("Replaced stray bytes in", {"line": self.mended_lines}),
            _listed("Refused", {"file": self.refused}),
        ]
        return " ".join(filter(None, sentences))


def _listed(verb: str, counts: dict[str, int]) -> str:
    listed = ", ".join(counted(count, what) for what, count in counts.items() if count)
    return listed and f"{verb} {listed}."


@contextmanager
def read_sources(sources: Iterable[Source], *, together: bool = False) -> Iterator[ParsedLogs]:
    """The rooms' messages can be fetched until the block ends. With `together`, all is one room."""
    with closing(Spool()) as spool:
        yield _read(sources, spool, together)


def _read(sources: Iterable[Source], spool: Spool, together: bool) -> ParsedLogs:
    reading = ParsedLogs()
    runs: list[Run] = []
    outcomes: list[Report | Problem] = []
    for source in sources:
        try:
            if source.side_file:
                raise NotALog(source.side_file)
            log = read_file(source, spool, _day_first_beside(source))
            bad_before = log.report.bad_lines
            its_runs = [in_order(part, spool) for part in log.parts.values()]
            log.report.refuse_if_mostly_bad(log.understood - (log.report.bad_lines - bad_before))
        except SpoolFull:
            raise
        except UnbraidError as error:
            outcomes.append(_unread(source, error))
        else:
            runs += its_runs
            outcomes.append(log.report)
    reading.rooms = rooms_of(runs, spool, together=together)
    for outcome in outcomes:
        if isinstance(outcome, Report):
            reading.problems += outcome.problems()
            reading.skipped += outcome.skipped
            reading.bad_lines += outcome.bad_lines
            reading.mended_lines += outcome.mended_lines
        else:
            reading.problems.append(outcome)
            reading.refused += outcome.kind is ProblemKind.REFUSED_FILE
            reading.skipped += {"other file": outcome.kind is ProblemKind.SKIPPED_FILE}
    return reading


def _unread(source: Source, error: UnbraidError) -> Problem:
    if source.side_file:
        return Problem(
            source.name, None, f"Skipped {source.name}: {source.side_file}.", ProblemKind.SKIPPED_FILE
        )
    if isinstance(error, NotALog) and not source.named:
        cause = str(error).removeprefix(source.name).removesuffix(f" Give it {FORMATS}.")
        return Problem(source.name, None, f"Skipped {source.name}: it{cause}", ProblemKind.SKIPPED_FILE)
    return Problem(source.name, None, str(error), ProblemKind.REFUSED_FILE)


def _day_first_beside(source: Source) -> bool | None:
    """Where a name such as `01-05-2024.log` is in doubt, the names beside it may tell."""
    dates = Dates()
    midnight_of(source.path, dates)
    if dates.doubt and source.path:
        for path in source.path.parent.glob("*"):
            midnight_of(path, dates)
            if dates.day_first is not None:
                break
    return dates.day_first
