"""Time inside the bot for each command, from the sync response to the committed reply, in one large room.

python -m benchmarks.large_room DATABASE_URL   # filled with a million messages if it is empty
"""

import asyncio
import json
import random
import statistics
import sys
import time
from collections.abc import Callable

from sqlalchemy import delete

from benchmarks.ingest import event, offline, receiver_for, response
from benchmarks.synthetic import ROOM, USERS, WORDS, fill
from storage import rooms
from storage.tables import outbox


async def main(url: str) -> None:
    chance = random.Random(1)
    with offline(url) as services:
        if not services.transact(rooms.every):
            fill(services.database)
        threads = services.transact(rooms.every)[0].next_thread - 1
        receiver = receiver_for(services)
        await receiver.resume()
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
        baseline = None
        for name, words in cases.items():
            times = []
            for _ in range(500 if name.startswith("!thread") else 100):
                said = event(chance.choice(USERS), "m.room.message", {"msgtype": "m.text", "body": words()})
                sync, start = response({ROOM: [said]}), time.perf_counter()
                await receiver.store(json.loads(sync))
                times.append(1000 * (time.perf_counter() - start))
                services.transact(lambda connection: connection.execute(delete(outbox)))
            median, p99 = statistics.median(times), statistics.quantiles(times, n=100)[-1]
            baseline = baseline or median
            print(f"{name:24} median {median:6.1f} ms ({median / baseline:4.1f}x !help)   p99 {p99:6.1f} ms")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
