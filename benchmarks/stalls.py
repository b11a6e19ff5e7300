"""What one event, one redaction or one stranger can cost everyone else."""

import asyncio
import json
import random
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import aiohttp
import click
from aiohttp.test_utils import TestServer

from benchmarks.common import NO_SERVER, Table, event, new_database, offline, receiver_for, response
from benchmarks.filling import ROOM, large_room
from benchmarks.ingest import opening
from bot.core.config import Config
from bot.core.json_fields import Json
from bot.core.services import Services
from bot.notify.loop import Notifier
from bot.threads.refresh import refresh_all
from bot.web.app import make_app
from storage import messages, published, rooms, scrub
from tests.synthetic import USERS, WORDS

main = click.Group(help=__doc__)
_chance = random.Random(1)


def _said(sender: str, words: str = "", **relation: str) -> Json:
    body = {"msgtype": "m.text", "body": words or " ".join(_chance.choices(WORDS[:500], k=12))}
    return event(sender, "m.room.message", body | {"m.new_content": body, "m.relates_to": relation})


@main.command("thread")
@click.option("--size", default=2000, help="Messages in the thread, which has 20 followers.")
@click.option("--rounds", default=30)
def long_thread(size: int, rounds: int) -> None:
    """The worker's CPU time for each event, with the notifications that follow it."""
    first = _said(USERS[0], "How do I rotate the logs?")

    def reply() -> Json:
        return _said(_chance.choice(USERS[1:20]), rel_type="m.thread", event_id=first["event_id"])

    def edit(target: Json) -> Json:
        return _said(target["sender"], rel_type="m.replace", event_id=target["event_id"])

    def check_mark(target: Json) -> Json:
        relation = {"rel_type": "m.annotation", "event_id": target["event_id"], "key": "✅"}
        return event(USERS[0], "m.reaction", {"m.relates_to": relation})

    cases: dict[str, Callable[[Json], Json]] = {
        "a message in another thread": lambda _: _said(USERS[1], rel_type="m.thread", event_id="$other"),
        "a message": lambda _: reply(),
        "an edit": edit,
        "a redaction": lambda target: event(
            target["sender"], "m.room.redaction", {"redacts": target["event_id"]}
        ),
        "a check mark": check_mark,
    }

    async def measure(services: Services) -> None:
        receiver, table, notifier = receiver_for(services), Table(), Notifier(services)
        thread = [reply() for _ in range(size)]
        pages = [thread[at : at + 100] for at in range(0, size, 100)]
        for events in ([*opening(), first], [_said(user, "!follow 1") for user in USERS[:20]], *pages):
            await receiver.store(json.loads(response({ROOM: events})))
        services.signals.synced.set()
        # The followers are told of the answer once, each in a transaction of their own.
        await notifier.step()

        for name, make in cases.items():
            times = []
            for _ in range(rounds):
                refresh_all(services)
                sync = response({ROOM: [make(thread.pop(_chance.randrange(len(thread))))]})
                start = await services.on_worker(time.thread_time)
                await receiver.store(json.loads(sync))
                await notifier.step()
                times.append(1000 * (await services.on_worker(time.thread_time) - start))
            table.row(name, times)

    with offline(new_database()) as services:
        asyncio.run(measure(services))


@main.command()
@click.option("--size", default=200_000, help="Messages in the database.")
@click.option("--rounds", default=30)
def redaction(size: int, rounds: int) -> None:
    """The megabytes that are written until a redacted message has left SQLite's files. It needs Linux."""

    def written() -> float:
        return int(Path("/proc/self/io").read_text().split()[3]) / 1e6

    async def measure(services: Services, positions: range) -> None:
        receiver, sizes = receiver_for(services), []
        await receiver.resume()
        for position in _chance.sample(positions, rounds):
            [stored] = await services.read(messages.last_among, range(position, position + 1), 1)
            start, said = written(), event(stored.user, "m.room.redaction", {"redacts": stored.message.id})
            await receiver.store(json.loads(response({ROOM: [said]})))
            scrub.scrub(services.database)
            sizes.append(written() - start)
        assert services.database.file
        table = Table("Megabytes")
        table.row("the database", [services.database.file.stat().st_size / 1e6])
        table.row("written for a redaction", sizes, f"{sum(each > 10 for each in sizes)} wrote over 10")

    with offline(url := new_database()) as services:
        room = large_room(services.database, url, size)
        asyncio.run(measure(services, range(rooms.first_live_position(room.id), room.next_position)))


@main.command()
@click.option("--size", default=200_000, help="Messages in the published room.")
@click.option("--seconds", default=30)
def strangers(size: int, seconds: int) -> None:
    """One stranger reads a page a second, while another asks for ever new FAQs and searches."""

    async def measure(services: Services) -> None:
        statuses, end = Counter[tuple[str, int]](), time.monotonic() + seconds
        async with TestServer(make_app(services)) as server, aiohttp.ClientSession() as session:

            async def ask(client: str, pause: float, *paths: str) -> None:
                while time.monotonic() < end:
                    path = _chance.choice(paths).format(_chance.randint(1, 3650), _chance.choice(WORDS))
                    headers = {"X-Forwarded-For": "192.0.2.1" if pause else "192.0.2.2"}
                    async with session.get(server.make_url(f"/archive/1/{path}"), headers=headers) as answer:
                        statuses[client, answer.status] += 1
                    await asyncio.sleep(pause)

            greedy = (ask("greedy", 0, "faq?days={0}", "threads?q={1}") for _ in range(40))
            await asyncio.gather(ask("reader", 1, "threads"), *greedy)
        for (client, status), count in sorted(statuses.items()):
            print(f"The {client} client got status {status} {count} times.")

    config = {"matrix": NO_SERVER, "storage": {"url": (url := new_database())}, "web": {"publish": True}}
    with Services(Config.model_validate(config)) as services:
        room = large_room(services.database, url, size, "world_readable")
        services.transact(lambda connection: published.change(connection, room.id, is_published=True))
        asyncio.run(measure(services))


if __name__ == "__main__":
    main()
