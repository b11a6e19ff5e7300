"""`!catchup`, `!unanswered` and `!search`."""

import re
import time
from functools import partial

from bot.commands.builder import ReplyBuilder
from bot.commands.markup import Markup, bold, lines, paragraphs, text
from bot.commands.request import Command, Refusal, Reply, Request
from bot.commands.summaries import LISTED, wants_it_here
from bot.core.text import counted
from bot.threads.findings import Finding, finding_of
from bot.threads.parts import Role, main_part
from bot.threads.refresh import refresh_states
from bot.threads.search import Search
from bot.threads.views import ThreadView
from models.summary import State
from storage import analyses, messages, threads
from storage.browsing import Filter
from storage.ids import ThreadNumber

_UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_DURATION = re.compile(
    r"(\d{1,6}(?:[.,]\d{1,3})?) ?(m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?|)"
)
_MAX_CONSIDERED = 200
_MAX_CAUGHT_UP = 10
_MAX_NAMED = 10
_MAX_REFRESHED = 25
_MAX_FOUND = 4

CATCHUP_USAGE = "Use {prefix}catchup, or give a time: {prefix}catchup 30m, 8h or 2d."
NOTHING_NEW = "Nothing new {since}."
ALL_ANSWERED = "No question is waiting for an answer."
SEARCH_USAGE = "Say what to look for: {prefix}search connection refused"
NOTHING_FOUND = "No thread matches those words. Try fewer or other words."


def _catchup(request: Request) -> Reply:
    here, words = wants_it_here(request)
    connection, room_id, user, page = request.connection, request.room.id, request.user, ReplyBuilder(request)
    latest = partial(threads.latest, connection, room_id, user, _MAX_CONSIDERED + 1)
    own = (
        None
        if words or request.event.relayed
        else messages.latest_message(connection, room_id, user, by=user, live=True)
    )
    if own:
        since = f"since you last spoke ({page.when(own.message.time)})"
        active = latest(after_position=own.position)
    else:
        asked = _DURATION.fullmatch(" ".join(words) or "24h")
        if not asked:
            raise Refusal(CATCHUP_USAGE.format(prefix=request.prefix))
        amount, unit = float(asked[1].replace(",", ".")), asked[2][:1] or "h"
        since, active = (
            f"in the last {amount:g}{unit}",
            latest(after_time=time.time() - amount * _UNITS[unit]),
        )
    if not active:
        return Reply(NOTHING_NEW.format(since=since), private=not here)
    numbers = [thread.number for thread in sorted(active[:_MAX_CONSIDERED], key=lambda each: -each.size)]
    yours = set() if request.event.relayed else threads.involving(connection, room_id, numbers, user)
    numbers.sort(key=lambda number: number not in yours)
    listed = page.fitting(
        partial(_with_quote, page, request.view(n), n in yours) for n in numbers[:_MAX_CAUGHT_UP]
    )
    count = f"Over {len(numbers)} threads" if len(active) > len(numbers) else counted(len(numbers), "thread")
    rest = ", ".join(map(str, numbers[len(listed) :][:_MAX_NAMED]))
    more = f"The next largest are {rest}. {request.prefix}thread N gives a summary." if rest else None
    return Reply(paragraphs(f"{count} {since}:", *listed, more), page.shown, private=not here)


def _with_quote(page: ReplyBuilder, view: ThreadView, yours: bool) -> Markup:
    """A thread's line, and beneath it the one quote that tells most."""
    entry, part = text(page.entry(view), " · involves you" if yours else ""), main_part(view.summary)
    if part is None or (part.role is Role.POINT and len(view.messages) == 1):
        return entry
    return lines(entry, page.quote(view, part.quote, f"↳ {part.label}", 100))


def _unanswered(request: Request) -> Reply:
    connection, room_id = request.connection, request.room.id
    refresh_states(connection, request.services.analyser, analyses.stale(connection, _MAX_REFRESHED, room_id))
    waiting = threads.latest(connection, room_id, request.user, LISTED + 1, state=State.UNANSWERED)
    views = [request.view(thread.number) for thread in waiting[:LISTED]]
    page = ReplyBuilder(request)
    listed = page.fitting(
        partial(_question, page, view) for view in views if view.summary.state is State.UNANSWERED
    )
    if not listed:
        return Reply(ALL_ANSWERED)
    heading = "The latest unanswered questions" if len(waiting) > LISTED else "Unanswered questions"
    return Reply(paragraphs(f"{heading}:", *listed), page.shown)


def _question(page: ReplyBuilder, view: ThreadView) -> Markup:
    question = view.summary.question
    if question is None:
        return page.entry(view)
    return text(
        bold(str(view.number)), " ", page.quote(view, question, f"· {page.when(question.message.time)} ·")
    )


def _search(request: Request) -> Reply:
    search = Search(request.connection, request.services, request.user, Filter(words=request.arguments))
    if not search.query.terms:
        raise Refusal(SEARCH_USAGE.format(prefix=request.prefix))
    matches = search.matches(request.room.id, _MAX_FOUND)
    if not matches:
        return Reply(NOTHING_FOUND)
    found = [
        finding_of(request.view(ThreadNumber(each.thread)), each, search.query.terms) for each in matches
    ]
    page = ReplyBuilder(request)
    return Reply(
        paragraphs(
            "The threads that match best:", *page.fitting(partial(_hit, page, each) for each in found)
        ),
        page.shown,
    )


def _hit(page: ReplyBuilder, finding: Finding) -> Markup:
    view = finding.view
    return lines(
        page.entry(view), *(page.quote(view, each.quote, f"↳ {each.label}") for each in finding.parts)
    )


COMMANDS = (
    Command("catchup", "[8h]", "see what happened since you last spoke", _catchup, reads_only=True),
    Command("unanswered", "", "list the open questions", _unanswered, reads_only=True),
    Command("search", "WORDS", "find earlier threads and their answers", _search, reads_only=True),
)
