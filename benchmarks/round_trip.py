"""From sending a command to seeing its answer on a real Synapse, at rest and under load.

Several cases in a row share one bot, so time each by itself.
"""

import asyncio
import multiprocessing
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from itertools import count, islice

import click
import nio
from aiohttp import ClientError, ClientSession, web
from sqlalchemy import func, select, update

from benchmarks.common import BOT, Table, count_stored, new_database, write_log
from benchmarks.filling import append, fill
from benchmarks.history import start_import
from benchmarks.pages import fetch, public_addresses
from bot.cli.demo import Demo, stage
from bot.cli.demo.person import Person
from bot.cli.demo.processes import Synapse, free_port, wait_until
from bot.cli.demo.script import CHAT
from bot.core.config import load_config
from bot.core.json_fields import list_at, text_at
from bot.core.services import open_database
from storage import analyses, people, published, rooms, subscriptions, tables
from storage.people import Presence
from storage.rooms import Room
from storage.subscriptions import Digest, Period
from tests.synthetic import chat

CONNECTIONS, SPAM_WAVE, EVENTS_A_SECOND = 16, 50, 5


def echo(url: str, user: str, token: str) -> None:
    async def run() -> None:
        client = nio.AsyncClient(url, user)
        client.user_id, client.access_token = user, token

        async def answer(room: nio.MatrixRoom, said: nio.RoomMessageText) -> None:
            await client.room_send(room.room_id, "m.room.message", {"msgtype": "m.notice", "body": said.body})

        client.add_event_callback(answer, nio.RoomMessageText)
        await client.sync_forever(30_000)

    asyncio.run(run())


async def limiting_proxy(port: int, synapse: Synapse, page: int) -> None:
    """Synapse has no rate limit for `/messages`, though servers in front of it do."""
    free_at = 0.0

    async def forward(request: web.BaseRequest) -> web.Response:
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
        runner = web.ServerRunner(web.Server(forward))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        await asyncio.Event().wait()


