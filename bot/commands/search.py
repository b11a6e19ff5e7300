"""`!search`, which also runs for a question that is put to the bot."""

import re
import time
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from bot.commands.paging import Listing
from bot.commands.request import Command, Refusal, Request
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import Markup, bold, lines, text
from bot.replies.outbox import Reply
from bot.search.findings import Finding, finding_of
from bot.search.query import Search
from bot.threads.parts import Role
from bot.threads.views import sight_of
from models.search.encoder import text_to_encode
from models.search.ranking import Match, near_the_best
from models.search.terms import query_words
from models.summary import State
from models.text import DAY, counted, one_line
from storage import speakers, threads
from storage.browsing import Filter
from storage.ids import RoomId, ThreadNumber

_PAGE, _MAX_FOUND = 4, 40
_ANSWERED_BONUS = 0.08
"""Of threads that match about as well, one with an answer is of more use than one that only asks."""
_QUESTION_LENGTH, _ANSWER_LENGTH = 110, 170
_FILTER = re.compile(
    r"""(?<!\S)(from|by|since|after|until|before|is(?=:checked)):(?:["“]([^"”]+)["”]|([^\s:]\S*))""", re.I
)
_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?")
_AGE = re.compile(r"(\d{1,4})([hdwy])", re.I)
_DAYS = {"h": 1 / 24, "d": 1, "w": 7, "y": 365}

SEARCH_USAGE = (
    "Say what to look for, as in {prefix}search connection refused, or send {prefix}search as a reply to a"
    " question. You can add from:NAME, since:2026-03, until:2025 or is:checked."
)
BAD_DATE = "I cannot read that date. Write it as in since:2026-03-31, since:2026-03, until:2025 or since:30d."
NOTHING_FOUND = "No thread matches that. Try other words."
NOTHING_PASSES = "No thread matches that. Try other words, or leave out the filters."
ALSO_COMMANDS = " I also know commands, and {prefix}help lists them."
BEST_MATCHES = "The threads that match best:"
ONLY_WEAK_MATCHES = "Nothing matches closely. These are weak matches:"


class _Found(NamedTuple):
    match: Match
    terms: tuple[int, ...]
    is_marked: bool
    """A weak match is marked, unless the heading says that all are weak."""


def _search(request: Request) -> Reply:
    filters = {found[1].lower(): found[2] or found[3] for found in _FILTER.finditer(request.arguments)}
    words, own_thread = _FILTER.sub("", request.arguments).strip(), None
    if not query_words(words) and request.about:
        words, own_thread = _question_replied_to(request)
    if not query_words(words):
        raise request.refusal(SEARCH_USAGE)
    found, terms = list[tuple[float, RoomId, Match]](), tuple[int, ...]()
    for room in request.rooms:
        search = Search(
            request.connection, request.services, request.user, _filter(request, room.id, words, filters)
        )
        matches = search.matches(room.id, _MAX_FOUND, without=[own_thread] if own_thread else ())
        answered = _answered(request, room.id, matches)
        found += [
            (each.score + _ANSWERED_BONUS * (each.thread in answered), room.id, each) for each in matches
        ]
        terms = search.query.terms
    near = set(near_the_best(sorted((match for *_, match in found), key=lambda match: -match.score)))
    found = sorted((each for each in found if each[2] in near), key=lambda each: -each[0])[:_MAX_FOUND]
    any_strong = any(not match.weak for *_, match in found)
    items = [(room_id, _Found(match, terms, match.weak and any_strong)) for _, room_id, match in found]
    empty = (NOTHING_PASSES if filters else NOTHING_FOUND) + ALSO_COMMANDS * request.is_implied
    return Listing(items, _show, _PAGE).page(
        request, BEST_MATCHES if any_strong else ONLY_WEAK_MATCHES, empty.format(prefix=request.prefix)
    )


