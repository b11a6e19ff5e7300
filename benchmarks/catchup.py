"""How much of what a member must not miss is on the catch-up's first page, beside a ranking by size.

python -m benchmarks.catchup DATA_FOLDER [--labels FILE] [--page N]

Each line of the labels names a log, a day in UTC, and the ids of the messages that matter on it.
"""

import json
import tempfile
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import click

from benchmarks.ingest import offline
from bot.commands.catchup import PAGE
from bot.core.services import Services
from bot.history.readers import read_log
from bot.threads.catchup import Since, missed_threads
from models.message import Message
from models.text import DAY
from models.threader import thread_log
from storage import messages, rooms, threads
from storage.ids import Position
from storage.messages import StoredMessage
from storage.visibility import OPERATOR

_DAYS_BEFORE = 3


@cache
def flat_log(path: Path) -> list[Message]:
    return [replace(message, thread=None) for message in read_log(str(path))]


def rankings(services: Services, log: list[Message], start: float) -> dict[str, list[set[str]]]:
    """The ids in each of a day's threads, in the order of each ranking."""
    chat = [each for each in log if start - _DAYS_BEFORE * DAY <= each.time < start + DAY]
    with services.database.write() as connection:
        room = rooms.create(connection, "replay")
        placed = enumerate(thread_log(services.model, chat), rooms.first_live_position(room.id))
        stored = [
            StoredMessage(each, Position(at), each.message.sender, "shared", None) for at, each in placed
        ]
        messages.add(connection, stored, "replay")
        threads.grow(connection, stored)
        latest = threads.latest(connection, room.id, OPERATOR, len(stored), after_time=start)
        missed = missed_threads(connection, services.analyser, room.id, OPERATOR, Since(time=start))
    orders = {
        "by size": [each.number for each in sorted(latest, key=lambda each: -each.size)],
        "catch-up": [each.number for each in missed],
    }
    return {
        name: [{each.message.id for each in stored if each.thread == number} for number in order]
        for name, order in orders.items()
    }


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--labels", type=click.Path(path_type=Path), default=Path(__file__).with_name("must_not_miss.jsonl")
)
@click.option("--page", default=PAGE)
def main(data: Path, labels: Path, page: int) -> None:
    total, found = Counter[str](), Counter[tuple[str, str]]()
    chance = Counter[str]()
    with tempfile.TemporaryDirectory() as folder, offline(f"sqlite:///{folder}/replay.db") as services:
        for day in map(json.loads, labels.read_text().splitlines()):
            start = datetime.fromisoformat(day["day"]).replace(tzinfo=UTC).timestamp()
            ranked = rankings(services, flat_log(data / day["file"]), start)
            for message, kind in day["labels"].items():
                for group in ("all", kind, str(Path(day["file"]).parent)):
                    total[group] += 1
                    chance[group] += round(1000 * min(1, page / len(ranked["by size"])))
                    for name, order in ranked.items():
                        found[group, name] += any(message in ids for ids in order[:page])
    for group, count in sorted(total.items()):
        shares = [f"{name} {found[group, name]} ({found[group, name] / count:.0%})" for name in ranked]
        print(
            f"{group:14} of {count:3}:", *shares, f"at random {chance[group] / count / 1000:.0%}", sep="   "
        )


if __name__ == "__main__":
    main()
