"""The commands that correct threads. `bot.threads.corrections` has the rules."""

from collections.abc import Callable

from bot.commands.request import Command, Refusal, Request, number_in
from bot.commands.summaries import UNKNOWN_MESSAGE, thread_in_question
from bot.replies.outbox import Reply
from bot.threads.corrections import Corrector, Via
from models.message import Move
from models.text import counted
from storage import commands, corrections
from storage.corrections import ANSWER, FAQ, STATE, TEXT, TITLE, CorrectionAction
from storage.ids import ThreadNumber
from storage.messages import StoredMessage

MOVE_USAGE = "Reply to a message with {prefix}move 42, or with {prefix}move 42 all to take its replies along."
SPLIT_USAGE = "Reply to a message with {prefix}split, or with {prefix}split only to leave its replies behind."
MERGE_USAGE = "Use {prefix}merge 7 42 to put all of thread 7 into thread 42."
RESOLVE_USAGE = (
    "Use {prefix}resolve or {prefix}resolve 42. Send it as a reply to the answer, if there is one."
)
REOPEN_USAGE = "Use {prefix}reopen or {prefix}reopen 42."
DISCUSSION_USAGE = "Use {prefix}discussion or {prefix}discussion 42, for a thread that is no question."
TITLE_USAGE = "Reply to a message or a summary with {prefix}title TEXT, or use {prefix}title 42 TEXT."
ANSWER_USAGE = (
    "Reply to a message or a summary with {prefix}answer TEXT, or use {prefix}answer 42 TEXT."
    " If a message says it already, reply to that with {prefix}resolve."
)
UNDO_USAGE = "Send {prefix}undo by itself. It takes back your latest correction in this room."
NOTHING_TO_UNDO = "You have made no correction here that still stands."
MOVED = "Moved {messages} from thread {thread} to thread {target}."
SPLIT = "Split {messages} off thread {thread}, as the new thread {target}."
LEFT_BEHIND = " {replies} to it stayed."
OF_OTHERS = " {replies} to it stayed: only helpers and moderators can move other people's messages."
MERGED = "Thread {thread} is now part of thread {target}."
RESOLVED = "Thread {thread} is resolved."
ANSWERED = "Thread {thread} is resolved, with that message as its answer."
REOPENED = "Thread {thread} counts as unanswered until someone resolves it."
DISCUSSION = "Thread {thread} counts as a discussion, and waits for no answer."
RENAMED = "Thread {thread} has the new title."
WRITTEN = "Thread {thread} is resolved, with your words as its answer."
UNDONE = {
    CorrectionAction.MOVE: "Undone: what you moved to thread {target} is back in thread {thread}.",
    CorrectionAction.SPLIT: "Undone: what you split off is back in thread {thread}.",
    CorrectionAction.MERGE: "Undone: threads {thread} and {target} are apart again.",
    CorrectionAction.CONFIRM: "Undone: you no longer confirm that thread {thread} is grouped right.",
    CorrectionAction.RENAME: "Undone: thread {thread} has its earlier title again.",
    CorrectionAction.RESOLVE: "Undone: thread {thread} is as it was before you resolved it.",
    CorrectionAction.REOPEN: "Undone: thread {thread} is as it was before you reopened it.",
    CorrectionAction.ANSWER: "Undone: thread {thread} is as it was before you chose its answer.",
    CorrectionAction.DISCUSSION: "Undone: thread {thread} is as it was before you called it a discussion.",
    CorrectionAction.WRITE: "Undone: thread {thread} is as it was before you wrote its answer.",
    CorrectionAction.CHECK: "Undone: thread {thread} is as it was before you checked its answer.",
    CorrectionAction.PIN: "Undone: thread {thread} is no longer pinned to the FAQ.",
    CorrectionAction.HIDE: "Undone: thread {thread} is no longer hidden from the FAQ.",
    CorrectionAction.UNPIN: "Undone: thread {thread} has its earlier place in the FAQ again.",
}
OVERRIDDEN = " The {decisions} that people gave it did not go along, because the other thread has its own."
TO_UNDO = " {prefix}undo takes this back."

_DECISIONS = {
    TITLE: "title",
    STATE: "state",
    ANSWER: "answer",
    TEXT: "written answer",
    FAQ: "place in the FAQ",
}
_FILLERS = ("thread", "threads", "to", "into", "and", "with")


def _resolve(request: Request, corrector: Corrector) -> str:
    view, replied = request.view(_thread_meant(request, RESOLVE_USAGE)), request.replied_message()
    if replied and replied in view.messages and _may_answer(replied, view.asked):
        return ANSWERED.format(thread=corrector.answer(view.number, replied.message.id).thread)
    return RESOLVED.format(thread=corrector.resolve(view.number).thread)


def _may_answer(replied: StoredMessage, asked: StoredMessage) -> bool:
    """The asker's own thanks or further details are no answer."""
    informs = any(sentence.move is Move.K1 for sentence in replied.threaded.sentences)
    return replied.position > asked.position and (informs or replied.message.sender != asked.message.sender)


def _reopen(request: Request, corrector: Corrector) -> str:
    return REOPENED.format(thread=corrector.reopen(_thread_meant(request, REOPEN_USAGE)).thread)


def _discussion(request: Request, corrector: Corrector) -> str:
    return DISCUSSION.format(thread=corrector.discussion(_thread_meant(request, DISCUSSION_USAGE)).thread)


