"""Collects what could not be read, and why. Readers report a bad line here and go on with the next."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from models.errors import UnbraidError

MAX_SHOWN = 1000
"""This many problems of a file are listed. The rest are only counted."""
TITLE_LINES = 20
"""Up to this many unrecognised lines above the first message are taken for a title."""
TITLE, REPEAT = "title line", "repeated message"
"""The keys of `Report.skipped` are printed, with an s added for the plural."""


class NotALog(UnbraidError):
    """A file in no known format. It is skipped if it was found in a folder, and refused if it was named."""

    def __init__(self, name: str, cause: str, advice: str = "") -> None:
        """The cause is a sentence without its subject, such as "is a database."."""
        super().__init__(f"{name} {cause} {advice}".rstrip())
        self.cause = cause


class ProblemKind(Enum):
    BAD_LINE = auto()
    """A record that is damaged."""
    STRAY_LINE = auto()
    """A line that does not look like a record of the format."""
    REMARK = auto()
    """A warning that does not count as a bad line."""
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
        self.private: set[str] = set()
        """The keys of the private conversations that were left out."""
        self.bad_lines = 0
        self.invalid_byte_lines = 0
        self._problems: list[Problem] = []
        self._unlisted = 0

    def bad(self, line: int, cause: object, kind: ProblemKind = ProblemKind.BAD_LINE) -> None:
        self.bad_lines += 1
        self._add(line, str(cause), kind)

    def unrecognised(self, line: int, cause: str, *, at_top: bool) -> None:
        if at_top and self.skipped[TITLE] < TITLE_LINES:
            self.skipped[TITLE] += 1
            self.remark(line, "this is not a message, and was taken for a title")
        else:
            self.bad(line, cause, ProblemKind.STRAY_LINE)

    def note_invalid_bytes(self, first_line: int, text: str) -> None:
        for line, each in enumerate(text.split("\n") if "\ufffd" in text else (), first_line):
            if "\ufffd" in each:
                self.invalid_byte_lines += 1
                self.remark(line, "a byte that is not UTF-8 was read as \ufffd")

    def remark(self, line: int | None, cause: str) -> None:
        self._add(line, cause, ProblemKind.REMARK)

    def problems(self) -> list[Problem]:
        found = sorted(self._problems, key=lambda problem: problem.line or 0)
        if self._unlisted:
            cause = f"{self._unlisted:,} more lines have problems"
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

    def _add(self, line: int | None, cause: str, kind: ProblemKind) -> None:
        # Remarks have a limit of their own, so that they never push bad lines off the list.
        count = self.invalid_byte_lines if kind is ProblemKind.REMARK else self.bad_lines
        if count <= MAX_SHOWN:
            self._problems.append(Problem(self.source, line, cause, kind))
        else:
            self._unlisted += 1
