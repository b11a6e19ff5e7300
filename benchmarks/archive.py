"""Times the public archive's pages over HTTP, in a room with a million invented messages.

python -m benchmarks.archive sqlite:////tmp/public.db [REQUESTS]

An empty database is filled first. /healthz, which does one trivial query, is the baseline.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import console, synthetic
from bot.cli.demo.processes import ConsoleProcess
from bot.web.discovery import THREADS_A_SITEMAP
from storage import published, rooms
from storage.database import Database
from storage.ids import RoomId
from storage.rooms import Room

_AS_IN_THE_CONSOLE = (
    *("threads, any page", "threads by state", "threads by person", "a thread", "braid"),
    *("search, one word", "search, three words"),
)


def addresses(room: Room, chance: random.Random) -> dict[str, Callable[[], str]]:
    """For each kind of page, a maker of addresses that differ each time."""
    at, private = f"/archive/{room.id}", console.addresses(room, chance)

    def in_archive(name: str) -> Callable[[], str]:
        return lambda: private[name]().replace("/rooms/", "/archive/")

    return {name: in_archive(name) for name in _AS_IN_THE_CONSOLE} | {
        "FAQ": lambda: f"{at}/faq",
        "feed": lambda: f"{at}/feed.xml",
        "sitemap": lambda: (
            f"{at}/sitemap.xml?page={chance.randint(1, room.next_thread // THREADS_A_SITEMAP)}"
        ),
    }


def publish(database: Database, room_id: int) -> Room:
    with database.write() as connection:
        published.change(connection, RoomId(room_id), is_published=True)
        return rooms.lock(connection, RoomId(room_id))


def fetch(client: HTTPConnection, address: str) -> int:
    """As one of many clients behind a proxy, so that only the limit for all strangers together applies."""
    client.request("GET", address, headers={"X-Forwarded-For": f"198.51.100.{random.randrange(256)}"})
    response = client.getresponse()
    response.read()
    assert response.status in (200, 429), (address, response.status)
    return response.status


def main(url: str, requests: str = "100") -> None:
    with ExitStack() as cleanup:
        database = cleanup.enter_context(closing(Database(url)))
        database.migrate()
        with database.read() as connection:
            known = rooms.every(connection)
        room = publish(database, known[0].id if known else synthetic.fill(database, history="world_readable"))
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        matrix = {"homeserver": "http://127.0.0.1", "user_id": synthetic.BOT}
        server = ConsoleProcess(folder, matrix=matrix, storage={"url": url})
        server.sections["web"]["publish"] = True
        server.write_config()
        server.launch()
        cleanup.callback(server.stop)
        server.wait_until_ready()
        client, baseline = HTTPConnection("127.0.0.1", server.port), 0.0

        def timed(address: str) -> float:
            """A request that is refused is sent again."""
            while True:
                started = time.perf_counter()
                if fetch(client, address) == 200:
                    return 1000 * (time.perf_counter() - started)

        print(f"{'':24}{'first ms':>10}{'median ms':>10}{'p95 ms':>8}{'p95 / baseline':>16}")
        kinds = {"baseline (/healthz)": lambda: "/healthz"} | addresses(room, random.Random(3))
        for name, address in kinds.items():
            first, *times = (timed(address()) for _ in range(int(requests) + 1))
            median, slow = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
            baseline = baseline or slow
            print(f"{name:24}{first:10.0f}{median:10.1f}{slow:8.1f}{slow / baseline:16.0f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
