"""`!mode`, `!optout` and `!optin`, and what the bot says on joining."""

from bot.commands.request import Command, Request
from bot.core.config import Config
from bot.replies.markup import Markup, code, text
from bot.replies.outbox import Reply
from storage import erasure, exclusions, people
from storage.rooms import Mode

MODES = {
    Mode.PUBLIC: "I read this room, and answer in it.",
    Mode.PRIVATE: "I read this room, and answer only by direct chat.",
    Mode.PAUSED: "I store nothing new from this room until a moderator says {prefix}mode public or private.",
}
MODE_USAGE = "Use {prefix}mode public, {prefix}mode private or {prefix}mode paused."
OPTOUT_USAGE = "Send {prefix}optout by itself. It erases all your messages from my store, for good."
OPTED_OUT = (
    "Done. Your messages, titles and ratings are erased from my store in every room, I am deleting my posts"
    " that quoted you, and I will keep none of your later messages. What others wrote stays as it is."
    " {prefix}optin lets new messages in again."
)
OPTED_IN = "Your messages are threaded again from now on. Those that were erased stay erased."


def greeting(config: Config) -> Markup:
    days, prefix = config.storage.retention_days, config.bot.prefix
    return text(
        "Hello! I sort this room's chat into threads, and speak only when asked: try ",
        *(code(f"{prefix}thread"), " or ", code(f"{prefix}help")),
        ". To do that I store the room's messages, with their senders and any ratings",
        f", for {days:g} days" if days else "",
        ". To summarise a thread, I send its text to a language model that my operator chose"
        if config.llm.url
        else "",
        ". What you delete here, I delete too. ",
        *(code(f"{prefix}optout"), " erases your messages and keeps later ones out."),
    )


def _mode(request: Request) -> Reply:
    mode = Mode(request.room.mode)
    if request.arguments:
        if request.arguments.lower() not in MODES:
            raise request.refusal(MODE_USAGE)
        request.require_moderator()
        mode = Mode(request.arguments.lower())
        exclusions.set_mode(request.connection, request.room.id, mode, request.event.message.time)
    return Reply(f"The mode is {mode.value}. {MODES[mode].format(prefix=request.prefix)}")


def _optout(request: Request) -> Reply:
    # It cannot be undone, so "!optout erases everything, right?" must not do it.
    if request.arguments.lower().strip(".!") not in ("", "please", "me", "all"):
        raise request.refusal(OPTOUT_USAGE)
    erasure.erase_person(request.connection, request.user)
    return Reply(OPTED_OUT.format(prefix=request.prefix))


def _optin(request: Request) -> Reply:
    people.opt_in(request.connection, request.user, request.event.message.time)
    return Reply(OPTED_IN)


COMMANDS = (
    Command(
        "mode",
        "public|private|paused",
        "moderators: answer here, by direct chat, or stop reading",
        _mode,
        in_pause=True,
        never_expires=True,
        amendable=True,
    ),
    Command(
        "optout", "", "erase your messages, and keep new ones out", _optout, needs_room=False, takes_back=".*"
    ),
    Command(
        "optin",
        "",
        "let your new messages in again",
        _optin,
        needs_room=False,
        in_pause=True,
        never_expires=True,
    ),
)
