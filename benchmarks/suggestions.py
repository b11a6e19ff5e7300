"""Replays a log in order, and prints each suggestion that `!suggest on` would make, as JSON Lines.

python -m benchmarks.suggestions LOG [--first N] [--least SIMILARITY]

No limit of rate applies, and nobody rates. The totals go to standard error.
"""

import json
import tempfile
from dataclasses import replace

import click

from benchmarks.ingest import offline
from bot.core.services import Services
from bot.history.readers import read_log
from bot.search.repeats import LEAST_SIMILARITY, new_question, suggestions_for
from bot.threads.refresh import index_thread
from models.message import ThreadedMessage
from models.threader import thread_log
from storage import messages, rooms, search, threads
from storage.database import Connection
from storage.ids import Position, RoomId
from storage.messages import StoredMessage
from storage.visibility import OPERATOR

_QUIET_SECONDS = 3600
"""A thread is indexed once it has been quiet for this long, which spares reading it after every message."""


def store(connection: Connection, services: Services, threaded: ThreadedMessage, position: Position) -> None:
    stored = StoredMessage(threaded, position, threaded.message.sender, "world_readable", None)
    messages.add(connection, [stored], "replay")
    threads.grow(connection, [stored])
    # Threads are only indexed here. The few summaries that a suggestion needs are made when it is looked for.
    room_id, encoder = rooms.room_at(position), services.search_index.encoder
    quiet = [
        each
        for each in search.next_unindexed(connection, 500)
        if each.last_time < stored.message.time - _QUIET_SECONDS
    ]
    if quiet:
        held = messages.of_threads(connection, room_id, [row.number for row in quiet], OPERATOR)
        search.save(
            connection,
            room_id,
            {row.number: index_thread(row, held[row.number], encoder, {}) for row in quiet},
        )


@click.command(help=__doc__)
@click.argument("log", type=click.Path(exists=True))
@click.option("--first", type=int)
@click.option("--least", default=LEAST_SIMILARITY)
def main(log: str, first: int | None, least: float) -> None:
    chat = [replace(message, thread=None) for message in read_log(log)[:first]]
    questions, served = set[str](), set[str]()
    with (
        tempfile.TemporaryDirectory() as folder,
        offline(f"sqlite:///{folder}/replay.db") as services,
        services.database.write() as connection,
    ):
        room_id: RoomId = rooms.create(connection, "replay").id
        for position, each in enumerate(thread_log(services.model, chat), rooms.first_live_position(room_id)):
            store(connection, services, each, Position(position))
            view = new_question(connection, services, threads.numbered(connection, room_id, [each.thread])[0])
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
    click.echo(f"{len(chat)} messages, {len(questions)} questions, {len(served)} suggestions", err=True)


if __name__ == "__main__":
    main()
