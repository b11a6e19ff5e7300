"""Parses dates and times in their common spellings. An ambiguous date is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAY = r"(?:(?i:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_MONTH = rf"(?i:{'|'.join(_MONTHS)})[A-Za-z]{{0,6}}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"{_WEEKDAY}(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{{4}}|\d\d)|(?:19|20)\d{{6}}|"
    rf"{_DAY}\.?[ /-]{_MONTH},?[ /-](?:\d{{4}}|\d\d)|{_MONTH}  ?{_DAY},? \d{{4}})"
)
MONTH_AND_DAY = rf"{_MONTH}  ?\d\d?"
CLOCK = (
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d{1,9})?))?"
    r"(?:[ \u00a0\u202f]?(?P<am_pm>[AaPp])\.?[Mm]\.?)?"
    r"(?: ?(?:UTC|GMT|Z)?(?P<offset>[+-][01]\d(?::?[0-5]\d)?)| ?(?:UTC|GMT|Z))?"
)
_TIMESTAMP = re.compile(rf"(?P<date>{DATE})(?:(?:T|,? +(?:at )?|_){CLOCK}(?: \(.{{1,60}}\))?)?")
_CTIME = re.compile(r"(\w{3} \w{3} +\d\d?) (\S+(?: UTC)?) (\d{4})")
_PIECES = re.compile(rf"\d+|{_MONTH}")
_EPOCH = re.compile(r"\d{9,19}(?:\.\d{1,9})?")
_EPOCH_RANGE = (3e8, 4.2e9)
"""The years 1979 to 2103 in seconds. A number outside this range is not taken for a time."""


class Dates:
    """Reads one file's dates. `13/05/2024` anywhere in it tells what `01/05/2024` means."""

    def __init__(self, day_first: bool | None = None) -> None:
        self.day_first = day_first
        self.ambiguous = ""
        """The first date read before the order of day and month was known. The file must be read again."""

    def seconds(self, written: object) -> float:
        """A time as seconds since the epoch. Without a zone it is UTC, on every machine."""
        text = written.strip() if isinstance(written, str) else str(written)
        if text[4:5] != "-" and _EPOCH.fullmatch(text):
            for unit in (1, 1e3, 1e6, 1e9):
                if _EPOCH_RANGE[0] < float(text) / unit < _EPOCH_RANGE[1]:
                    return float(text) / unit
        elif isinstance(written, str):
            try:
                time = datetime.fromisoformat(text.upper())
                return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
            except ValueError:
                if ctime := _CTIME.fullmatch(text):
                    text = ctime.expand(r"\1 \3 \2")
                if found := _TIMESTAMP.fullmatch(text):
                    date, *clock = found.groups()
                    return self.midnight(date) + (time_of_day(*clock) if clock[0] else 0)
        raise ValueError(f"the time {written!r:.40} is not understood; write it as 2024-05-01T14:02:00Z")

    def midnight(self, written: str) -> float:
        """The start of a day that is spelled as `DATE` allows."""
        try:
            year, month, day = self._numbers(written)
            year += 0 if year >= 100 else 2000 if year < 70 else 1900
            return datetime(year, month, day, tzinfo=UTC).timestamp()
        except ValueError:
            raise ValueError(f"the date {written!r:.40} does not exist") from None

    def nearest_midnight(self, month_and_day: str, near: float) -> float:
        """The start of a day that is written without its year, in the year that puts it closest to `near`."""
        year, midnights = datetime.fromtimestamp(near, UTC).year, []
        # Five years always include a 29 February.
        for candidate in range(year - 2, year + 3):
            with suppress(ValueError):
                midnights.append(self.midnight(f"{month_and_day} {candidate}"))
        if not midnights:
            raise ValueError(f"the date {month_and_day!r} does not exist")
        return min(midnights, key=lambda midnight: abs(midnight - near))

    def _numbers(self, written: str) -> tuple[int, int, int]:
        pieces = _PIECES.findall(written)
        if len(pieces) == 1:
            return int(written[-8:-4]), int(written[-4:-2]), int(written[-2:])
        if word := next((piece for piece in pieces if not piece.isdigit()), None):
            day, year = (int(piece) for piece in pieces if piece.isdigit())
            return year, _MONTHS.index(word[:3].lower()) + 1, day
        first, second, third = map(int, pieces)
        if len(pieces[0]) == 4:
            return first, second, third
        # Every common locale that separates a date with dots puts the day first.
        day_first = "." in written or self._puts_day_first(first, second, written)
        return (third, second, first) if day_first else (third, first, second)

    def _puts_day_first(self, first: int, second: int, written: str) -> bool:
        if self.day_first is None and first != second:
            if (first > 12) != (second > 12):
                self.day_first = first > 12
            elif first <= 12:
                self.ambiguous = self.ambiguous or written
        return bool(self.day_first)


def time_of_day(hour: str, minute: str, second: str | None, am_pm: str | None, offset: str | None) -> float:
    """The groups of `CLOCK` as seconds after midnight in UTC."""
    hours = int(hour) % 12 + 12 * (am_pm in "Pp") if am_pm else int(hour)
    seconds = hours * 3600 + int(minute) * 60 + (float(second.replace(",", ".")) if second else 0)
    if offset:
        seconds -= int(offset[:3]) * 3600 + int(offset[0] + (offset[3:].lstrip(":") or "0")) * 60
    return seconds
