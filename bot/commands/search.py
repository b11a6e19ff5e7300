"""`!search`, which also runs for a question that is put to the bot."""

from dataclasses import replace
from typing import NamedTuple

from bot.commands.paging import Listing
from bot.commands.request import Command, Request
from bot.replies.builder import ReplyBuilder
from bot.replies.markup import Markup, lines, text
from bot.replies.outbox import Reply
from bot.search.filters import read_filters, without_filters
from bot.search.findings import Finding, finding_of
from bot.search.query import Search
from bot.threads.access import public_page
from bot.threads.parts import Role
from bot.threads.views import sight_of
from models.search.encoder import text_to_encode
from models.search.ranking import Match, near_the_best
from models.search.terms import query_words
from models.summary import State
from models.text import one_line
from storage import speakers, threads
from storage.browsing import Filter
from storage.ids import RoomId, ThreadNumber

_PAGE, _MAX_FOUND = 3, 39
_LONGEST = 850
"""Visible characters. With the line that names the room in a direct chat, a reply stays within 900."""
_FRAME = 80
"""The heading and the line that offers `!more`."""
_QUESTION_LENGTH, _MESSAGE_LENGTH, _ANSWER_LENGTHS = 170, 130, (500, 380, 260, 120)
_ANSWERED_BONUS = 0.08
"""Of threads that match about as well, one with an answer is of more use than one that only asks."""

SEARCH_USAGE = (
    "Say what to look for, as in {prefix}search connection refused, or send {prefix}search as a reply to a"
    " question. You can add from:NAME, since:2026-03, until:2025 or is:checked."
)
NOTHING_FOUND = "No thread matches that. Try other words."
NOTHING_PASSES = "No thread matches that. Try other words, or leave out the filters."
ALSO_COMMANDS = " I also know commands, and {prefix}help lists them."
BEST_MATCHES = "The threads that match best:"
ONLY_WEAK_MATCHES = "Nothing matches closely. These are weak matches:"


class _Found(NamedTuple):
    match: Match
    terms: set[int]
    is_marked: bool
    """A weak match is marked, unless the heading says that all are weak."""


def _search(request: Request) -> Reply:
    words, own_thread = without_filters(request.arguments), None
    has_filters = words != request.arguments
    if not query_words(words) and request.about:
        words, own_thread = _question_replied_to(request)
    if not query_words(words):
        raise request.refusal(SEARCH_USAGE)
    found, terms = list[tuple[float, RoomId, Match]](), set[int]()
    for room in request.rooms:
        wanted = replace(_filter(request, room.id), words=words)
        search = Search(request.connection, request.services, request.user, wanted, terms)
        matches = search.matches(room.id, _MAX_FOUND, without=[own_thread] if own_thread else ())
        answered = _answered(request, room.id, matches)
        found += [
            (each.score + _ANSWERED_BONUS * (each.thread in answered), room.id, each) for each in matches
        ]
    near = set(near_the_best(sorted((match for *_, match in found), key=lambda match: -match.score)))
    found = sorted((each for each in found if each[2] in near), key=lambda each: (each[2].weak, -each[0]))
    strong = sum(not match.weak for *_, match in found)
    items = [
        (room_id, _Found(match, terms, match.weak and strong > 0)) for _, room_id, match in found[:_MAX_FOUND]
    ]
    empty = (NOTHING_PASSES if has_filters else NOTHING_FOUND) + ALSO_COMMANDS * request.is_implied
    # Beside a close match, weak ones wait for `!more`.
    return Listing(items, _show, _PAGE, longest=_LONGEST).page(
        request,
        BEST_MATCHES if strong else ONLY_WEAK_MATCHES,
        empty.format(prefix=request.prefix),
        at_most=strong,
    )


def _filter(request: Request, room_id: RoomId) -> Filter:
    def look_up(name: str) -> speakers.PersonMatch:
        person = request.event.message.sender if name.lower() == "me" else name
        return speakers.look_up(request.connection, room_id, request.user, person)

    return read_filters(Filter(words=request.arguments), look_up, request.services.config.bot.timezone)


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


def _show(request: Request, page: ReplyBuilder, found: _Found) -> Markup | None:
    """The first of a page in full, and the others as one line each."""
    if not (view := request.listed_view(ThreadNumber(found.match.thread))):
        return None
    is_first = not page.shown.messages
    finding = finding_of(view, found.match, found.terms, request.services.analyser if is_first else None)
    heading = text(_heading(request, page, finding), " · weak match" if found.is_marked else "")
    if not is_first:
        return heading
    is_quoted = any(part.quote.message is finding.message.message for part in finding.parts)
    is_needless = (
        finding.shows_its_message or is_quoted or (finding.part(Role.ANSWER) and not found.match.pasted_from)
    )
    matching = None if is_needless else text("↳ ", page.message(finding.message, _MESSAGE_LENGTH))
    for length in _ANSWER_LENGTHS:
        quotes = (
            page.problem_and_outcome(view, finding.summary, _QUESTION_LENGTH, length)
            if finding.summary
            else []
        )
        if (made := lines(heading, *quotes, matching)).visible_length <= _LONGEST - _FRAME:
            break
    return made


def _heading(request: Request, page: ReplyBuilder, finding: Finding) -> Markup:
    view, stored, config = finding.view, finding.message, request.services.config
    url = public_page(request.connection, config, request.room.id, view)
    # Without a public address only the operator reaches the console, and a relay's readers cannot log in.
    if not url and config.web.public_url and not request.event.relayed:
        url = f"{config.web.url}/rooms/{request.room.id}/threads/{view.number}"
    if finding.is_main:
        return page.entry(view, url)
    # The thread's title and state would mislead above a later question.
    page.shown.add(view)
    page.shown.quote([stored])
    title = f"{view.number} · {one_line(stored.message.text, 70)}"
    facts = f" · later in a thread of {len(view.messages):,} · {page.when(stored.message.time)}"
    return page.titled(title, facts, stored, url and f"{url}?at={stored.position}#m{stored.position}")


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
