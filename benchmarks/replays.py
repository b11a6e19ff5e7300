"""Replays logs as flat chat, to judge suggestions and the catch-up. Without logs, the chat is invented."""

import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import click

from benchmarks.common import EXISTING, cpu, new_database, offline, write_log
from benchmarks.filling import append
from bot.commands.catchup import PAGE
from bot.history.readers import read_log
from bot.search.faq import COMPARED, faq_entries, repeated_questions
from bot.search.repeats import new_question, suggestions_for
from bot.threads.catchup import Since, missed_threads
from bot.threads.refresh import read_threads, save_refreshed
from bot.threads.views import ThreadView, views_of
from models.message import Message
from models.search.sameness import SAME
from models.text import DAY
from models.threader import thread_log
from storage import rooms, search, threads
from storage.ids import ThreadNumber
from storage.visibility import OPERATOR

_DAYS_BEFORE = 3
_QUIET_SECONDS = 3600
"""A thread is indexed once it has been quiet for this long, which spares reading it after every message."""


main = click.Group(help=__doc__)


@cache
def flat_log(path: Path) -> list[Message]:
    return [replace(message, thread=None) for message in read_log(str(path))]


@main.command()
@click.argument("log", required=False, type=EXISTING)
@click.option("--size", type=int, help="Only the first so many messages.")
@click.option("--least", default=SAME)
def suggestions(log: Path | None, size: int | None, least: float) -> None:
    """Each suggestion that `!suggest on` would make, and then the FAQ, as JSON Lines. Nothing is rated."""
    chat, questions, served = flat_log(log or write_log(size or 1000))[:size], set[str](), set[str]()
    with offline(new_database()) as services, services.database.write() as connection:
        room_id = rooms.create(connection, "replay").id
        placed, threading = cpu(lambda: list(thread_log(services.model, chat)))
        start = time.process_time()
        for each in placed:
            append(connection, room_id, None, [each], "world_readable")
            waiting = search.next_unindexed(connection, 500)
            if quiet := [row for row in waiting if row.last_time < each.message.time - _QUIET_SECONDS]:
                save_refreshed(connection, read_threads(connection, services, quiet))
            view = new_question(
                connection, services, threads.numbered(connection, room_id, [ThreadNumber(each.thread)])[0]
            )
            if not view or (first_id := view.messages[0].message.id) in served:
                continue
            questions.add(first_id)
            for found in suggestions_for(connection, services, room_id, view, least)[:1]:
                served.add(first_id)
                row = {
                    "id": each.message.id,
                    "answer_id": found.answer.message.id,
                    "similarity": round(found.similarity, 3),
                    "asked": [stored.message.text for stored in view.messages],
                    "earlier": found.question.text,
                    "answer": found.answer.text,
                }
                print(json.dumps(row), flush=True)
        save_refreshed(connection, read_threads(connection, services, search.next_unindexed(connection, 500)))

        def read(numbers: Iterable[ThreadNumber]) -> list[ThreadView]:
            return list(views_of(connection, services.analyser, room_id, list(numbers), OPERATOR).values())

        groups = repeated_questions(connection, services, threads.Sight(room_id, OPERATOR, {}), 0)
        for entry in faq_entries(groups, (), read):
            print(json.dumps({"faq": [view.asked.message.text for view in read(entry.threads[:COMPARED])]}))
    click.echo(f"{len(chat)} messages, {len(questions)} questions, {len(served)} suggestions", err=True)
    click.echo(
        f"The replay takes {(time.process_time() - start) / threading:.1f}× the time of threading", err=True
    )


@main.command()
@click.argument("data", required=False, type=EXISTING)
@click.option("--labels", type=EXISTING, default=Path(__file__).with_name("must_not_miss.jsonl"))
@click.option("--size", default=20, help="Labelled days.")
@click.option("--page", default=PAGE)
def catchup(data: Path | None, labels: Path, size: int, page: int) -> None:
    """How much of what a member must not miss is on the first page, beside a ranking by size.

    Each line of the labels names a log in DATA, a day in UTC, and the ids of the messages that matter on it.
    """
    days = list(map(json.loads, labels.read_text().splitlines()))[:size]
    if not data:
        data, first = (log := write_log(100 * size)).parent, flat_log(log)[0]
        days = [
            {
                "file": log.name,
                "day": time.strftime("%F", time.gmtime(first.time)),
                "labels": {first.id: "fault"},
            }
        ]
    total, found, threading, ranking = Counter[str](), Counter[tuple[str, str]](), 0.0, 0.0
    with offline(new_database()) as services, services.database.write() as connection:
        for day in days:
            start = datetime.fromisoformat(day["day"]).replace(tzinfo=UTC).timestamp()
            chat = [
                each
                for each in flat_log(data / day["file"])
                if -_DAYS_BEFORE * DAY <= each.time - start < DAY
            ]
            room_id, began = rooms.create(connection, "replay").id, time.process_time()
            placed = list(thread_log(services.model, chat))
            threading += time.process_time() - began
            append(connection, room_id, None, placed)
            latest = threads.latest(
                connection, threads.Sight(room_id, OPERATOR, {}), len(placed), after_time=start
            )
            missed, seconds = cpu(
                missed_threads, connection, services.analyser, room_id, OPERATOR, Since(time=start)
            )
            ranking += seconds
            by_size = sorted(latest, key=lambda each: -each.size)
            pages = {
                "by size": [each.number for each in by_size[:page]],
                "catch-up": [each.number for each in missed[:page]],
            }
            thread_of = {each.message.id: each.thread for each in placed}
            for message, kind in day["labels"].items():
                for group in ("all", kind, str(Path(day["file"]).parent)):
                    total[group] += 1
                    found[group, "at random"] += round(1000 * min(1, page / len(latest)))
                    found.update(
                        (group, name) for name, shown in pages.items() if thread_of.get(message) in shown
                    )
    for group, count in sorted(total.items()):
        shares = [f"{name} {found[group, name]} ({found[group, name] / count:.0%})" for name in pages]
        print(
            f"{group:14} of {count:3}:",
            *shares,
            f"at random {found[group, 'at random'] / count / 1000:.0%}",
            sep="   ",
        )
    print(f"Ranking takes {ranking / threading:.1f}× the time of threading")


if __name__ == "__main__":
    main()
