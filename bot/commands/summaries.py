"""`!thread`, `!threads` and `!unanswered`."""

import time
from dataclasses import replace
from functools import partial

from bot.commands.paging import END_OF_LIST, Listing
from bot.commands.request import Command, Request, number_in
from bot.replies.builder import THUMBS, ReplyBuilder
from bot.replies.markup import Markup, code, lines, paragraphs, text
from bot.replies.outbox import Reply, Rewrite
from bot.threads.access import public_page
from bot.threads.refresh import refresh_states
from bot.threads.views import ThreadView
from models.llm import Generated
from models.search.requests import REMARK, THANKS, meaning_of
from models.summary import State, Summary
from storage import analyses, messages, threads
from storage.ids import ThreadNumber
from storage.messages import StoredMessage
from storage.threads import Thread

RECENT_SECONDS = 60 * 60
"""For this long, the thread that someone last wrote in is "their" thread."""
LISTED = 8
MAX_LISTED = 200
"""How far `!more` leads through the latest threads."""
_PAGE = 25
_WHOLE_MESSAGE = 160
_LONGEST_GREETING, _MAX_GREETINGS = 60, 5

THREAD_USAGE = "Use {prefix}thread, {prefix}thread 42, or {prefix}thread 42 all for every message."
NOTHING_YET = "There are no threads here yet that you can see. {prefix}search also covers imported history."
UNKNOWN_MESSAGE = (
    "I have not stored that message, so it is in no thread. {prefix}threads lists the latest ones."
)
WAS_MERGED = "Thread {number} was merged into this one."
# nheko draws a keycap over the next letter unless a wide space follows it.
RATE_GROUPING = "Do these messages belong together? React from 1️⃣\u2003(not at all) to 5️⃣\u2003(exactly)."
NO_SUCH_PAGE = "Thread {number} has no page {page}: the last is {pages}."


def thread_in_question(request: Request) -> ThreadNumber:
    """The thread replied to, else the asker's own recent one, else the room's latest."""
    if (number := request.pointed_thread()) is not None:
        return number
    if request.event.message.reply_to and not request.matrix_room.peer:
        raise request.refusal(UNKNOWN_MESSAGE)
    # A relay bot's last message would be someone else's.
    own = None if request.event.relayed else _latest_of_substance(request, request.user)
    if own and own.message.time > time.time() - RECENT_SECONDS:
        return own.thread
    scope = request.connection, request.room.id, request.user
    if latest := _latest_of_substance(request, None) or messages.latest_message(*scope, live=True):
        return latest.thread
    raise request.refusal(NOTHING_YET)


def _latest_of_substance(request: Request, by: str | None) -> StoredMessage | None:
    """The latest live message that is not part of a thread of nothing but greetings."""
    scope, encoder = (request.connection, request.room.id), request.services.search_index.encoder

    def is_remark(stored: StoredMessage) -> bool:
        words = stored.message.text
        return len(words) <= _LONGEST_GREETING and meaning_of(words, encoder).kind in (REMARK, THANKS)

    latest: StoredMessage | None = None
    for _ in range(_MAX_GREETINGS):
        before = latest.position if latest else None
        latest = messages.latest_message(*scope, request.user, by=by, live=True, before=before)
        if not latest or len(latest.message.text) > _LONGEST_GREETING:
            break
        opening = messages.opening(*scope, latest.thread, request.user, _MAX_GREETINGS)
        if not all(map(is_remark, [*opening, latest])):
            break
    return latest


def wants_it_here(request: Request) -> tuple[bool, list[str]]:
    """Whether a long answer was asked for in the room, and the other words."""
    words = request.arguments.lower().split()
    return "here" in words or request.event.relayed, [word for word in words if word != "here"]


def _thread(request: Request) -> Reply:
    here, words = wants_it_here(request)
    cut = words.index("all") if "all" in words else len(words)
    before, after = [number_in(word) for word in words[:cut]], [number_in(word) for word in words[cut + 1 :]]
    if len(before) > 1 or len(after) > 1 or None in before + after:
        raise request.refusal(THREAD_USAGE)
    number = thread_in_question(request) if not before or before[0] is None else ThreadNumber(before[0])
    view = request.view(number)
    if "all" in words:
        return _every_message(request, view, (after[0] if after else 1) or 1, here)
    page = ReplyBuilder(request.services.config)
    merged = WAS_MERGED.format(number=number) if number != view.number else None
    url = public_page(request.connection, request.services.config, request.room.id, view)

    def body(summary: Summary, generated: Generated) -> Markup:
        return page.summary(replace(view, summary=summary), generated, merged, url)

    made = body(view.summary, Generated())
    # What people have said of the answer outranks a language model too.
    is_open = len(view.messages) > 1 and not (view.summary.outside or view.summary.disputed)
    rewrite = Rewrite(view, body) if is_open else None
    return Reply(made, page.shown, view.number, is_summary=True, rewrite=rewrite, reactions=THUMBS)


