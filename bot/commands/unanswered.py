"""`!unanswered`."""

from bot.commands.builder import ReplyBuilder
from bot.commands.markup import Markup, bold, text
from bot.commands.paging import Listing
from bot.commands.request import Command, Reply, Request
from bot.commands.summaries import LISTED, MAX_LISTED
from bot.threads.refresh import refresh_states
from models.summary import State
from storage import analyses, threads
from storage.ids import ThreadNumber
from storage.threads import Thread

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
        waiting += threads.latest(connection, room.id, request.user, MAX_LISTED, state=State.UNANSWERED)
    if not request.about:
        waiting.sort(key=lambda each: -each.last_time)
    heading = "The latest unanswered questions:" if len(waiting) > LISTED else "Unanswered questions:"
    listing = Listing([(each.room_id, each.number) for each in waiting], _question, LISTED)
    return listing.page(request, heading, ALL_ANSWERED)


def _question(request: Request, page: ReplyBuilder, number: ThreadNumber) -> Markup | None:
    view = request.listed_view(number)
    if not view or view.summary.state is not State.UNANSWERED:
        return None
    question = view.summary.question
    if question is None:
        return page.entry(view)
    return text(
        bold(str(view.number)), " ", page.quote(view, question, f"· {page.when(question.message.time)} ·")
    )


COMMANDS = (
    Command("unanswered", "", "list the open questions", _unanswered, reads_only=True, across_rooms=True),
)
