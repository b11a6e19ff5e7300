"""`unbraid import` from start to exit, on Linux. Each part prints a table for docs/benchmarks.md.

python -m benchmarks.importing speed [--small N] [--large N] [--log LOG] [--postgres URL]
python -m benchmarks.importing beside [--rounds N] [--postgres URL]

`speed` imports one room, with its summaries and its search index:
N messages on one core and on two, then the large number on two.
The chat is invented, or with --log it is that room's, repeated. `beside` times `!thread` during an import.
"""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import click
from sqlalchemy import create_engine, func, make_url, select, text

from benchmarks.synthetic import USERS, chat
from bot.cli.demo.processes import BotProcess, Synapse, wait_until
from bot.history.readers import read_log
from models.message import Message
from storage import tables
from storage.database import Database

_PATTERN = 20_000
"""So many messages are invented, and then repeated under new ids and times."""
_SAMPLE_SECONDS = 0.5


class Run(NamedTuple):
    messages: int
    cores: int
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of all processes together, with each shared page counted once (PSS)."""

    @property
    def rate(self) -> float:
        return self.messages / self.seconds


def write_log(path: Path, count: int, pattern: list[Message], rooms: int = 1) -> Path:
    """The ids are random, as Matrix's are, which is the worst case for their index."""
    chance, period = random.Random(count), pattern[-1].time - pattern[0].time + 3600
    pauses = min(1, 20 * 365 * 86_400 / (period * (count / rooms / len(pattern) + 1)))
    with path.open("w") as file:
        for room, number in itertools.product(range(rooms), range(count // rooms)):
            lap, said = number // len(pattern), pattern[number % len(pattern)]
            moment = time.gmtime(1e9 + pauses * (said.time - pattern[0].time + lap * period))
            row = {"room": f"room {room}", "id": f"${chance.getrandbits(172):043x}", "sender": said.sender}
            row |= {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", moment), "text": said.text}
            file.write(json.dumps(row) + "\n")
    return path


def invented() -> list[Message]:
    return [threaded.message for threaded in itertools.islice(chat(1, 0, users=USERS[:500]), _PATTERN)]


def new_database(folder: Path, postgres: str | None) -> str:
    name = f"benchmark{time.time_ns()}"
    if not postgres:
        return f"sqlite:///{folder / name}.db"
    engine = create_engine(make_url(postgres).set(drivername="postgresql+psycopg"))
    with engine.begin() as connection:
        connection.execute(text(f"CREATE SCHEMA {name}"))
    engine.dispose()
    return f"{postgres}?options=-csearch_path%3D{name}"


def start_import(log: Path, config: Path, cores: int, *more: str) -> subprocess.Popen[bytes]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = [sys.executable, "-m", "bot", "import", str(log), "--config", str(config), *more]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    )


def family(process: int) -> Iterator[int]:
    yield process
    with suppress(OSError):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            yield from map(int, children.read_text().split())


def megabytes(process: int) -> float:
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6
    return 0


def stored(url: str) -> int:
    with closing(Database(url)) as database, database.read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.links)) or 0


def measure(log: Path, count: int, cores: int, postgres: str | None) -> Run:
    url, login = new_database(log.parent, postgres), {"homeserver": "http://127.0.0.1:1", "user_id": "@bot:x"}
    config = BotProcess(log.parent, matrix=login, storage={"url": url}).config_file
    before, began, peak = os.times(), time.perf_counter(), 0.0
    process = start_import(log, config, cores)
    while process.poll() is None:
        peak = max(peak, sum(map(megabytes, family(process.pid))))
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SAMPLE_SECONDS)
    seconds, after = time.perf_counter() - began, os.times()
    if process.returncode or stored(url) != count:
        raise click.ClickException("The import failed, or did not store every message.")
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Run(count, cores, seconds, cpu, peak)


@click.group(help=__doc__)
def main() -> None:
    pass


_postgres = click.option("--postgres", metavar="URL", help="A database in which to make schemas.")


@main.command()
@click.option("--small", default=10_000)
@click.option("--large", default=100_000, help="0 leaves this run out.")
@click.option("--log", type=click.Path(exists=True))
@_postgres
def speed(small: int, large: int, log: str | None, postgres: str | None) -> None:
    pattern, runs = read_log(log) if log else invented(), list[Run]()
    print("| Messages | Cores | Seconds | Messages a second | CPU for each | Memory | Ratio |")
    print("| --- " * 7 + "|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for count, cores in [(small, 1), (small, 2), (large, 2)][: 3 if large else 2]:
            file = write_log(Path(folder) / "log.jsonl", count, pattern)
            runs.append(run := measure(file, count, cores, postgres))
            ratios = (
                "",
                f"{run.rate / runs[0].rate:.2f}× one core's speed",
                f"{run.seconds / runs[:2][-1].seconds:.1f}× the time of {small:,}",
            )
            print(
                f"| {count:,} | {cores} | {run.seconds:.1f} | {run.rate:,.0f} | "
                f"{1e6 * run.cpu_seconds / count:.0f} µs | {run.megabytes:.0f} MB | "
                f"{ratios[len(runs) - 1]} |",
                flush=True,
            )


@main.command()
@click.option("--rounds", default=40)
@_postgres
def beside(rounds: int, postgres: str | None) -> None:
    from benchmarks.round_trip import round_trip
    from bot.cli.demo.person import Person

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        synapse, url = Synapse(folder / "synapse"), new_database(folder, postgres)
        log, running = (
            write_log(folder / "log.jsonl", 5000 * rounds, invented(), rooms=2),
            list[Synapse | BotProcess](),
        )
        try:
            running.append(synapse)
            synapse.launch()
            synapse.wait_until_ready()
            account, asker = Person(synapse, "unbraid"), Person(synapse, "maya")
            login = {"homeserver": synapse.url, "user_id": account.id, "access_token": account.token}
            running.append(
                bot := BotProcess(folder, matrix=login | {"admins": [asker.id]}, storage={"url": url})
            )
            bot.launch()
            bot.wait_until_ready()
            room = asker.create_room(invite=[account.id])
            wait_until(
                lambda: any("Hello" in json.dumps(each) for each in asker.events(room)), "the greeting"
            )

            def times() -> list[float]:
                found = []
                for number in range(rounds):
                    asker.say(room, f"How do I mend build {number}?")
                    found.append(round_trip(asker, room, account.id))
                return found

            rows = {"No import": times()}
            cases = {"Two archives on two cores": (), "Into the same room": ("--room", room)}
            for case, options in cases.items():
                before, process = stored(url), start_import(log, bot.config_file, 2, *options)
                try:
                    wait_until(lambda least=before: stored(url) > least, "the import to start")  # type: ignore[misc]
                    rows[case] = times()
                    if process.poll() is not None:
                        raise click.ClickException("The import ended before the measuring did.")
                finally:
                    process.kill()
                    process.wait()
        finally:
            for server in reversed(running):
                server.stop()
    print("| Meanwhile | Median | Slowest | Median, over no import |\n" + "| --- " * 4 + "|")
    for case, found in rows.items():
        median, calm = statistics.median(found), statistics.median(rows["No import"])
        print(f"| {case} | {median:.0f} ms | {max(found):.0f} ms | {median / calm:.2f}× |")


if __name__ == "__main__":
    main()
