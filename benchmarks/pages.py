"""Every page of the console and the API over HTTP, as a moderator of a large room, beside /healthz."""

import random
import time
from collections.abc import Callable
from datetime import date, timedelta
from http.client import HTTPConnection
from urllib.parse import quote

import click
from sqlalchemy import update

from benchmarks.common import BOT, NO_SERVER, Table, new_database, offline, scratch
from benchmarks.filling import MODERATOR, large_room
from bot.cli.demo.processes import ConsoleProcess
from bot.core.services import Services
from bot.threads.corrections import Corrector, Via
from bot.threads.refresh import read_threads, save_refreshed
from bot.threads.views import view_of
from bot.web.discovery import THREADS_A_SITEMAP
from bot.web.guard import COOKIE
from models.measures.satisfaction import BadCase
from storage import corrections, credentials, posts, published, ratings, rooms, search, tables
from storage.credentials import CredentialKind
from storage.database import Connection
from storage.ids import ThreadNumber
from storage.rooms import Room
from storage.visibility import OPERATOR
from tests.synthetic import USERS, WORDS

_AS_IN_THE_CONSOLE = ("threads, any page", "threads by state", "threads by person", "a thread", "braid")


def rate_and_correct(connection: Connection, services: Services, room: Room) -> None:
    """Up to 2,500 threads get two ratings each, and every fifth a correction."""
    chance, numbers = random.Random(2), [ThreadNumber(n) for n in range(1, room.next_thread)]
    corrector = Corrector(connection, services, room.id, MODERATOR, Via.CONSOLE)
    for count, number in enumerate(sorted(chance.sample(numbers, min(2500, len(numbers) // 2)))):
        view = view_of(connection, services.analyser, room.id, number, OPERATOR)
        assert view
        shown, moment = {each.position: False for each in view.messages}, view.messages[-1].message.time
        post = posts.add(
            connection,
            f"rated-{number}",
            BOT,
            shown,
            room_id=room.id,
            thread=number,
            model=f"model-{count // 1000}",
        )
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
        "API: threads": lambda: f"/api/v1{at}/threads?cursor=0_{position()}",
        "API: 200 messages": lambda: f"/api/v1{at}/messages?limit=200&cursor=0_{position()}",
        "API: ratings": lambda: f"/api/v1{at}/ratings",
    }


def public_addresses(room: Room, chance: random.Random) -> dict[str, Callable[[], str]]:
    at, private = f"/archive/{room.id}", addresses(room, chance)

    def in_archive(name: str) -> Callable[[], str]:
        return lambda: private[name]().replace("/rooms/", "/archive/")

    return {
        name: in_archive(name) for name in (*_AS_IN_THE_CONSOLE, "search, one word", "search, three words")
    } | {
        "FAQ": lambda: f"{at}/faq",
        "feed": lambda: f"{at}/feed.xml",
        "sitemap": lambda: (
            f"{at}/sitemap.xml?page={chance.randint(1, room.next_thread // THREADS_A_SITEMAP or 1)}"
        ),
    }


def fetch(client: HTTPConnection, address: str, login: dict[str, str] | None = None) -> int:
    """As one of many clients behind a proxy, so that only the limit for all strangers together applies."""
    client.request(
        "GET", address, headers=login or {"X-Forwarded-For": f"198.51.100.{random.randrange(256)}"}
    )
    response = client.getresponse()
    response.read()
    assert response.status in (200, 429), (address, response.status)
    return response.status


def log_in(connection: Connection, services: Services, room: Room) -> dict[str, str]:
    """The headers of the moderator of a room that has ratings and corrections."""
    if not corrections.last_id(connection, room.id):
        rate_and_correct(connection, services, room)
        if not services.database.file:
            connection.exec_driver_sql("ANALYZE")
    session = credentials.issue(connection, CredentialKind.SESSION, MODERATOR, 3600)
    token = credentials.issue(connection, CredentialKind.TOKEN, MODERATOR, 3600)
    return {"Cookie": f"{COOKIE}={session}", "Authorization": f"Bearer {token}"}


@click.command(help=__doc__)
@click.argument("url", required=False)
@click.option("--size", default=1_000_000, help="Messages with which an empty database is filled.")
@click.option("--rounds", default=100)
@click.option("--public", is_flag=True, help="The public archive instead. It needs a database of its own.")
@click.option("--only", default="", help="The kinds of page whose name has these words.")
def main(url: str | None, size: int, rounds: int, public: bool, only: str) -> None:
    context, url, login = click.get_current_context(), url or new_database(), None
    services = context.with_resource(offline(url))
    room = large_room(services.database, url, size, "world_readable" if public else "shared")
    with services.database.write() as connection:
        if public:
            published.change(connection, room.id, is_published=True)
        else:
            login = log_in(connection, services, room)
    # Until then, each search would read the corrected threads itself.
    with services.database.write() as connection:
        while unindexed := search.next_unindexed(connection, 100):
            save_refreshed(connection, read_threads(connection, services, unindexed))
    server = ConsoleProcess(scratch(), matrix=NO_SERVER, storage={"url": url})
    server.sections["web"]["publish"] = public
    server.write_config()
    server.launch()
    context.call_on_close(server.stop)
    server.wait_until_ready()
    client, table, thread = HTTPConnection("127.0.0.1", server.port), Table(), tables.threads.c
    touch = update(tables.threads).where(thread.room_id == room.id, thread.number > room.next_thread - 500)

    def timed(address: str) -> float:
        if login:
            # As after an edit, so that the console's cache holds no summary of the latest threads.
            with services.database.write() as connection:
                rooms.lock(connection, room.id)
                connection.execute(touch.values(revision=thread.revision + 1))
        started = time.perf_counter()
        while fetch(client, address, login) != 200:
            started = time.perf_counter()
        return 1000 * (time.perf_counter() - started)

    kinds = (public_addresses if public else addresses)(room, random.Random(3))
    for name, address in {"/healthz": lambda: "/healthz", **kinds}.items():
        if name == "/healthz" or only in name:
            # The first request compiles the page's template and queries.
            first, *times = (timed(address()) for _ in range(rounds + 1))
            table.row(name, times, f"first {first:.0f}")


if __name__ == "__main__":
    main()
