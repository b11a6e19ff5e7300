"""How well search finds questions that are asked again, and how quick it is in a large room."""

import json
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path

import click
import numpy as np

from benchmarks.common import (
    EXISTING,
    Table,
    config_file,
    cpu,
    new_database,
    offline,
    peak_megabytes,
    scratch,
    write_log,
)
from benchmarks.filling import large_room
from bot.commands.understanding import understand
from bot.core.services import Services
from bot.history.readers import read_log
from bot.search.findings import Finding, findings_of
from bot.search.query import Search
from bot.threads.views import views_of
from models.search.encoder import shipped_encoder
from models.search.terms import plain_words
from storage import messages, rooms, speakers
from storage.browsing import Filter
from storage.database import Connection
from storage.ids import RoomId, ThreadNumber
from storage.visibility import OPERATOR, Viewer
from tests.synthetic import USERS, WORDS

_SHOWN = 4
_YEAR = 365 * 86_400


def find(
    connection: Connection, services: Services, room_id: RoomId, viewer: Viewer, wanted: Filter
) -> list[Finding]:
    """All the work of a search, up to the quotes that it shows."""
    search = Search(connection, services, viewer, wanted)
    matches = search.matches(room_id, _SHOWN)
    views = views_of(
        connection, services.analyser, room_id, [ThreadNumber(each.thread) for each in matches], viewer
    )
    return findings_of(views, matches, search.terms, services.analyser)


main = click.Group(help=__doc__)


data_argument = click.argument("data", required=False, type=EXISTING)
keep_option = click.option("--keep", type=click.Path(path_type=Path), help="A folder for the imported rooms.")


def _lines(name: str) -> list[dict[str, str]]:
    return list(map(json.loads, Path(__file__).with_name(name).read_text().splitlines()))


def _report(data: Path, asked: Sequence[dict[str, str]], keep: Path | None) -> None:
    """Each query names a log in `data`, and the id of a message whose thread it should find."""
    ranks: dict[str, list[int | None]] = {}
    for file, rows in groupby(sorted(asked, key=lambda row: row["file"]), lambda row: row["file"]):
        folder = (keep or scratch()).absolute() / Path(file).stem
        url = f"sqlite:///{folder}/room.db"
        if not folder.exists():
            folder.mkdir(parents=True)
            command = [sys.executable, "-m", "bot", "import", data / file, "--config", config_file(url)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with offline(url) as services, services.database.read() as connection:
            [room] = rooms.every(connection)
            for row in rows:
                wanted = messages.threads_of(connection, room.id, [row["id"]])[row["id"]]
                found = find(connection, services, room.id, OPERATOR, Filter(words=row["query"]))
                numbers = [each.view.number for each in found]
                ranks.setdefault(file, []).append(numbers.index(wanted) if wanted in numbers else None)
    for name, own in {**ranks, "All": [rank for some in ranks.values() for rank in some]}.items():
        first, shown = own.count(0) / len(own), 1 - own.count(None) / len(own)
        print(f"{name}: of {len(own)} queries, {first:.1%} come first and {shown:.1%} in the first four")


@main.command()
@data_argument
@click.option("--size", default=200, help="Questions.")
@keep_option
def rewordings(data: Path | None, size: int, keep: Path | None) -> None:
    """Model-written rewordings of questions in DATA. Without DATA, invented messages look for themselves."""
    asked = _lines("rewordings.jsonl")
    if not data:
        data = (log := write_log(10 * size)).parent
        asked = [{"file": log.name, "id": each.id, "query": each.text} for each in read_log(str(log))]
    _report(data, asked[:size], keep)


@main.command()
@click.argument("logs", nargs=-1, type=EXISTING)
@click.option("--size", default=50, help="Phrases from each log.")
@keep_option
def phrases(logs: tuple[Path, ...], size: int, keep: Path | None) -> None:
    """Five words in a row that occur once in their log. Without LOGS, the chat is invented."""
    asked = []
    for log in logs or [write_log(10 * size)]:
        sources = defaultdict[str, list[str]](list)
        for message in read_log(log):
            words = plain_words(message.text)
            for start in range(len(words) - 4):
                sources[" ".join(words[start : start + 5])].append(message.id)
        once = [(words, ids[0]) for words, ids in sources.items() if len(ids) == 1]
        picked = random.Random(1).sample(once, size)
        asked += [{"file": str(log), "id": id_, "query": words} for words, id_ in picked]
    _report(Path(), asked, keep)


@main.command()
def requests() -> None:
    """Model-written messages to the bot, each with the command that should serve it."""
    rows, right = _lines("requests.jsonl"), Counter[str]()
    for row in rows:
        right[row["kind"]] += understand(row["text"], shipped_encoder())[0].name == row["kind"]
    print(f"{right.total()} of {len(rows)} get the right command: {dict(right)}")


@main.command()
@click.argument("url", required=False)
@click.option("--size", default=1_000_000, help="Messages with which an empty database is filled.")
@click.option("--rounds", default=200)
def speed(url: str | None, size: int, rounds: int) -> None:
    """Each kind of query, beside one for rare words."""
    chance = random.Random(1)

    def words(some: list[str], k: int) -> str:
        return " ".join(chance.choices(some, k=k))

    with offline(url := url or new_database()) as services:
        room_id = large_room(services.database, url, size).id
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

        _, seconds = cpu(services.transact, services.search_index.load_large_rooms)
        print(f"Loading the index, as the bot does before it serves: {seconds:.1f} s")
        print("The first search: {:.0f} ms, {:.0f} of CPU".format(*timed(cases["Common words"])))
        table = Table()
        for name, case in cases.items():
            elapsed, used = zip(*(timed(case) for _ in range(rounds)), strict=True)
            table.row(name, elapsed, f"p95 of CPU {np.percentile(used, 95):.0f}")
    print(f"Peak memory: {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    main()
