"""`!stats`."""

from bot.commands.request import Command, Request, number_in
from bot.replies.markup import bold, lines
from bot.replies.outbox import Reply
from bot.threads.statistics import DAYS, MAX_THREADS, Answers, Ratings, StatisticsPeriod
from models.text import counted, duration

STATS_USAGE = "Use {prefix}stats, {prefix}stats 7 for the last 7 days, or {prefix}stats all."
NO_RATINGS = "No ratings yet. To give one, react to a summary with 👍 or 👎."
_MAX_DAYS = 3650


def _stats(request: Request) -> Reply:
    asked = request.arguments.lower().removesuffix("days").removesuffix("d").strip()
    days = number_in(asked) if asked else DAYS
    if asked != "all" and not (days and days <= _MAX_DAYS):
        raise request.refusal(STATS_USAGE)
    period = StatisticsPeriod(request.connection, request.room.id, request.user, days)
    body = lines(
        bold(f"The last {counted(days, 'day')}" if days else "All time"),
        *_of_ratings(period.ratings(request.services.config.bot.timezone)),
        _of_answers(period.answers(request.sight())),
    )
    # The figures count what the asker may see, which there may be more than the others may.
    return Reply(body, private=request.live_matrix_room.visibility in ("joined", "invited"))


def _of_ratings(ratings: Ratings) -> list[str]:
    found = []
    if useful := ratings.useful:
        up = round(useful.value * useful.size)
        found.append(f"Summaries: {up} 👍, {useful.size - up} 👎")
    if faults := [f"the {fault} ({count})" for fault, count in ratings.faults.items() if count]:
        found.append(f"What was wrong: {', '.join(faults)}")
    if mean := ratings.grouping:
        interval = f"95% interval {mean.low:.1f}–{mean.high:.1f}" if mean.size > 2 else "too few to tell"
        found.append(f"Grouping: {mean.value:.1f} of 5 from {counted(mean.size, 'rating')} ({interval})")
    if ratings.bad_cases:
        case, part = max(ratings.bad_cases.items(), key=lambda item: item[1].value)
        count = f"{round(part.value * part.size)} of {part.size} named"
        found.append(f"Most common grouping fault: {case.meaning} ({count})")
    return found or [NO_RATINGS]


def _of_answers(answers: Answers) -> str:
    if answers.answered is None:
        return "Nobody asked a question."
    wait = "" if answers.median_wait is None else f", half of those within {duration(answers.median_wait)}"
    among = f" (in the latest {MAX_THREADS:,} threads)" if answers.cut else ""
    return f"Questions: {answers.answered.value:.0%} of {answers.answered.size:,} answered{wait}{among}"


COMMANDS = (
    Command(
        "stats", "[days]", "see the ratings, and how many questions get answers", _stats, reads_only=True
    ),
)
