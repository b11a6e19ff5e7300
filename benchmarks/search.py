"""How well search finds questions that are asked again, and how quick it is in a large room.

python -m benchmarks.search rewordings DATA   # DATA holds the corpora that the model card lists
python -m benchmarks.search speed DATABASE_URL [--messages N]   # an empty database is filled first

`rewordings.jsonl` points to 200 questions, each with a rewording that a language model wrote.
"""

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import groupby
from pathlib import Path

import click

from benchmarks.ingest import offline
from benchmarks.synthetic import USERS, WORDS
from bot.cli.demo.processes import BotProcess
from bot.core.services import Services
from bot.search.findings import Finding, finding_of
from bot.search.query import Search
from bot.threads.views import views_of
from storage import messages, rooms, speakers
from storage.browsing import Filter
from storage.database import Connection
from storage.ids import RoomId
from storage.visibility import OPERATOR, Viewer

_SHOWN = 4
_ROUNDS = 200
_YEAR = 365 * 86_400


def find(
    connection: Connection, services: Services, room_id: RoomId, viewer: Viewer, wanted: Filter
) -> list[Finding]:
    """All the work of a search, up to the quotes that it shows."""
    search = Search(connection, services, viewer, wanted)
    matches = search.matches(room_id, _SHOWN)
    views = views_of(connection, services.analyser, room_id, [each.thread for each in matches], viewer)
    return [finding_of(views[each.thread], each, search.query.terms) for each in matches]


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--keep", type=click.Path(path_type=Path), help="A folder in which the imported rooms stay.")
def rewordings(data: Path, keep: Path | None) -> None:
    asked = [
        json.loads(line) for line in Path(__file__).with_name("rewordings.jsonl").read_text().splitlines()
    ]
    ranks: dict[str, list[int | None]] = {}
    with tempfile.TemporaryDirectory() as temporary:
        for file, rows in groupby(sorted(asked, key=lambda row: row["file"]), lambda row: row["file"]):
            folder = (keep or Path(temporary)) / Path(file).stem
            url, login = (
                f"sqlite:///{folder}/room.db",
                {"homeserver": "http://127.0.0.1:1", "user_id": "@bot:x"},
            )
            if not folder.exists():
                config = BotProcess(folder, matrix=login, storage={"url": url}).config_file
                command = [sys.executable, "-m", "bot", "import", data / file, "--config", config]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            with offline(url) as services, services.database.read() as connection:
                [room] = rooms.every(connection)
                for row in rows:
                    wanted = messages.threads_of(connection, room.id, [row["id"]])[row["id"]]
                    found = find(connection, services, room.id, OPERATOR, Filter(words=row["query"]))
                    numbers = [each.view.number for each in found]
                    ranks.setdefault(file, []).append(numbers.index(wanted) if wanted in numbers else None)
    print("| Room | Questions | First | In four |\n" + "| --- " * 4 + "|")
    ranks["All"] = [rank for some in ranks.values() for rank in some]
    for name, own in ranks.items():
        print(
            f"| {name} | {len(own)} | {own.count(0) / len(own):.1%} | {1 - own.count(None) / len(own):.1%} |"
        )


@main.command()
@click.argument("url")
@click.option("--messages", "count", default=1_000_000)
def speed(url: str, count: int) -> None:
    chance = random.Random(1)

    def words(some: list[str], k: int) -> str:
        return " ".join(chance.choices(some, k=k))

    with offline(url) as services:
        if not services.transact(rooms.every):
            # In a process of its own, so that it does not count towards the memory.
            subprocess.run([sys.executable, "-m", "benchmarks.synthetic", url, str(count)], check=True)
        room_id = services.transact(rooms.every)[0].id
        cases: dict[str, Callable[[Connection], Filter]] = {
            "Rare words": lambda _: Filter(words=words(WORDS, 2)),
            "Common words": lambda _: Filter(words=words(WORDS[13:40], 3)),
            "A long question": lambda _: Filter(
                words=f"How do I {words(WORDS[:40], 10)} {words(WORDS[:2000], 10)}?"
            ),
            "With dates": lambda _: Filter(since=time.time() - _YEAR / 2, words=words(WORDS[13:400], 3)),
            "With a person": lambda connection: Filter(
                person=speakers.look_up(connection, room_id, USERS[1], chance.choice(USERS)),
                words=words(WORDS[13:40], 3),
            ),
        }

        def timed(case: Callable[[Connection], Filter]) -> tuple[float, float]:
            began = time.perf_counter(), time.process_time()
            with services.database.read() as connection:
                find(connection, services, room_id, chance.choice(USERS), case(connection))
            return 1000 * (time.perf_counter() - began[0]), 1000 * (time.process_time() - began[1])

        print(
            "The first search, which loads the index: {:.0f} ms, of which {:.0f} ms CPU".format(
                *timed(cases["Common words"])
            )
        )
        print("| Query | Median | p95 | p95 of CPU time |\n" + "| --- " * 4 + "|")
        for name, case in cases.items():
            elapsed, cpu = zip(*(timed(case) for _ in range(_ROUNDS)), strict=True)
            figures = (
                statistics.median(elapsed),
                *(statistics.quantiles(each, n=20)[-1] for each in (elapsed, cpu)),
            )
            print(f"| {name} | " + " | ".join(f"{each:.0f} ms" for each in figures) + " |")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