def _title(request: Request, corrector: Corrector) -> str:
    return RENAMED.format(thread=corrector.rename(*_thread_and_words(request, TITLE_USAGE)).thread)


def _answer(request: Request, corrector: Corrector) -> str:
    return WRITTEN.format(thread=corrector.write(*_thread_and_words(request, ANSWER_USAGE)).thread)


def _thread_and_words(request: Request, usage: str) -> tuple[ThreadNumber, str]:
    """In a reply, a leading number belongs to the words. Elsewhere it names the thread."""
    words, message = request.arguments, request.event.message
    first, rest = [*words.split(maxsplit=1), "", ""][:2]
    number = None if message.reply_to or message.root else number_in(first)
    if not (words := words if number is None else rest).strip():
        raise request.refusal(usage)
    if request.edit:
        commands.set_edit(request.connection, message.id, request.edit)
    return thread_in_question(request) if number is None else ThreadNumber(number), words


def _move(request: Request, corrector: Corrector) -> str:
    [target], everything = _numbers(request, MOVE_USAGE, (1,), flag="all")
    stored, ids, note = _replied(request, corrector, MOVE_USAGE, with_replies=everything)
    done = corrector.move(stored.thread, ids, target)
    return MOVED.format(messages=counted(len(ids), "message"), thread=done.thread, target=done.target) + note


def _split(request: Request, corrector: Corrector) -> str:
    _, alone = _numbers(request, SPLIT_USAGE, (0,), flag="only")
    stored, ids, note = _replied(request, corrector, SPLIT_USAGE, with_replies=not alone)
    done = corrector.split(stored.thread, ids)
    return SPLIT.format(messages=counted(len(ids), "message"), thread=done.thread, target=done.target) + note


def _merge(request: Request, corrector: Corrector) -> str:
    (number, target), _ = _numbers(request, MERGE_USAGE, (2,))
    done = corrector.merge(number, target)
    return MERGED.format(thread=done.thread, target=done.target)


def _undo(request: Request, corrector: Corrector) -> str:
    _numbers(request, UNDO_USAGE, (0,))
    latest = corrections.latest_by(request.connection, request.room.id, request.user)
    if latest is None:
        raise Refusal(NOTHING_TO_UNDO)
    corrector.undo(latest.id)
    return UNDONE[CorrectionAction(latest.action)].format(thread=latest.thread, target=latest.target)


def _thread_meant(request: Request, usage: str) -> ThreadNumber:
    numbers, _ = _numbers(request, usage, (0, 1))
    return numbers[0] if numbers else thread_in_question(request)


def _numbers(
    request: Request, usage: str, counts: tuple[int, ...], flag: str = ""
) -> tuple[list[ThreadNumber], bool]:
    """The thread numbers among the arguments, and whether the flag is there."""
    words = [word for word in request.arguments.lower().replace(",", " ").split() if word not in _FILLERS]
    numbers = [number_in(word) for word in words if word != flag]
    if None in numbers or len(numbers) not in counts:
        raise request.refusal(usage)
    return [ThreadNumber(number) for number in numbers if number is not None], flag in words


def _replied(
    request: Request, corrector: Corrector, usage: str, *, with_replies: bool
) -> tuple[StoredMessage, list[str], str]:
    """The message replied to, the ids that go with it, and a note on the replies that do not."""
    stored = request.replied_message()
    if stored is None or stored.erased:
        raise request.refusal(UNKNOWN_MESSAGE if request.event.message.reply_to else usage)
    below = corrector.replies_below(stored)
    going = [each for each in below if with_replies and (corrector.may_curate or each.user == request.user)]
    staying, why = len(below) - len(going), OF_OTHERS if with_replies else LEFT_BEHIND
    note = why.format(replies=counted(staying, "reply", "replies")) if staying else ""
    return stored, [each.message.id for each in (stored, *going)], note


def _command(
    name: str,
    usage: str,
    purpose: str,
    correct: Callable[[Request, Corrector], str],
    *,
    in_rooms_only: bool = False,
) -> Command:
    def run(request: Request) -> Reply:
        # Only these keep words of their command, which must go if that is redacted.
        source = request.event.message.id if correct in (_title, _answer) else None
        corrector = Corrector(
            request.connection, request.services, request.room.id, request.user, Via.CHAT, event_id=source
        )
        text = correct(request, corrector)
        if corrector.overridden:
            text += OVERRIDDEN.format(
                decisions=" and ".join(_DECISIONS[name] for name in corrector.overridden)
            )
        return Reply(text if correct is _undo else text + TO_UNDO.format(prefix=request.prefix))

    return Command(name, usage, purpose, run, in_rooms_only=in_rooms_only)


COMMANDS = (
    _command("resolve", "[N]", "your question is solved; as a reply, that was the answer", _resolve),
    _command(
        "answer",
        "[N] TEXT",
        "write the answer to your question; helpers: to any",
        _answer,
        in_rooms_only=True,
    ),
    _command("reopen", "[N]", "your question is not solved", _reopen),
    _command("discussion", "[N]", "your thread is no question", _discussion),
    _command("title", "TEXT", "helpers: rename a thread", _title, in_rooms_only=True),
    _command("move", "N [all]", "as a reply: that message belongs to thread N", _move, in_rooms_only=True),
    _command("split", "[only]", "as a reply: that message starts a new thread", _split, in_rooms_only=True),
    _command("merge", "N M", "moderators: put thread N into thread M", _merge),
    _command("undo", "", "take back your latest correction", _undo),
)