def _every_message(request: Request, view: ThreadView, number: int, here: bool) -> Reply:
    pages = -(-len(view.messages) // _PAGE)
    if number > pages:
        raise request.refusal(NO_SUCH_PAGE, number=view.number, page=number, pages=pages)
    some, limit = view.messages[(number - 1) * _PAGE : number * _PAGE], _WHOLE_MESSAGE
    # Pages stay the same whatever is on them, so long or wide text is cut shorter until all of it fits.
    while True:
        page = ReplyBuilder(request.services.config)
        listed = page.fitting(partial(page.message, stored, limit) for stored in some)
        if len(listed) == len(some) or limit < 20:
            break
        limit //= 2
    more = f"Page {number} of {pages}." if pages > 1 else ""
    if number < pages:
        more += f" Next: {request.prefix}thread {view.number} all {number + 1}"
    return Reply(
        paragraphs(page.heading(view), *listed, lines(more, RATE_GROUPING)),
        page.shown,
        view.number,
        is_summary=True,
        private=not here,
        more=partial(_next_page, thread=view.number, number=number + 1, here=here),
    )


def _threads(request: Request) -> Reply:
    latest = threads.latest(request.connection, request.sight(), MAX_LISTED)
    if not latest:
        raise request.refusal(NOTHING_YET)
    hint = text("For a summary, send ", code(f"{request.prefix}thread {latest[0].number}"), ".")
    listing = Listing(
        [(each.room_id, each.number) for each in latest], _entry, LISTED, footer=hint, compact=True
    )
    return listing.page(request, "The latest threads:")


def _entry(request: Request, page: ReplyBuilder, number: ThreadNumber) -> Markup | None:
    view = request.listed_view(number)
    return page.entry(view) if view else None


def _next_page(request: Request, thread: ThreadNumber, number: int, here: bool) -> Reply:
    view = request.view(thread)
    if (number - 1) * _PAGE >= len(view.messages):
        return Reply(END_OF_LIST, private=not here)
    return _every_message(request, view, number, here)


_MAX_REFRESHED = 25

ALL_ANSWERED = "No question is waiting for an answer."


def _unanswered(request: Request) -> Reply:
    connection, waiting = request.connection, list[Thread]()
    for room in request.rooms:
        # Refreshing locks the room, and a transaction that locked several could deadlock.
        if request.about:
            refresh_states(
                connection, request.services.analyser, analyses.stale(connection, _MAX_REFRESHED, room.id)
            )
        else:
            waiting += [
                each for each in analyses.stale(connection, LISTED, room.id) if each.state != State.UNANSWERED
            ]
        waiting += threads.latest(
            connection, replace(request, about=room).sight(), MAX_LISTED, state=State.UNANSWERED
        )
    if not request.about:
        waiting.sort(key=lambda each: -each.last_time)
    replied = {
        (room.id, number)
        for room in request.rooms
        for number in threads.with_replies(connection, room.id, [e.number for e in waiting], request.user)
    }
    waiting.sort(key=lambda each: (each.room_id, each.number) in replied)
    heading = "Unanswered questions:"
    listing = Listing([(each.room_id, each.number) for each in waiting], _question, LISTED)
    return listing.page(request, heading, ALL_ANSWERED)


def _question(request: Request, page: ReplyBuilder, number: ThreadNumber) -> Markup | None:
    view = request.listed_view(number)
    return page.question(view) if view and view.summary.state is State.UNANSWERED else None


COMMANDS = (
    Command("thread", "[N] [all]", "summarise a thread, or list all its messages", _thread, reads_only=True),
    Command("threads", "", "list the latest threads", _threads, reads_only=True),
    Command("unanswered", "", "list the open questions", _unanswered, reads_only=True, across_rooms=True),
)
