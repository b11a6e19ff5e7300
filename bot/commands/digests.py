"""`!digest`, which asks for the posts that `bot.notify.digests` sends later."""

import re
import time
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from bot.commands.catchup import WEEKDAYS
from bot.commands.request import Command, Refusal, Request
from bot.commands.subscribing import check_may_subscribe, confirmation
from bot.core.services import Services
from bot.replies.markup import lines
from bot.replies.outbox import Reply
from models.text import DAY, one_line
from storage import posts, subscriptions
from storage.rooms import Mode
from storage.subscriptions import ROOM, Digest, Period

_DEFAULT_MINUTE = 9 * 60
_CLOCK = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d))?(am|pm|h)?", re.ASCII)

DIGEST_USAGE = (
    "Use {prefix}digest daily, {prefix}digest weekly or {prefix}digest off. You can add a day, a time and a"
    " zone, as in {prefix}digest weekly friday 5pm Europe/Berlin. A moderator can add “here” to get it in the"
    " room."
)
UNCLEAR = "I cannot read “{word}” there. A zone is named like America/New_York. "
HERE_IN_ROOM = "Use {prefix}digest with “here” in the room itself."
PRIVATE_MODE = "In private mode I post nothing in the room. Leave out “here” to get a digest of your own."
SUBSCRIBED = "I will {deliver} a digest of {rooms} {when}, unless there is nothing to tell. {stop}"
STOP = "To stop it, send {prefix}digest off."
STOP_HERE = "A moderator can stop it with {prefix}digest off here."
STOPPED, NONE_TO_STOP = "The digest is stopped.", "There was no digest to stop."


def _digest(request: Request) -> Reply:
    typed = re.sub(r"(?<=\d) ?([ap])\.?m\b\.?", r"\1m", request.arguments.lower()).replace(",", " ")
    words = [word for word in typed.split() if word not in ("at", "on", "in", "every")]
    reader = ROOM if "here" in words else request.user
    if reader == ROOM:
        if request.matrix_room.peer:
            raise request.refusal(HERE_IN_ROOM)
        words.remove("here")
        if words:
            request.require_moderator()
    if not words:
        return _status(request, reader)
    if words == ["off"]:
        room_id = request.about.id if request.about else None
        posts.discard_digests(request.connection, reader, room_id)
        return Reply(
            STOPPED if subscriptions.remove_digests(request.connection, reader, room_id) else NONE_TO_STOP
        )
    return _subscribe(request, _schedule(request, reader, words))


def _schedule(request: Request, reader: str, words: list[str]) -> Digest:
    """The words may come in any order. A day alone means weekly, and a time alone daily."""
    given = dict[str, Any]()
    for word in words:
        days = [number for number, day in enumerate(WEEKDAYS) if len(word) > 2 and f"{day}s".startswith(word)]
        readings = {
            "period": word if word in tuple(Period) else None,
            "weekday": days[0] if days else None,
            "minute": _minute(word),
            "zone": _zones().get(word),
        }
        found = {name: value for name, value in readings.items() if value is not None}
        if not found or found.keys() & given.keys() or {"weekday", Period.DAILY} <= {*given, *found, *words}:
            raise request.refusal(UNCLEAR + DIGEST_USAGE, word=one_line(word, 40))
        given |= found
    period = Period.WEEKLY if "weekday" in given else Period.DAILY
    return replace(Digest(request.rooms[0].id, reader, period.value, _DEFAULT_MINUTE, 0), **given)


def _minute(word: str) -> int | None:
    if not (clock := _CLOCK.fullmatch("12pm" if word == "noon" else word)):
        return None
    hour, minute = int(clock[1]), int(clock[2] or 0)
    if clock[3] in ("am", "pm"):
        return 60 * (hour % 12 + 12 * (clock[3] == "pm")) + minute if 1 <= hour <= 12 else None
    return 60 * hour + minute if hour < 24 else None


@cache
def _zones() -> dict[str, str]:
    """By their names in lower case. Names such as EST are left out, since they ignore summer time."""
    names = {name for name in available_timezones() if "/" in name and not name.startswith("Etc/")}
    return {name.lower(): name for name in (*names, "UTC", "GMT", "CET", "EET")}


def _subscribe(request: Request, wanted: Digest) -> Reply:
    check_may_subscribe(request)
    reader = wanted.user_id
    if reader == ROOM and request.room.mode == Mode.PRIVATE:
        raise Refusal(PRIVATE_MODE)
    for room in request.rooms:
        before = subscriptions.digest_of(request.connection, room.id, reader)
        digest = replace(wanted, room_id=room.id)
        if before:
            # Someone who changes only the time still lives in the same zone.
            digest = replace(digest, since=before.since, zone=wanted.zone or before.zone)
        due = next_due(time.time(), digest, request.services.config.bot.timezone)
        subscriptions.save_digest(request.connection, replace(digest, due=due))
    words = SUBSCRIBED.format(
        deliver="post" if reader == ROOM else "send you",
        rooms=one_line(request.about.label, 40)
        if request.about
        else f"each of our {len(request.rooms)} rooms",
        when=_when(request.services, digest),
        stop=how_to_stop(request.services, reader),
    )
    return Reply(words) if reader == ROOM else confirmation(request, words)


def _status(request: Request, reader: str) -> Reply:
    found = ((room, subscriptions.digest_of(request.connection, room.id, reader)) for room in request.rooms)
    told = [
        f"The digest of {one_line(room.label, 40)} comes {_when(request.services, digest)}."
        for room, digest in found
        if digest
    ]
    return Reply(lines(*told, DIGEST_USAGE.format(prefix=request.prefix)))


def _when(services: Services, digest: Digest) -> str:
    day = (
        "every day"
        if digest.period == Period.DAILY
        else f"every {WEEKDAYS[digest.weekday or 0].capitalize()}"
    )
    zone = zone_of(digest, services.config.bot.timezone)
    return f"{day} at {digest.minute // 60:02}:{digest.minute % 60:02} ({zone})"


def how_to_stop(services: Services, reader: str) -> str:
    return (STOP_HERE if reader == ROOM else STOP).format(prefix=services.config.bot.prefix)


SECONDS = {Period.DAILY: DAY, Period.WEEKLY: 7 * DAY}


def zone_of(digest: Digest, default: tzinfo) -> tzinfo:
    return ZoneInfo(digest.zone) if digest.zone else default


def next_due(after: float, digest: Digest, default_zone: tzinfo) -> float:
    """A time that the clocks pass twice counts the first time, and one that they skip comes an hour later."""
    zone = zone_of(digest, default_zone)
    day = datetime.fromtimestamp(after, zone).date() - timedelta(1)
    while True:
        moment = datetime(day.year, day.month, day.day, *divmod(digest.minute, 60), tzinfo=zone).timestamp()
        if moment > after and (digest.period == Period.DAILY or day.weekday() == (digest.weekday or 0)):
            return moment
        day += timedelta(1)


COMMANDS = (
    Command(
        "digest",
        "daily|weekly|off [DAY] [TIME] [ZONE] [here]",
        "get a catch-up on a schedule",
        _digest,
        in_pause=True,
        never_expires=True,
        takes_back="off( here)?",
        amendable=True,
        across_rooms=True,
    ),
)
