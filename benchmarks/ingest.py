"""Events a second from sync responses into SQLite, and memory with a thousand active rooms.

python -m benchmarks.ingest speed [EVENTS.jsonl]   # recorded Matrix events, or else invented ones
python -m benchmarks.ingest memory
python -m benchmarks.ingest redactions             # a wave of spam is stored, and then redacted
"""

import asyncio
import json
import random
import resource
import sys
import time
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.synthetic import BOT, USERS, chat
from bot.core.config import Config
from bot.core.json_fields import Json
from bot.core.services import Services, Signals
from bot.ingest.events import MessageEvent, read_event
from bot.matrix.homeserver import Homeserver
from bot.matrix.receiver import Receiver
from bot.threads.refresh import read_threads, refresh_all
from models.threader import HISTORY, thread_log
from storage import accounts, analyses, messages, rooms, threads
from storage.database import chunks
from storage.ids import RoomId
from storage.messages import StoredMessage

ROOMS, EVENTS_EACH = 200, 100


def offline(url: str) -> Services:
    """A bot that is handed its syncs, and never connects."""
    matrix = {"homeserver": "http://127.0.0.1:1", "user_id": BOT}
    services = Services(Config.model_validate({"matrix": matrix, "storage": {"url": url}}))
    services.transact(lambda connection: accounts.register(connection, BOT, 0))
    return services


def receiver_for(services: Services) -> Receiver:
    return Receiver(services, Homeserver(services.config.matrix), None, Signals())


def response(timelines: dict[str, list[Json]]) -> str:
    joined = {room: {"timeline": {"events": events}} for room, events in timelines.items()}
    return json.dumps({"next_batch": f"s{time.monotonic_ns()}", "rooms": {"join": joined}})


def event(sender: str, kind: str, content: Json, **more: Any) -> Json:
    made = {"event_id": f"${random.getrandbits(172):043x}", "origin_server_ts": int(time.time() * 1000)}
    return {**made, "sender": sender, "type": kind, "content": content, **more}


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


async def speed(folder: str, recording: str | None = None) -> None:
    if recording:
        lines = map(json.loads, Path(recording).read_text().splitlines())
        spoken = [raw for raw in lines if "state_key" not in raw]
        starts = (random.Random(n).randrange(len(spoken) - EVENTS_EACH) for n in range(ROOMS))
        streams = [spoken[start : start + EVENTS_EACH] for start in starts]
    else:
        streams = [list(islice(invented(n), EVENTS_EACH)) for n in range(ROOMS)]
    count = ROOMS * EVENTS_EACH
    for each in (20, 5, 1):
        with offline(f"sqlite:///{folder}/{each}.db") as services:
            receiver = receiver_for(services)
            await receiver.store(json.loads(response({f"!{n}": opening() for n in range(ROOMS)})))
            cuts = range(0, EVENTS_EACH, each)
            syncs = [
                response({f"!{n}": events[at : at + each] for n, events in enumerate(streams)}) for at in cuts
            ]
            wall, start = time.perf_counter(), time.process_time()
            for sync in syncs:
                await receiver.store(json.loads(sync))
            wall, stored = time.perf_counter() - wall, time.process_time() - start
            refresh_all(services)
            settled = time.process_time() - start
            for events in streams:
                list(
                    thread_log(
                        services.model,
                        [e.message for e in map(read_event, events) if isinstance(e, MessageEvent)],
                    )
                )
            model = time.process_time() - start - settled
        print(
            f"{each:2} events a room in each sync: {count / stored:,.0f} events/s of CPU"
            f" ({count / wall:,.0f} by the clock, {count / settled:,.0f} with thread states),"
            f" {stored / model:.1f}x the model alone"
        )


async def redactions(folder: str) -> None:
    for count, each in product((100, 300, 900), (100, 1)):
        with offline(f"sqlite:///{folder}/spam-{count}-{each}.db") as services:
            receiver, wave = receiver_for(services), spam(count)
            await receiver.store(json.loads(response({"!0": opening()})))
            costs = []
            for events in (wave, [redaction_of(raw) for raw in wave]):
                start = time.process_time()
                for some in chunks(events, each):
                    await receiver.store(json.loads(response({"!0": list(some)})))
                costs.append(1000 * (time.process_time() - start) / count)
            with services.database.read() as connection:
                assert sum(stored.erased for stored in messages.every(connection, RoomId(1))) == count
        print(
            f"{count} messages, {each:3} in each sync: {costs[0]:.2f} ms of CPU to store one,"
            f" {costs[1]:.2f} ms to redact it ({costs[1] / costs[0]:.1f}x)"
        )


def spam(count: int) -> list[Json]:
    """Messages of one thread."""
    thread = {"m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}}
    contents = ({"msgtype": "m.text", "body": f"Buy cheap coins now, offer {n}!"} for n in range(count))
    return [event(USERS[1], "m.room.message", content | thread) for content in contents]


def redaction_of(raw: Json) -> Json:
    return event(USERS[0], "m.room.redaction", {"redacts": raw["event_id"]})


async def memory(folder: str, active: int = 1000) -> None:
    import bot.cli.startup.runner  # noqa: F401 - all that a running bot has loaded

    with offline(f"sqlite:///{folder}/memory.db") as services:
        receiver = receiver_for(services)
        for n in range(active):
            await receiver.store(json.loads(response({f"!{n}": opening()})))
            with services.database.write() as connection:
                room = rooms.lock(connection, n + 1)
                said = enumerate(islice(chat(n, 0, f"$old{n}", USERS[:20]), HISTORY), room.next_position)
                batch = [
                    StoredMessage(threaded, at, threaded.message.sender, "shared", n + 1)
                    for at, threaded in said
                ]
                messages.add(connection, batch, "synthetic")
                threads.grow(connection, batch)
                counters = {"next_thread": HISTORY, "next_sequence": HISTORY}
                rooms.change(connection, room.id, next_position=room.next_position + HISTORY, **counters)
        # A running bot has both transformers loaded.
        with services.database.read() as connection:
            read_threads(connection, services, analyses.stale(connection, 8))
        before = _megabytes()
        for first in range(0, active, 50):
            timelines = {f"!{n}": list(islice(invented(n), 30)) for n in range(first, first + 50)}
            await receiver.store(json.loads(response(timelines)))
        # The worst order: each room speaks just after its window was dropped.
        start = time.process_time()
        for n in range(active):
            await receiver.store(json.loads(response({f"!{n}": [next(invented(active + n))]})))
        cold = 1000 * (time.process_time() - start) / active
        print(f"{active} active rooms, {len(services.threaders)} in memory: peak {_megabytes():.0f} MB")
        print(f"{before:.0f} MB with no room in memory; {cold:.0f} ms for a message that rebuilds its window")


def _megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        others = {"memory": memory, "redactions": redactions}
        asyncio.run(speed(scratch, *sys.argv[2:]) if sys.argv[1] == "speed" else others[sys.argv[1]](scratch))
