"""The round trip of `!thread` beside an echo bot's, while a crawler takes all that the public archive gives.

python -m benchmarks.crawler [ROUNDS]
"""

import multiprocessing
import random
import statistics
import sys
import threading
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection

from benchmarks import archive, synthetic
from benchmarks.round_trip import echo, round_trip
from bot.cli.demo import stage
from bot.cli.demo.person import Person
from bot.cli.demo.script import CHAT
from bot.core.config import load_config
from bot.core.services import open_database
from storage.rooms import Room

MESSAGES = 20_000
CONNECTIONS = 16


def crawl(port: int, room: Room, statuses: "multiprocessing.Queue[int]") -> None:
    """Each connection asks for any kind of page, and again at once, even after a refusal."""

    def keep_asking(seed: int) -> None:
        client, chance = HTTPConnection("127.0.0.1", port), random.Random(seed)
        kinds = list(archive.addresses(room, chance).values())
        while True:
            statuses.put(archive.fetch(client, chance.choice(kinds)()))

    connections = [threading.Thread(target=keep_asking, args=(seed,)) for seed in range(CONNECTIONS)]
    for each in connections:
        each.start()
    connections[0].join()


def main(rounds: int = 60) -> None:
    with stage() as ready:
        parrot, asker = Person(ready.synapse, "echo"), ready.people["Maya"]
        other = ready.visitor.create_room(preset="public_chat")
        for person in (*ready.people.values(), parrot):
            person.join(other)
        for line in CHAT:
            ready.people[line.speaker].say(ready.room, line.text)
        with closing(open_database(load_config(ready.bot.config_file))) as database:
            room = archive.publish(database, synthetic.fill(database, MESSAGES, "world_readable"))
        statuses: multiprocessing.Queue[int] = multiprocessing.Queue()
        login = ready.synapse.url, parrot.id, parrot.token
        echo_bot = multiprocessing.Process(target=echo, args=login, daemon=True)
        crawler = multiprocessing.Process(target=crawl, args=(ready.bot.port, room, statuses), daemon=True)
        places = (other, parrot.id), (ready.room, "@unbraid:localhost")

        def measure(label: str) -> None:
            started = time.monotonic()
            # In turns, so that a busy machine slows both alike.
            times = [[round_trip(asker, *place) for place in places] for _ in range(rounds)]
            echoed, answered = (statistics.median(column) for column in zip(*times, strict=True))
            counts, seconds = Counter[int](), time.monotonic() - started
            while not statuses.empty():
                counts[statuses.get()] += 1
            print(
                f"{label:9} echo bot {echoed:5.1f} ms   !thread {answered:5.1f} ms   {answered / echoed:.2f}x"
                f"   {counts[200] / seconds:.1f} pages and {counts[429] / seconds:.1f} refusals a second",
                flush=True,
            )

        echo_bot.start()
        for place in places * 5:
            round_trip(asker, *place)
        measure("at rest")
        crawler.start()
        measure("crawled")
        crawler.kill()
        echo_bot.kill()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