class Bench:
    """The demo's room with its chat, and another with a bare matrix-nio echo bot."""

    def __init__(self, ready: Demo, rounds: int, scale: float, postgres: str | None) -> None:
        self.ready, self.rounds, self.scale, self.asker = ready, rounds, scale, ready.people["Maya"]
        if postgres:
            ready.bot.stop()
            ready.bot.sections["storage"] = {"url": new_database(postgres)}
            self.start_bot()
        self.database = click.get_current_context().with_resource(
            closing(open_database(load_config(ready.bot.config_file)))
        )
        self.parrot, self.other = (
            Person(ready.synapse, "echo"),
            ready.visitor.create_room(preset="public_chat"),
        )
        for person in (*ready.people.values(), self.parrot):
            person.join(self.other)
        for line in CHAT:
            ready.people[line.speaker].say(ready.room, line.text)
        login = ready.synapse.url, self.parrot.id, self.parrot.token
        (process := multiprocessing.Process(target=echo, args=login, daemon=True)).start()
        click.get_current_context().call_on_close(process.kill)

    def scaled(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def start_bot(self, page: int = 0) -> None:
        """With `page`, the bot gets one page of so many missed events a second."""
        bot, port = self.ready.bot, free_port()
        if page:
            threading.Thread(
                target=asyncio.run, args=[limiting_proxy(port, self.ready.synapse, page)], daemon=True
            ).start()
            bot.sections["matrix"]["homeserver"] = f"http://127.0.0.1:{port}"
        bot.write_config()
        bot.launch()
        bot.wait_until_ready()

    def room(self, *members: Person) -> str:
        admin = self.ready.visitor
        room = admin.create_room(preset="public_chat", invite=[BOT])
        wait_until(
            lambda: any(text_at(each, "content", "msgtype") for each in admin.events(room)), "the greeting"
        )
        for person in members:
            person.join(room)
        return room

    def stored(self, matrix_id: str) -> int:
        with self.database.read() as connection:
            room = rooms.named(connection, matrix_id)[0]
            return room.next_position - rooms.first_live_position(room.id)

    def ask(self, room: str, command: str = "!thread", bot: str = BOT) -> float:
        # Long enough for the reactions that follow a summary, which would otherwise slow the echo bot's turn.
        time.sleep(0.3)
        since = self.asker.call("GET", "sync", filter='{"room":{"rooms":[]}}')["next_batch"]
        start = time.perf_counter()
        self.asker.say(room, command)
        while True:
            sync = self.asker.call("GET", "sync", since=since, timeout=30_000)
            events = list_at(sync, "rooms", "join", room, "timeline", "events")
            if any((each["sender"], each["type"]) == (bot, "m.room.message") for each in events):
                return 1000 * (time.perf_counter() - start)
            since = sync["next_batch"]

    def beside_echo(self, title: str) -> None:
        # In turns, so that a busy machine slows both alike. The first few warm up.
        turns = range(self.rounds + min(5, self.rounds))
        times = [(self.ask(self.other, bot=self.parrot.id), self.ask(self.ready.room)) for _ in turns]
        table = Table(title)
        for name, column in zip(
            ("echo bot", "!thread"), zip(*times[-self.rounds :], strict=True), strict=True
        ):
            table.row(name, column)


@click.group(help=__doc__, chain=True)
@click.option("--rounds", default=60)
@click.option("--scale", default=1.0, help="The size of each load, as a share of its usual size.")
@click.option("--postgres", metavar="URL", help="A database in which to make a schema.")
@click.pass_context
def main(context: click.Context, rounds: int, scale: float, postgres: str | None) -> None:
    context.obj = Bench(context.with_resource(stage()), rounds, scale, postgres)


@main.command()
@click.pass_obj
def rest(bench: Bench) -> None:
    """`!thread` beside the echo bot."""
    bench.beside_echo("At rest")


@main.command()
@click.pass_obj
def digests(bench: Bench) -> None:
    """The same while 20 people each get a digest of 50 rooms, which exist only in the database."""
    readers = [Person(bench.ready.synapse, f"reader{number}") for number in range(bench.scaled(20))]
    for reader in readers:
        reader.join(bench.ready.room)
        reader.create_room(is_direct=True, invite=[BOT], preset="private_chat")
    with bench.database.write() as connection:
        for number in range(bench.scaled(50)):
            room, now = rooms.create(connection, f"Room {number}"), time.time()
            here = rooms.add_matrix_room(connection, f"!invented{number}:localhost", BOT, room_id=room.id)
            people.record(
                connection, here.id, {each.id: Presence("join") for each in readers}, room.next_position
            )
            said = [
                replace(each, message=replace(each.message, time=now))
                for each in islice(chat(1, number), 100)
            ]
            append(connection, room.id, here.id, said)
            for reader in readers:
                subscriptions.save_digest(
                    connection, Digest(room.id, reader.id, Period.DAILY, 0, now + 86_400)
                )

    def is_analysed() -> bool:
        with bench.database.read() as connection:
            return not analyses.stale(connection, 1)

    wait_until(is_analysed, "the rooms to be analysed")
    with bench.database.write() as connection:
        due = connection.execute(update(tables.digests).values(due=(began := time.time()))).rowcount
    bench.beside_echo("With digests due")
    with bench.database.read() as connection:
        sent = connection.scalar(select(func.count()).where(tables.digests.c.was_sent))
    print(f"{sent} of {due} digests were made in those {time.time() - began:.0f} seconds.")


def crawl(port: int, room: Room, statuses: "multiprocessing.Queue[int]") -> None:
    """Each connection asks for any kind of page, and again at once, even after a refusal."""

    def keep_asking(seed: int) -> None:
        client, chance = HTTPConnection("127.0.0.1", port), random.Random(seed)
        kinds = list(public_addresses(room, chance).values())
        while True:
            statuses.put(fetch(client, chance.choice(kinds)()))

    list(ThreadPoolExecutor(CONNECTIONS).map(keep_asking, range(CONNECTIONS)))


@main.command()
@click.pass_obj
def crawler(bench: Bench) -> None:
    """The same while a crawler takes all that a public archive of 20,000 messages gives."""
    room_id = fill(bench.database, bench.scaled(20_000), "world_readable")
    with bench.database.write() as connection:
        published.change(connection, room_id, is_published=True)
        room = rooms.lock(connection, room_id)
    statuses: multiprocessing.Queue[int] = multiprocessing.Queue()
    process = multiprocessing.Process(target=crawl, args=(bench.ready.bot.port, room, statuses), daemon=True)
    process.start()
    began = time.monotonic()
    bench.beside_echo("Crawled")
    seconds, counts = time.monotonic() - began, Counter(statuses.get() for _ in range(statuses.qsize()))
    process.kill()
    print(f"{counts[200] / seconds:.1f} pages and {counts[429] / seconds:.1f} refusals a second")


@main.command("import")
@click.pass_obj
def import_(bench: Bench) -> None:
    """A question and `!thread` during an import on two cores, beside no import."""
    room, log, table = bench.room(bench.asker), write_log(5000 * bench.rounds, rooms=2), Table("Importing")

    def measure(case: str) -> None:
        questions = (bench.asker.say(room, f"How do I mend build {n}?") for n in range(bench.rounds))
        table.row(case, [bench.ask(room) for _ in questions])

    def during(case: str, *options: str) -> None:
        before, process = (
            count_stored(bench.database),
            start_import(log, bench.ready.bot.config_file, 2, *options),
        )
        try:
            wait_until(lambda: count_stored(bench.database) > before, "the import to start")
            measure(case)
            assert process.poll() is None, "The import ended before the measuring did."
        finally:
            process.kill()
            process.wait()

    measure("nothing")
    during("two archives")
    during("into the same room", "--room", room)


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


@main.command()
@click.pass_obj
def busy(bench: Bench) -> None:
    """`!help` while other rooms are spammed, ask for a thread of 5,000 messages, and fill a gap of 1,000."""
    spammer, flooder = Person(bench.ready.synapse, "spammer"), Person(bench.ready.synapse, "flooder")
    quiet, spammed, flooded = map(bench.room, (bench.asker, spammer, flooder))
    behind, gap, table = bench.room(), bench.scaled(1000), Table("!help")
    bench.ready.bot.stop()
    bench.start_bot(page=25)
    table.row("at rest", [bench.ask(quiet, "!help") for _ in range(bench.rounds)])
    bench.ready.bot.stop()
    with bench.database.write() as connection:
        here = rooms.find_matrix_room(connection, flooded)
        assert here and here.room_id
        said = islice(chat(1, time.time() - 10**6), bench.scaled(5000))
        append(connection, here.room_id, here.id, (replace(each, thread=1) for each in said))
    for threaded in islice(chat(2, 0), gap):
        bench.ready.visitor.say(behind, threaded.message.text)
    bench.start_bot()
    loads = spam(spammer, spammed), (flooder.say(flooded, "!thread 1") for _ in count())
    times, over = list[float](), threading.Event()
    with ThreadPoolExecutor() as pool:
        sent = [pool.submit(keep_up, steps, over.is_set) for steps in loads]
        try:
            while not times or bench.stored(behind) < gap:
                times.append(bench.ask(quiet, "!help"))
        finally:
            over.set()
    table.row("under load", times, f"{sent[0].result()} events of spam, {sent[1].result()} commands")


@main.command()
@click.pass_obj
def gaps(bench: Bench) -> None:
    """Six rooms catch up on 105 messages each, at one request a second, beside the time to send them."""
    behind, missed = [bench.room() for _ in range(6)], bench.scaled(105)
    bench.ready.bot.stop()
    began = time.monotonic()
    for room in behind:
        for number in range(missed):
            bench.ready.visitor.say(room, f"message {number}")
    sending = time.monotonic() - began
    bench.start_bot(page=1000)
    began = time.monotonic()
    wait_until(lambda: all(bench.stored(room) == missed for room in behind), "the rooms to catch up")
    seconds = time.monotonic() - began
    print(f"Six rooms caught up {seconds:.1f} s after the first sync, {seconds / sending:.2f}× the sending")


if __name__ == "__main__":
    main()
