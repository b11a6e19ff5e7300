"""The bot on a real Synapse that gives it one page of missed events a second.

python -m benchmarks.load busy   # `!help` in one room, while three others keep the bot busy
python -m benchmarks.load gaps   # six rooms each miss 105 messages
"""

import asyncio
import os
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import ClientError, ClientSession, web

from benchmarks.round_trip import round_trip
from benchmarks.synthetic import chat
from bot.cli.demo.person import Person
from bot.cli.demo.processes import BotProcess, Synapse, free_port, wait_until
from storage import messages, rooms, threads
from storage.database import Database
from storage.messages import StoredMessage

GAP, GAP_PAGE, LONG_THREAD = 1000, 25, 5000
SPAM_WAVE, EVENTS_A_SECOND = 50, 5


@dataclass(frozen=True)
class Setup:
    synapse: Synapse
    bot: BotProcess
    database: Database
    admin: Person
    account: Person

    def room(self, *people: Person) -> str:
        room = self.admin.create_room(preset="public_chat", invite=[self.account.id])
        wait_until(lambda: any(map(self._is_post, self.admin.events(room))), "the greeting")
        for person in people:
            person.join(room)
        return room

    def stored(self, matrix_id: str) -> int:
        with self.database.read() as connection:
            room = rooms.named(connection, matrix_id)[0]
            return room.next_position - rooms.first_live_position(room.id)

    def _is_post(self, event: dict[str, object]) -> bool:
        return (event["sender"], event["type"]) == (self.account.id, "m.room.message")


async def limiting_proxy(port: int, synapse: Synapse, page: int) -> None:
    """Synapse has no rate limit for `/messages`, though servers in front of it do."""
    free_at = 0.0

    async def forward(request: web.Request) -> web.Response:
        nonlocal free_at
        url = request.rel_url
        if request.path.endswith("/messages"):
            if (wait := free_at - time.monotonic()) > 0:
                return web.json_response({"retry_after_ms": int(1000 * wait) + 1}, status=429)
            free_at, url = time.monotonic() + 1, url.update_query(limit=min(page, int(url.query["limit"])))
        headers = {name: value for name, value in request.headers.items() if name == "Authorization"}
        try:
            data = await request.read()
            async with session.request(
                request.method, f"{synapse.url}{url}", data=data, headers=headers
            ) as answer:
                return web.Response(status=answer.status, body=await answer.read())
        except ClientError:
            return web.Response(status=502)

    async with ClientSession() as session:
        runner = web.ServerRunner(web.Server(forward))  # type: ignore[arg-type]
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        await asyncio.Event().wait()


@contextmanager
def running(page: int) -> Iterator[Setup]:
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        synapse, port = Synapse(Path(scratch, "synapse")), free_port()
        stack.callback(synapse.stop, kill=True)
        synapse.launch()
        synapse.wait_until_ready()
        threading.Thread(target=asyncio.run, args=[limiting_proxy(port, synapse, page)], daemon=True).start()
        admin, account = Person(synapse, "admin"), Person(synapse, "unbraid")
        login = {
            "homeserver": f"http://127.0.0.1:{port}",
            "user_id": account.id,
            "access_token": account.token,
        }
        bot = BotProcess(Path(scratch, "bot"), matrix={**login, "admins": [admin.id]})
        stack.callback(bot.stop)
        bot.launch()
        bot.wait_until_ready()
        database = stack.enter_context(closing(Database("sqlite:///unbraid.db", bot.folder)))
        yield Setup(synapse, bot, database, admin, account)


def add_long_thread(database: Database, matrix_id: str) -> None:
    with database.write() as connection:
        matrix_room, room = (
            rooms.find_matrix_room(connection, matrix_id),
            rooms.named(connection, matrix_id)[0],
        )
        assert matrix_room
        batch = [
            StoredMessage(replace(threaded, thread=1), at, threaded.message.sender, "shared", matrix_room.id)
            for at, threaded in enumerate(
                islice(chat(1, time.time() - 10**6), LONG_THREAD), room.next_position
            )
        ]
        messages.add(connection, batch, "synthetic")
        threads.grow(connection, batch)
        rooms.change(
            connection,
            room.id,
            next_position=batch[-1].position + 1,
            next_thread=2,
            next_sequence=LONG_THREAD,
        )


def spam(person: Person, room: str) -> Iterator[object]:
    """Each step sends one event: a wave of messages in one thread, and then their redactions."""
    while True:
        wave = [person.say(room, "Buy cheap coins now!")]
        for number in range(1, SPAM_WAVE):
            wave.append(person.say(room, f"Buy cheap coins now, offer {number}!", wave[0]))
            yield None
        for event_id in wave:
            yield person.call("PUT", "rooms", room, "redact", event_id, event_id)


def keep_up(steps: Iterator[object], is_over: Callable[[], bool]) -> int:
    """Take steps at a steady rate. Returns how many."""
    start, taken = time.monotonic(), 0
    while not is_over():
        next(steps)
        taken += 1
        time.sleep(max(0, start + taken / EVENTS_A_SECOND - time.monotonic()))
    return taken


def busy() -> None:
    with running(GAP_PAGE) as setup:
        admin, bot = setup.admin, setup.bot
        spammer, flooder = Person(setup.synapse, "spammer"), Person(setup.synapse, "flooder")
        quiet, spammed, flooded, behind = setup.room(), setup.room(spammer), setup.room(flooder), setup.room()

        def ask() -> float:
            return round_trip(admin, quiet, setup.account.id, "!help")

        at_rest = [ask() for _ in range(40)]
        bot.stop()
        add_long_thread(setup.database, flooded)
        for threaded in islice(chat(2, 0), GAP):
            admin.say(behind, threaded.message.text)
        bot.launch()
        bot.wait_until_ready()
        loads = spam(spammer, spammed), (flooder.say(flooded, "!thread 1") for _ in count())
        under_load, over = list[float](), threading.Event()
        with ThreadPoolExecutor() as pool:
            sent = [pool.submit(keep_up, steps, over.is_set) for steps in loads]
            try:
                while setup.stored(behind) < GAP:
                    under_load.append(ask())
            finally:
                over.set()
        print(f"{sent[0].result()} events of spam, {sent[1].result()} commands, a gap of {GAP} messages")
        for label, times in (("at rest", at_rest), ("under load", under_load)):
            median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
            print(
                f"{label:11}{len(times):4} answers, median {median:4.0f} ms, p95 {p95:4.0f} ms,"
                f" slowest {max(times):4.0f} ms; {median / statistics.median(at_rest):.1f}x at rest"
            )


def gaps(missed: int = 105) -> None:
    with running(page=1000) as setup:
        behind = [setup.room() for _ in range(6)]
        setup.bot.stop()
        for room in behind:
            for number in range(missed):
                setup.admin.say(room, f"message {number}")
        setup.bot.launch()
        setup.bot.wait_until_ready()
        start = time.monotonic()
        wait_until(lambda: all(setup.stored(room) == missed for room in behind), "the rooms to catch up")
        print(f"{len(behind)} rooms caught up {time.monotonic() - start:.1f} s after the first sync")


if __name__ == "__main__":
    {"busy": busy, "gaps": gaps}[sys.argv[1]]()
    print(f"Load average in the last minute: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
