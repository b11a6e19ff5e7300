"""The way from a sync response into SQLite: its speed, its memory and the cost of redactions."""

import asyncio
import json
import random
import time
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice, product
from pathlib import Path

import click

from benchmarks.common import (
    BOT,
    EXISTING,
    cpu,
    event,
    new_database,
    offline,
    peak_megabytes,
    receiver_for,
    response,
)
from benchmarks.filling import append
from bot.core.json_fields import Json
from bot.ingest.events import MessageEvent, read_event
from bot.matrix.receiver import Receiver
from bot.threads.refresh import read_threads, refresh_all
from models.threader import HISTORY, thread_log
from storage import analyses, messages
from storage.database import chunks
from storage.ids import MatrixRoomKey, RoomId
from tests.synthetic import USERS, chat

EVENTS_EACH = 100

main = click.Group(help=__doc__)


def store(receiver: Receiver, syncs: Iterable[str]) -> float:
    """CPU seconds."""

    async def run() -> None:
        for sync in syncs:
            await receiver.store(json.loads(sync))

    return cpu(lambda: asyncio.run(run()))[1]


def opening() -> list[Json]:
    create = event(USERS[0], "m.room.create", {"room_version": "12"}, state_key="")
    return [
        create,
        *(event(u, "m.room.member", {"membership": "join"}, state_key=u) for u in [*USERS[:20], BOT]),
    ]


def invented(seed: int) -> Iterator[Json]:
    """Chat in which a tenth of the messages are replies, 3% are edited and 1% redacted."""
    chance = random.Random(seed)
    for threaded in chat(seed, time.time() - 10**6, users=USERS[:20]):
        said, luck = threaded.message, chance.random()
        content: Json = {"msgtype": "m.text", "body": said.text}
        reply = {"m.relates_to": {"m.in_reply_to": {"event_id": threaded.parent}}} if luck < 0.1 else {}
        yield event(
            said.sender,
            "m.room.message",
            content | reply,
            event_id=said.id,
            origin_server_ts=int(said.time * 1000),
        )
        if luck > 0.99:
            yield event(said.sender, "m.room.redaction", {"redacts": said.id})
        elif luck > 0.96:
            change = {
                "m.new_content": {"body": said.text + " again"},
                "m.relates_to": {"rel_type": "m.replace", "event_id": said.id},
            }
            yield event(said.sender, "m.room.message", content | change)


@main.command()
@click.argument("recording", required=False, type=EXISTING)
@click.option("--size", default=200, help="Rooms, of 100 events each.")
def speed(recording: Path | None, size: int) -> None:
    """Events a second, beside the model alone. They are invented, or a RECORDING in JSON Lines."""
    if recording:
        lines = map(json.loads, recording.read_text().splitlines())
        spoken = [raw for raw in lines if "state_key" not in raw]
        starts = (random.Random(n).randrange(len(spoken) - EVENTS_EACH) for n in range(size))
        streams = [spoken[start : start + EVENTS_EACH] for start in starts]
    else:
        streams = [list(islice(invented(n), EVENTS_EACH)) for n in range(size)]
    count = size * EVENTS_EACH
    for each in (20, 5, 1):
        with offline(new_database()) as services:
            receiver = receiver_for(services)
            store(receiver, [response({f"!{n}": opening() for n in range(size)})])
            cuts = range(0, EVENTS_EACH, each)
            syncs = [
                response({f"!{n}": some[at : at + each] for n, some in enumerate(streams)}) for at in cuts
            ]
            began, stored = time.perf_counter(), store(receiver, syncs)
            wall, settled = time.perf_counter() - began, stored + cpu(refresh_all, services)[1]
            logs = (
                [e.message for e in map(read_event, some) if isinstance(e, MessageEvent)] for some in streams
            )
            start = time.process_time()
            for log in logs:
                list(thread_log(services.model, log))
            model = time.process_time() - start
        print(
            f"{each:2} events a room in each sync: {count / stored:,.0f} events/s of CPU"
            f" ({count / wall:,.0f} by the clock, {count / settled:,.0f} with thread states),"
            f" {stored / model:.1f}x the model alone"
        )


@main.command()
@click.option("--size", default=900, help="Messages in the largest wave.")
def redactions(size: int) -> None:
    """Redacting a wave of spam in one thread, beside storing it."""
    thread = {"msgtype": "m.text", "m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}}
    for count, each in product((size // 9, size // 3, size), (100, 1)):
        wave = [
            event(USERS[1], "m.room.message", thread | {"body": f"Buy cheap coins now, offer {n}!"})
            for n in range(count)
        ]
        undoing = [event(USERS[0], "m.room.redaction", {"redacts": raw["event_id"]}) for raw in wave]
        with offline(new_database()) as services:
            store(receiver := receiver_for(services), [response({"!0": opening()})])
            costs = [
                1000
                * store(receiver, (response({"!0": list(some)}) for some in chunks(events, each)))
                / count
                for events in (wave, undoing)
            ]
            with services.database.read() as connection:
                assert sum(stored.erased for stored in messages.every(connection, RoomId(1))) == count
        print(
            f"{count} messages, {each:3} in each sync: {costs[0]:.2f} ms of CPU to store one,"
            f" {costs[1]:.2f} ms to redact it ({costs[1] / costs[0]:.1f}x)"
        )


@main.command()
@click.option("--size", default=1000, help="Active rooms.")
def memory(size: int) -> None:
    """Many active rooms, beside none."""
    import_module("bot.app")  # All that a running bot has loaded.
    with offline(new_database()) as services:
        receiver = receiver_for(services)
        for n in range(size):
            store(receiver, [response({f"!{n}": opening()})])
            with services.database.write() as connection:
                append(
                    connection,
                    RoomId(n + 1),
                    MatrixRoomKey(n + 1),
                    islice(chat(n, 0, f"$old{n}", USERS[:20]), HISTORY),
                )
        # A running bot has both transformers loaded.
        with services.database.read() as connection:
            read_threads(connection, services, analyses.stale(connection, 8))
        before, groups = peak_megabytes(), chunks(range(size), 50)
        warm = store(
            receiver, (response({f"!{n}": list(islice(invented(n), 30)) for n in some}) for some in groups)
        )
        # The worst order: each room speaks just after its window was dropped.
        cold = store(receiver, (response({f"!{n}": [next(invented(size + n))]}) for n in range(size)))
        peak = peak_megabytes()
        print(f"{size} active rooms, {len(services.threaders)} in memory: peak {peak:.0f} MB,", end=" ")
        print(f"{peak / before:.2f}× the {before:.0f} MB with no room in memory")
        print(f"{1000 * cold / size:.0f} ms for a message that rebuilds its window,", end=" ")
        print(f"{30 * cold / warm:.1f}× a message of a batch")


if __name__ == "__main__":
    main()
