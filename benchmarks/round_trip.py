"""From sending `!thread` to seeing its answer, beside a bare matrix-nio echo bot on the same Synapse.

python -m benchmarks.round_trip [ROUNDS]
"""

import asyncio
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable

import nio

from bot.cli.demo import stage
from bot.cli.demo.person import Person
from bot.cli.demo.script import CHAT
from bot.core.json_fields import list_at


def echo(url: str, user: str, token: str) -> None:
    async def run() -> None:
        client = nio.AsyncClient(url, user)
        client.user_id, client.access_token = user, token

        async def answer(room: nio.MatrixRoom, said: nio.RoomMessageText) -> None:
            await client.room_send(room.room_id, "m.room.message", {"msgtype": "m.notice", "body": said.body})

        client.add_event_callback(answer, nio.RoomMessageText)
        await client.sync_forever(30_000)

    asyncio.run(run())


def round_trip(person: Person, room: str, bot: str, command: str = "!thread") -> float:
    # Long enough for the reactions that follow a summary, which would otherwise slow the echo bot's turn.
    time.sleep(0.3)
    since = person.call("GET", "sync", filter='{"room":{"rooms":[]}}')["next_batch"]
    start = time.perf_counter()
    person.say(room, command)
    while True:
        sync = person.call("GET", "sync", since=since, timeout=30_000)
        events = list_at(sync, "rooms", "join", room, "timeline", "events")
        if any((each["sender"], each["type"]) == (bot, "m.room.message") for each in events):
            return 1000 * (time.perf_counter() - start)
        since = sync["next_batch"]


def main(rounds: int = 100) -> None:
    with stage() as ready:
        parrot, asker = Person(ready.synapse, "echo"), ready.people["Maya"]
        other = ready.visitor.create_room(preset="public_chat")
        for person in ready.people.values():
            person.join(other)
        for line in CHAT:
            ready.people[line.speaker].say(ready.room, line.text)
        parrot.join(other)
        process = multiprocessing.Process(
            target=echo, args=(ready.synapse.url, parrot.id, parrot.token), daemon=True
        )
        process.start()
        places = {"echo bot": (other, parrot.id), "!thread": (ready.room, "@unbraid:localhost")}

        def measure(label: str, prepare: Callable[[], None]) -> None:
            times = []
            for _ in range(rounds + 5):
                prepare()
                # In turns, so that a busy machine slows both alike.
                times.append([round_trip(asker, *place) for place in places.values()])
            medians = [statistics.median(column) for column in zip(*times[5:], strict=True)]
            for name, median in zip(places, medians, strict=True):
                print(f"{label:9}{name:9} median {median:5.1f} ms   {median / medians[0]:.2f}x", flush=True)

        measure("at rest", lambda: None)
        process.kill()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
