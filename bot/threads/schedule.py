"""When a digest is due."""

from datetime import datetime, time, timedelta, tzinfo

from models.text import DAY
from storage.subscriptions import Period

SECONDS = {Period.DAILY: DAY, Period.WEEKLY: 7 * DAY}


def next_due(after: float, period: Period, minute: int, zone: tzinfo) -> float:
    """The first moment after `after` with this minute of the day. A weekly digest is due on Mondays.

    A time that the clocks pass twice counts the first time, and one that they skip comes an hour later.
    """
    day = datetime.fromtimestamp(after, zone).date() - timedelta(1)
    while True:
        moment = datetime.combine(day, time(*divmod(minute, 60)), zone).timestamp()
        if moment > after and (period is Period.DAILY or day.weekday() == 0):
            return moment
        day += timedelta(1)
