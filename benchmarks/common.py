"""What the benchmarks share: clocks, a table of ratios, logs, and a bot without a homeserver."""

import json
import random
import resource
import time
from collections.abc import Callable, Sequence
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ParamSpec, TypeVar

import click
import numpy as np
from sqlalchemy import create_engine, func, make_url, select, text

from bot.cli.demo.processes import BotProcess
from bot.core.config import Config
from bot.core.json_fields import Json
from bot.core.services import Services
from bot.matrix.homeserver import Homeserver
from bot.matrix.receiver import Receiver
from models.message import Message
from storage import accounts, tables
from storage.database import Database
from tests.synthetic import USERS, chat

T = TypeVar("T")
P = ParamSpec("P")

BOT = "@unbraid:localhost"
NO_SERVER = {"homeserver": "http://127.0.0.1:1", "user_id": BOT}
EXISTING = click.Path(exists=True, path_type=Path)


def cpu(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> tuple[T, float]:
    start = time.process_time()
    return work(*args, **kwargs), time.process_time() - start


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


class Table:
    """Rows of timings in milliseconds. The first row is the baseline of the others."""

    def __init__(self, title: str = "") -> None:
        self._baseline: tuple[float, float] | None = None
        print(f"{title:30}{'median':>9}{'p95':>9}{'p99':>9}{'slowest':>9}  ratios of median, p95")

    def row(self, name: str, times: Sequence[float], more: str = "") -> None:
        median, p95, *_ = figures = np.percentile(times, (50, 95, 99, 100))
        base = self._baseline = self._baseline or (median, p95)
        cells = "".join(f"{each:9.1f}" for each in figures)
        print(f"{name:30}{cells}{median / base[0]:9.2f}×{p95 / base[1]:9.2f}×  {more}", flush=True)


def scratch() -> Path:
    """A folder that lasts as long as the command."""
    return Path(click.get_current_context().with_resource(TemporaryDirectory()))


def new_database(postgres: str | None = None) -> str:
    if not postgres:
        return f"sqlite:///{scratch()}/unbraid.db"
    name, engine = (
        f"benchmark{time.time_ns()}",
        create_engine(make_url(postgres).set(drivername="postgresql+psycopg")),
    )
    with engine.begin() as connection:
        connection.execute(text(f"CREATE SCHEMA {name}"))
    engine.dispose()
    return f"{postgres}?options=-csearch_path%3D{name}"


def config_file(url: str) -> Path:
    return BotProcess(scratch(), matrix=NO_SERVER, storage={"url": url}).config_file


def count_stored(database: Database) -> int:
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.links)) or 0


def write_log(count: int, pattern: Sequence[Message] = (), rooms: int = 1) -> Path:
    """A pattern, by default invented, repeated under ids as random as Matrix's: their index's worst case."""
    pattern = pattern or [each.message for each in islice(chat(1, 0, users=USERS[:500]), min(count, 20_000))]
    chance, period = random.Random(count), pattern[-1].time - pattern[0].time + 3600
    pauses = min(1, 20 * 365 * 86_400 / (period * (count / rooms / len(pattern) + 1)))
    with (path := scratch() / "invented.jsonl").open("w") as file:
        for room, number in product(range(rooms), range(count // rooms)):
            lap, said = number // len(pattern), pattern[number % len(pattern)]
            moment = time.gmtime(1e9 + pauses * (said.time - pattern[0].time + lap * period))
            row = {"room": f"room {room}", "id": f"${chance.getrandbits(172):043x}", "sender": said.sender}
            row |= {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", moment), "text": said.text}
            file.write(json.dumps(row) + "\n")
    return path


def offline(url: str) -> Services:
    """A bot that is handed its syncs, and never connects."""
    services = Services(Config.model_validate({"matrix": NO_SERVER, "storage": {"url": url}}))
    services.transact(lambda connection: accounts.register(connection, BOT, 0))
    return services


def receiver_for(services: Services) -> Receiver:
    return Receiver(services, Homeserver(services.config.matrix), None)


def response(timelines: dict[str, list[Json]]) -> str:
    joined = {room: {"timeline": {"events": events}} for room, events in timelines.items()}
    return json.dumps({"next_batch": f"s{time.monotonic_ns()}", "rooms": {"join": joined}})


def event(sender: str, kind: str, content: Json, **more: Any) -> Json:
    made = {"event_id": f"${random.getrandbits(172):043x}", "origin_server_ts": int(time.time() * 1000)}
    return {**made, "sender": sender, "type": kind, "content": content, **more}