def _question_replied_to(request: Request) -> tuple[str, ThreadNumber | None]:
    """The words of the message replied to, else of the thread's question. That thread is not to be found."""
    if stored := request.replied_message():
        return text_to_encode([stored.message]), stored.thread
    if (number := request.pointed_thread()) is None:
        return "", None
    view = request.view(number)
    question = view.summary.question or view.messages[0]
    return text_to_encode([question.message]), view.number


def _answered(request: Request, room_id: RoomId, matches: list[Match]) -> set[int]:
    """The threads that have an answer which the asker may see."""
    rows = threads.numbered(request.connection, room_id, [ThreadNumber(match.thread) for match in matches])
    own = sight_of(request.connection, request.services.analyser, room_id, request.user).own
    return {row.number for row in rows if own.get(row.number, row).state in (State.ANSWERED, State.RESOLVED)}


def _filter(request: Request, room_id: RoomId, words: str, filters: dict[str, str]) -> Filter:
    name, zone = filters.get("from") or filters.get("by"), request.services.config.bot.timezone
    if name and name.lower() == "me":
        name = request.event.message.sender
    person = speakers.look_up(request.connection, room_id, request.user, name) if name else None
    # A period lies within `since` and `until`, and outside `after` and `before`.
    since, until = (
        [_period(filters[word], zone)[end] for end, word in enumerate(pair) if word in filters]
        for pair in (("since", "after"), ("before", "until"))
    )
    return Filter(None, person, max(since, default=None), min(until, default=None), words, "is" in filters)


def _period(typed: str, zone: tzinfo) -> tuple[float, float]:
    """The start and the end of a year, a month or a day. An age such as 30d is a moment."""
    if age := _AGE.fullmatch(typed):
        moment = time.time() - int(age[1]) * _DAYS[age[2].lower()] * DAY
        return moment, moment
    if not (found := _DATE.fullmatch(typed)):
        raise Refusal(BAD_DATE)
    try:
        first = date(int(found[1]), int(found[2] or 1), int(found[3] or 1))
        after = (
            first + timedelta(1) if found[3] else (first + timedelta(31 if found[2] else 366)).replace(day=1)
        )
        start, end = (
            datetime(day.year, day.month, day.day, tzinfo=zone).timestamp() for day in (first, after)
        )
    except (ValueError, OverflowError):
        raise Refusal(BAD_DATE) from None
    return start, end


def _show(request: Request, page: ReplyBuilder, found: _Found) -> Markup | None:
    if not (view := request.listed_view(ThreadNumber(found.match.thread))):
        return None
    finding = finding_of(view, found.match, found.terms)
    quotes = [
        page.quote(
            view,
            part.quote,
            f"↳ {part.label}",
            _QUESTION_LENGTH if part.role is Role.QUESTION else _ANSWER_LENGTH,
        )
        for part in finding.parts
        if not (
            finding.is_main
            and part.role is not Role.ANSWER
            and _is_title(part.quote.text, view.summary.title)
        )
    ]
    if not finding.shows_its_message and not finding.part(Role.ANSWER):
        quotes.append(text("↳ ", page.message(finding.message, _QUESTION_LENGTH)))
    return lines(text(_heading(page, finding), " · weak match" if found.is_marked else ""), *quotes)


def _heading(page: ReplyBuilder, finding: Finding) -> Markup:
    """The thread's title and state would mislead above a later question."""
    view = finding.view
    page.shown.add(view)
    if finding.is_main:
        return page.entry(view)
    size, when = counted(len(view.messages), "message"), page.when(finding.message.message.time)
    return text(bold(f"{view.number} · Later in a thread of {size}"), f" · {when}")


def _is_title(words: str, title: str) -> bool:
    """Whether the title says nearly all that the words do."""
    return title.casefold().rstrip("…?") in words.casefold() and len(title) > 0.7 * len(
        one_line(words, _QUESTION_LENGTH)
    )


COMMANDS = (
    Command(
        "search",
        "WORDS",
        "find earlier questions and their answers",
        _search,
        reads_only=True,
        across_rooms=True,
    ),
)
