"""Times every page of the console over HTTP, as a moderator of a room with a million invented messages.

python -m benchmarks.console sqlite:////tmp/large.db [REQUESTS] [KIND]

An empty database is filled first. /healthz, which does one trivial query, is the baseline.
"""

import random
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, timedelta
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

from sqlalchemy import update

from benchmarks import synthetic
from benchmarks.synthetic import BOT, MODERATOR, USERS, WORDS
from bot.cli.demo.processes import ConsoleProcess
from bot.core.config import load_config
from bot.core.services import Services
from bot.threads.corrections import Corrector, Via
from bot.threads.views import view_of
from bot.web.guard import COOKIE
from models.measures.satisfaction import BadCase
from storage import corrections, credentials, posts, ratings, rooms, tables
from storage.credentials import CredentialKind
from storage.database import Connection
from storage.rooms import Room
from storage.visibility import OPERATOR

RATED_THREADS = 2500
"""Each gets two ratings, and every fifth a correction."""
_TOUCH_LATEST = (
    update(tables.threads).where(tables.threads.c.room_id == 1).values(revision=tables.threads.c.revision + 1)
)


def rate_and_correct(connection: Connection, services: Services, room: Room) -> None:
    chance = random.Random(2)
    corrector = Corrector(connection, services, room.id, MODERATOR, Via.CONSOLE)
    for count, number in enumerate(sorted(chance.sample(range(1, room.next_thread), RATED_THREADS))):
        view = view_of(connection, services.analyser, room.id, number, OPERATOR)
        assert view
        shown, moment = {each.position: False for each in view.messages}, view.messages[-1].message.time
        about = {"room_id": room.id, "thread": number, "model": f"model-{count // 1000}"}
        post = posts.add(connection, f"rated-{number}", BOT, shown, **about)
        for user in chance.sample(USERS, 2):
            value = chance.choice((1, 2, 3, 4, 4, 4, 5, 5, 5, 5))
            case = chance.choice(list(BadCase)).value if value <= ratings.LOW else None
            given = ratings.Scale.GROUPING, value, moment + chance.uniform(1, 600), case or "", case
            ratings.vote(connection, f"${number}-{user}", post, user, *given)
        if count % 5 == 0 and len(view.messages) > 1:
            corrector.split(number, [view.messages[-1].message.id])


def addresses(room: Room, chance: random.Random) -> dict[str, Callable[[], str]]:
    """For each kind of page, a maker of addresses that differ each time."""

    def word() -> str:
        """As often a common word as a rare one."""
        return WORDS[int(len(WORDS) ** chance.random()) - 1]

    def day() -> date:
        return date.today() - timedelta(chance.randrange(340))

    def dates() -> str:
        last = day()
        return f"since={last - timedelta(chance.choice((0, 7, 90)))}&until={last}"

    def person() -> str:
        user = chance.choice(USERS)
        return f"person={quote(chance.choice((user, user[1:].partition(':')[0])))}"

    def state() -> str:
        return f"state={chance.choice(('unanswered', 'answered', 'resolved', 'discussion'))}"

    def position() -> int:
        return chance.randrange(rooms.first_live_position(room.id), room.next_position)

    def number() -> int:
        return chance.randrange(1, room.next_thread)

    at = f"/rooms/{room.id}"
    return {
        "baseline (/healthz)": lambda: "/healthz",
        "check for changes": lambda: f"{at}/fingerprint",
        "rooms": lambda: "/",
        "threads, any page": lambda: f"{at}/threads?cursor=0_{position()}",
        "threads by state": lambda: f"{at}/threads?{state()}",
        "threads by person": lambda: f"{at}/threads?{person()}",
        "threads by dates": lambda: f"{at}/threads?{dates()}",
        "search, one word": lambda: f"{at}/threads?q={word()}",
        "search, three words": lambda: f"{at}/threads?q={word()}+{word()}+{word()}",
        "search and state": lambda: f"{at}/threads?q={word()}&{state()}",
        "search and person": lambda: f"{at}/threads?q={word()}&{person()}",
        "search and dates": lambda: f"{at}/threads?q={word()}&{dates()}",
        "search, every filter": lambda: f"{at}/threads?q={word()}+{word()}&{dates()}&{person()}&{state()}",
        "a thread": lambda: f"{at}/threads/{number()}",
        "braid": lambda: f"{at}/braid?before={position()}",
        "braid at a date": lambda: f"{at}/braid?date={day()}",
        "unanswered": lambda: f"{at}/unanswered?days={chance.choice((7, 30, 'all'))}",
        "to review": lambda: f"{at}/review?because={chance.choice(('', 'ratings', 'links'))}",
        "satisfaction": lambda: f"{at}/satisfaction?days={chance.choice((7, 30, 90, 'all'))}",
        "corrections": lambda: f"{at}/corrections",
        "model": lambda: f"{at}/model",
        "API: threads": lambda: f"/api/v1{at}/threads?cursor=0_{position()}",
        "API: 200 messages": lambda: f"/api/v1{at}/messages?limit=200&cursor=0_{position()}",
        "API: ratings": lambda: f"/api/v1{at}/ratings",
    }


def prepare(services: Services) -> tuple[Room, dict[str, str]]:
    """The room, and the headers of its moderator."""
    database = services.database
    with database.read() as connection:
        empty = not rooms.every(connection)
    if empty:
        synthetic.fill(database)
    with database.write() as connection:
        room = rooms.every(connection)[0]
        if not corrections.last_id(connection, room.id):
            rate_and_correct(connection, services, room)
            if not database.file:
                connection.exec_driver_sql("ANALYZE")
        session = credentials.issue(connection, CredentialKind.SESSION, MODERATOR, 3600)
        token = credentials.issue(connection, CredentialKind.TOKEN, MODERATOR, 3600)
    return room, {"Cookie": f"{COOKIE}={session}", "Authorization": f"Bearer {token}"}


def main(url: str, requests: str = "100", only: str = "") -> None:
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory()))
        matrix = {"homeserver": "http://127.0.0.1", "user_id": BOT}
        console = ConsoleProcess(folder, matrix=matrix, storage={"url": url})
        services = cleanup.enter_context(Services(load_config(console.config_file)))
        room, headers = prepare(services)
        console.launch()
        cleanup.callback(console.stop)
        console.wait_until_ready()
        client, baseline = HTTPConnection("127.0.0.1", console.port), 0.0

        def fetch(address: str) -> float:
            # As after an edit, so that the console's cache holds no summary of the latest threads.
            with services.database.write() as connection:
                connection.execute(_TOUCH_LATEST.where(tables.threads.c.number > room.next_thread - 500))
            started = time.perf_counter()
            client.request("GET", address, headers=headers)
            response = client.getresponse()
            response.read()
            assert response.status == 200, (address, response.status)
            return 1000 * (time.perf_counter() - started)

        print(f"{'':24}{'median ms':>10}{'p95 ms':>8}{'p95 / baseline':>16}")
        for name, address in addresses(room, random.Random(3)).items():
            if not baseline or only in name:
                # The first request compiles the page's template and queries.
                times = [fetch(address()) for _ in range(int(requests) + 1)][1:]
                slow = statistics.quantiles(times, n=20, method="inclusive")[-1]
                baseline = baseline or slow
                print(f"{name:24}{statistics.median(times):10.1f}{slow:8.1f}{slow / baseline:16.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
