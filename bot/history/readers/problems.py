"""What was not read, and why. Readers report here and go on, so that one bad line costs one line."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from models.errors import UnbraidError

MAX_SHOWN = 1000
"""Problems of one file that are named one by one. The rest are counted."""
TITLE_LINES = 20
"""So many lines above the first message may be a title."""
TITLE, REPEAT = "title line", "repeated message"
"""Keys of the counts are nouns whose plural ends in s."""


class NotALog(UnbraidError):
    """A file in no known format. In a folder that is no fault."""


class ProblemKind(Enum):
    BAD_LINE = auto()
    """A record that is damaged."""
    STRAY_LINE = auto()
    """A line that is no record at all."""
    REMARK = auto()
    """Nothing was lost that the file held."""
    SKIPPED_FILE = auto()
    REFUSED_FILE = auto()


class Problem(NamedTuple):
    source: str
    line: int | None
    """Counted from one."""
    cause: str
    kind: ProblemKind

    def __str__(self) -> str:
        if self.kind in (ProblemKind.SKIPPED_FILE, ProblemKind.REFUSED_FILE):
            return self.cause
        return f"{self.source}{f', line {self.line}' if self.line else ''}: {self.cause}."


class Report:
    """The problems and counts of one file."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.skipped: Counter[str] = Counter()
        self.bad_lines = 0
        self.mended_lines = 0
        self._problems: list[Problem] = []
        self._unnamed = 0

    def bad(self, line: int, cause: object, kind: ProblemKind = ProblemKind.BAD_LINE) -> None:
        self.bad_lines += 1
        self._note(line, str(cause), kind)

    def stray(self, line: int, cause: str, *, at_top: bool) -> None:
        if at_top and self.skipped[TITLE] < TITLE_LINES:
            self.skipped[TITLE] += 1
            self.remark(line, "this is no message, and was taken for a title")
        else:
            self.bad(line, cause, ProblemKind.STRAY_LINE)

    def stray_bytes(self, line: int) -> None:
        self.mended_lines += 1
        self.remark(line, "a byte that is not UTF-8 was read as \ufffd")

    def remark(self, line: int | None, cause: str) -> None:
        self._note(line, cause, ProblemKind.REMARK)

    def problems(self) -> list[Problem]:
        found = sorted(self._problems, key=lambda problem: problem.line or 0)
        if self._unnamed:
            cause = f"{self._unnamed:,} more lines have problems"
            found.append(Problem(self.source, None, cause, ProblemKind.REMARK))
        return found

    def refuse_if_mostly_bad(self, good: int) -> None:
        if self.bad_lines <= good:
            return
        first = next(each for each in self.problems() if each.kind is not ProblemKind.REMARK)
        raise UnbraidError(
            f"{self.source} is refused, since {self.bad_lines:,} of its {self.bad_lines + good:,} records "
            f"cannot be read. The first is in line {first.line}: {first.cause}."
        )

    def _note(self, line: int | None, cause: str, kind: ProblemKind) -> None:
        # Remarks never crowd out the lines that were lost.
        named = self.mended_lines if kind is ProblemKind.REMARK else self.bad_lines
        if named <= MAX_SHOWN:
            self._problems.append(Problem(self.source, line, cause, kind))
        else:
            self._unnamed += 1
