"""`unbraid demo`: plays a chat on a throwaway homeserver, and shows what the real bot answers."""

import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from bot.cli.demo.person import Person
from bot.cli.demo.processes import SERVER_NAME, BotProcess, Synapse, wait_until
from bot.cli.demo.script import ASKED_AGAIN, CHAT, PEOPLE, ROOM_NAME
from bot.core.config import load_config
from bot.core.json_fields import Json, text_at
from bot.core.services import open_database
from bot.threads.access import ARCHIVE, login_link

_ALIAS = "lantern"
_COLOURS = ("cyan", "magenta", "green", "yellow", "blue", "red")
_PERMALINK = re.compile(r" ↗ https://matrix\.to/\S+")


@dataclass(frozen=True)
class Demo:
    synapse: Synapse
    bot: BotProcess
    room: str
    people: dict[str, Person]
    visitor: Person
    """A moderator's account, for whoever runs the demo."""


@contextmanager
def stage() -> Iterator[Demo]:
    """A room with the bot and the invented people. Leaving the block stops the servers and deletes all."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="unbraid-demo-")))
        synapse = Synapse(folder / "synapse")
        cleanup.callback(synapse.stop, kill=True)
        synapse.launch()
        synapse.wait_until_ready()
        visitor, account = Person(synapse, "you", "You"), Person(synapse, "unbraid", "Unbraid")
        readable = {"type": "m.room.history_visibility", "content": {"history_visibility": "world_readable"}}
        room = visitor.create_room(
            preset="public_chat", name=ROOM_NAME, room_alias_name=_ALIAS, initial_state=[readable]
        )
        login = {"homeserver": synapse.url, "user_id": account.id, "access_token": account.token}
        bot = BotProcess(folder / "bot", matrix={**login, "admins": [visitor.id], "rooms": [room]})
        bot.sections["web"]["publish"] = True
        bot.write_config()
        cleanup.callback(bot.stop)
        bot.launch()
        people = {name: Person(synapse, name.lower(), name) for name in PEOPLE}
        for person in people.values():
            person.join(room)
        bot.wait_until_ready()
        wait_until(
            lambda: any(text_at(e, "content", "msgtype") for e in visitor.events(room)), "the bot to join"
        )
        yield Demo(synapse, bot, room, people, visitor)


class Show:
    def __init__(self, stage: Demo, console: Console) -> None:
        self._stage = stage
        self._console = console

    def play(self) -> None:
        people, room, console = self._stage.people, self._stage.room, self._console
        console.rule(f"{ROOM_NAME}: an invented chat, three conversations at once")
        moment, first = time.time() - sum(line.pause for line in CHAT) - 30, dict[str, str]()
        for line in CHAT:
            moment += line.pause
            sent = people[line.speaker].say(room, line.text, time=moment)
            first.setdefault(line.topic, sent)
            self._line(line.speaker, line.text, moment)
        console.rule("Asking the bot")
        self._ask("Elif", "!threads")
        summary = self._ask("Maya", "!thread")
        people["Maya"].react(room, summary, "👍")
        self._line("Maya", "(reacts with 👍)", time.time())
        self._ask("Elif", "!thread", reply_to=first["tests"], note=" (as a reply to Priya's question)")
        self._ask("Elif", "!thread all here", reply_to=first["tests"], note=" (as a reply again)")
        self._ask("Elif", "!rate 5")
        self._ask("Tomas", "!unanswered")
        self._ask("Elif", "Unbraid: why can't my Docker app reach the database?")
        self._ask("Tomas", "!stats")
        console.rule("A moderator has said !suggest on, and a question comes up again")
        self._stage.visitor.ask(room, "!suggest on")
        suggestion = self._ask("Elif", ASKED_AGAIN)
        people["Elif"].react(room, suggestion, "✅")
        self._line("Elif", "(reacts with ✅)", time.time())
        self._show(people["Elif"].answer_to(room, suggestion))
        console.rule("A moderator says !publish on")
        self._show(self._stage.visitor.ask(room, "!publish on"))

    def invite(self) -> None:
        stage, details = self._stage, Table.grid(padding=(0, 2))
        details.add_row("Homeserver", stage.synapse.url)
        details.add_row("User", stage.visitor.id)
        details.add_row("Password", stage.visitor.password)
        details.add_row("Room", f"#{_ALIAS}:{SERVER_NAME}")
        config = load_config(stage.bot.config_file, use_environment=False)
        with closing(open_database(config)) as database, database.write() as connection:
            console_link = login_link(connection, config, stage.visitor.id, seconds=3600)
        self._console.rule("Try it yourself")
        self._console.print(
            f"The moderators' console (the link logs you in once):\n\n  {console_link}\n", soft_wrap=True
        )
        self._console.print(
            f"The public pages, which need no login:\n\n  {config.web.url}{ARCHIVE}/\n", soft_wrap=True
        )
        self._console.print(
            "Log in with a Matrix client on this machine, such as Element Desktop, and say !help."
        )
        self._console.print(Padding(details, (1, 2)))
        self._console.print("Ctrl-C stops the demo and deletes everything.")

    def _ask(self, speaker: str, command: str, reply_to: str | None = None, note: str = "") -> str:
        self._line(speaker, command + note, time.time())
        return self._show(self._stage.people[speaker].ask(self._stage.room, command, reply_to))

    def _show(self, answer: Json) -> str:
        words = Text(_PERMALINK.sub(" ↗", text_at(answer, "content", "body")).replace("\ufe0f\u20e3", ""))
        self._console.print(
            Padding(Panel(words, title="Unbraid", title_align="left", expand=False), (0, 0, 0, 6))
        )
        return text_at(answer, "event_id")

    def _line(self, speaker: str, words: str, moment: float) -> None:
        row = Table.grid(padding=(0, 1))
        name = Text(f"{speaker:>5}", style=f"bold {_COLOURS[PEOPLE.index(speaker)]}")
        row.add_row(Text(time.strftime("%H:%M", time.gmtime(moment)), style="dim"), name, Text(words))
        self._console.print(row)


@click.command()
@click.option("--once", is_flag=True, help="Exit after the scripted part, as it does without a terminal.")
def demo(once: bool) -> None:
    """Run the real bot on a throwaway local homeserver, with an invented chat."""

    # So that being terminated, or losing the terminal, cleans up as Ctrl-C does.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 110)
    console.print("Starting a local Synapse and the bot…")
    with suppress(KeyboardInterrupt), stage() as ready:
        show = Show(ready, console)
        show.play()
        if not once and sys.stdin.isatty() and sys.stdout.isatty():
            show.invite()
            while True:
                time.sleep(3600)
