"""A room's satisfaction statistics, for the console, the API and `!stats`."""

import statistics
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import TYPE_CHECKING

from models.measures.satisfaction import BadCase, Estimate, Fault, mean_rating, share
from models.summary import State
from models.text import DAY
from storage import satisfaction
from storage.database import Connection
from storage.ids import RoomId
from storage.ratings import LOW, Scale
from storage.satisfaction import Informant
from storage.threads import Sight
from storage.visibility import Viewer

if TYPE_CHECKING:
    from models.measures.deviation import Deviation

DAYS = 30
FEWEST_THREADS = 10
"""The measures are compared with the ratings once this many rated threads have been reviewed."""
# These bound the time that a page takes in a busy room. Each figure says what it rests on.
MAX_REVIEWS = 100
MAX_THREADS = 1000
MOST_MESSAGES = 3000
_MAX_SPEAKERS = 10
_MAX_STEPS = 31


@dataclass(frozen=True, slots=True)
class Ratings:
    grouping: Estimate | None
    values: dict[int, int]
    """How often each of 1 to 5 was given."""
    useful: Estimate | None
    """The share of 👍 among 👍 and 👎."""
    suggestions: Estimate | None
    """The same for suggested answers."""
    step_days: int
    over_time: list[tuple[date, Estimate | None]]
    by_model: dict[str, Estimate]
    """The model rated last comes first."""
    low: int
    bad_cases: dict[BadCase, Estimate]
    """Shares of the low ratings that name a case. Empty if none does."""
    faults: dict[Fault, int]
    """How many 👎 name each part of a summary."""


@dataclass(frozen=True, slots=True)
class Answers:
    answered: Estimate | None
    resolved: Estimate | None
    median_wait: float | None
    """Seconds from a question to its answer."""
    cut: bool
    """The period may have more threads than were counted."""


@dataclass(frozen=True, slots=True)
class Agreement:
    reviews: int
    threads: int
    table: "list[Deviation]"
    """Empty if too few threads were reviewed."""
    closest: list[str]
    """The measures that track the ratings best. Empty if none does."""


@dataclass(frozen=True, slots=True)
class StatisticsPeriod:
    """The last days of a room, or with None all of them, as one person may see them."""

    connection: Connection
    room_id: RoomId
    viewer: Viewer
    days: int | None = DAYS

    @property
    def since(self) -> float:
        return time.time() - self.days * DAY if self.days else 0.0

    def ratings(self, zone: tzinfo) -> Ratings:
        first = self.since or satisfaction.first_rated(self.connection, self.room_id, self.viewer)
        step_days, days = _steps(first or time.time(), zone)
        borders = [datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() for day in days[1:]]
        values, thumbs, suggested, cases = Counter[int](), Counter[int](), Counter[int](), Counter[str]()
        steps, models = [Counter[int]() for _ in days], defaultdict[str, Counter[int]](Counter)
        for tally in satisfaction.tallies(*self._of, borders):
            is_grouping = tally.scale == Scale.GROUPING
            own = suggested if tally.scale == Scale.SUGGESTION else thumbs
            for counts in (values, steps[tally.step], models[tally.model]) if is_grouping else (own,):
                counts[tally.value] += tally.size
            if tally.bad_case:
                cases[tally.bad_case] += tally.size
        named = sum(cases[case] for case in BadCase)
        return Ratings(
            mean_rating(values),
            {value: values[value] for value in range(1, 6)},
            share(thumbs[1], thumbs.total()),
            share(suggested[1], suggested.total()),
            step_days,
            list(zip(days, map(mean_rating, steps), strict=True)),
            {model: mean for model, counts in models.items() if (mean := mean_rating(counts))},
            sum(count for value, count in values.items() if value <= LOW),
            {case: part for case in BadCase if (part := share(cases[case], named))},
            {fault: cases[fault] for fault in Fault},
        )

    def answers(self, sight: Sight) -> Answers:
        counted = satisfaction.questions(self.connection, sight, self.since, MAX_THREADS)
        states = Counter(question.state for question in counted)
        answered = states[State.ANSWERED] + states[State.RESOLVED]
        asked = answered + states[State.UNANSWERED]
        waits = [
            max(answered_at - asked_at, 0)
            for _, asked_at, answered_at in counted
            if asked_at is not None and answered_at is not None
        ]
        wait = statistics.median(waits) if waits else None
        return Answers(
            share(answered, asked), share(states[State.RESOLVED], asked), wait, len(counted) == MAX_THREADS
        )

    def speakers(self) -> list[Informant]:
        """Those who give most information."""
        found = satisfaction.speakers(*self._of, MOST_MESSAGES)
        giving = (speaker for speaker in found if speaker.authority.gives)
        return sorted(giving, key=lambda each: (-each.authority.gives, each.sender))[:_MAX_SPEAKERS]

    def agreement(self) -> Agreement:
        reviews = satisfaction.reviews(*self._of, MAX_REVIEWS)
        threads = len({review.thread for review in reviews})
        if threads < FEWEST_THREADS:
            return Agreement(len(reviews), threads, [], [])
        # SciPy takes a second and 50 MB to load, and most bots never need it.
        from models.measures.deviation import closest, deviations

        table = deviations((review.value, review.rated, review.corrected) for review in reviews)
        return Agreement(len(reviews), threads, table, closest(table, threads))

    @property
    def _of(self) -> tuple[Connection, RoomId, Viewer, float]:
        return self.connection, self.room_id, self.viewer, self.since


def _steps(since: float, zone: tzinfo) -> tuple[int, list[date]]:
    """The days in a step, and each step's first day. The last step ends today."""
    today = datetime.now(zone).date()
    days = max((today - datetime.fromtimestamp(since, zone).date()).days + 1, 7)
    step = 1 if days <= _MAX_STEPS else 7 * -(-days // (7 * _MAX_STEPS))
    return step, [today - timedelta(back * step - 1) for back in range(-(-days // step), 0, -1)]
