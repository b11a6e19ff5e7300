"""Time inside the bot for each command, from the sync response to the committed reply, in one large room."""

import asyncio
import json
import random
import time
from collections.abc import Callable

import click
from sqlalchemy import delete

from benchmarks.common import Table, event, new_database, offline, receiver_for, response
from benchmarks.filling import ROOM, large_room
from bot.core.services import Services
from storage.tables import outbox
from tests.synthetic import USERS, WORDS


async def measure(services: Services, threads: int, rounds: int) -> None:
    chance, receiver, table = random.Random(1), receiver_for(services), Table()
    await receiver.resume()
    services.transact(services.search_index.load_large_rooms)
    cases: dict[str, Callable[[], str]] = {
        "!help": lambda: "!help",
        "!thread N": lambda: f"!thread {chance.randint(1, threads)}",
        "!thread": lambda: "!thread",
        "!thread N all": lambda: f"!thread {chance.randint(1, threads)} all",
        "!threads": lambda: "!threads",
        "!unanswered": lambda: "!unanswered",
        "!catchup": lambda: "!catchup",
        "!catchup 52w": lambda: "!catchup 52w",
        "!search common words": lambda: "!search " + " ".join(chance.choices(WORDS[13:40], k=3)),
        "!search middling words": lambda: "!search " + " ".join(chance.choices(WORDS[100:1000], k=2)),
        "!search rare words": lambda: "!search " + " ".join(chance.choices(WORDS, k=2)),
        "!rate": lambda: "!rate 4",
        "a message": lambda: " ".join(chance.choices(WORDS[:200], k=10)),
    }
    for name, words in cases.items():
        times = []
        for _ in range(5 * rounds if name.startswith("!thread") else rounds):
            said = event(chance.choice(USERS), "m.room.message", {"msgtype": "m.text", "body": words()})
            sync, start = response({ROOM: [said]}), time.perf_counter()
            await receiver.store(json.loads(sync))
            times.append(1000 * (time.perf_counter() - start))
            services.transact(lambda connection: connection.execute(delete(outbox)))
        table.row(name, times)


@click.command(help=__doc__)
@click.argument("url", required=False)
@click.option("--size", default=1_000_000, help="Messages with which an empty database is filled.")
@click.option("--rounds", default=100)
def main(url: str | None, size: int, rounds: int) -> None:
    with offline(url := url or new_database()) as services:
        asyncio.run(measure(services, large_room(services.database, url, size).next_thread - 1, rounds))


if __name__ == "__main__":
    main()
