"""`unbraid import` and `unbraid export`, each in a process of its own, from start to exit, on Linux."""

import json
import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from itertools import groupby, islice
from pathlib import Path

import click

from benchmarks.common import EXISTING, config_file, count_stored, cpu, new_database, scratch, write_log
from benchmarks.filling import fill
from bot.history.readers import read_log
from bot.web.single_page import MAX_MESSAGES, page
from models.summary import Summariser, summarise
from storage.database import Database
from tests.synthetic import chat

main = click.Group(help=__doc__)


def start_import(log: Path, config: Path, cores: int, *more: str) -> subprocess.Popen[bytes]:
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = [sys.executable, "-m", "bot", "import", str(log), "--config", str(config), *more]
    return subprocess.Popen(
        command, stdout=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    )


def megabytes(process: int) -> float:
    """Of a process and its children together, with each shared page counted once (PSS)."""
    with suppress(OSError, IndexError):
        tasks = Path(f"/proc/{process}/task").glob("*/children")
        children = sum(megabytes(int(child)) for task in tasks for child in task.read_text().split())
        return (
            children
            + int(Path(f"/proc/{process}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) * 1024 / 1e6
        )
    return 0


@main.command("import")
@click.option("--size", default=10_000, help="Messages to import on one core, and then on two.")
@click.option("--large", default=100_000, help="Messages of a last run on two cores. 0 leaves it out.")
@click.option("--log", type=EXISTING, help="Repeat this room's chat, instead of invented chat.")
@click.option("--postgres", metavar="URL", help="A database in which to make schemas.")
def import_(size: int, large: int, log: Path | None, postgres: str | None) -> None:
    """One room, with its summaries and its search index."""
    pattern, baseline = read_log(str(log)) if log else [], 0.0
    for count, cores in [(size, 1), (size, 2), (large, 2)][: 3 if large else 2]:
        file, url = write_log(count, pattern), new_database(postgres)
        before, began, peak = os.times(), time.perf_counter(), 0.0
        process = start_import(file, config_file(url), cores)
        while process.poll() is None:
            peak = max(peak, megabytes(process.pid))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
        seconds, after = time.perf_counter() - began, os.times()
        with closing(Database(url)) as database:
            assert not process.returncode and count_stored(database) == count
        used = after.children_user + after.children_system - before.children_user - before.children_system
        baseline = baseline or count / seconds
        print(
            f"{count:,} messages on {cores} cores: {seconds:.1f} s, {count / seconds:,.0f} a second"
            f" ({count / seconds / baseline:.2f}× one core), {1e6 * used / count:.0f} µs of CPU each,"
            f" {peak:.0f} MB",
            flush=True,
        )


# A child's memory counts from that of its parent, so a small process starts each command.
_RUN = """
import os, subprocess, sys
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def unbraid(*arguments: object) -> tuple[float, str]:
    """CPU seconds, and the most memory."""
    command = [sys.executable, "-Sc", _RUN, sys.executable, "-m", "bot", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    status, seconds, peak = map(float, result.stdout.split())
    assert status == 0, result.stderr
    return seconds, f"{peak / 1024:.0f} MB of memory"


def paging(count: int, path: Path) -> tuple[float, str]:
    threaded = list(islice(chat(1, 1.6e9), count))
    start, summariser = time.process_time(), Summariser.load()
    threads = [
        list(some) for _, some in groupby(sorted(threaded, key=lambda e: e.thread), lambda e: e.thread)
    ]
    shown = [(thread, summarise(thread, summariser.analyse(thread))) for thread in threads]
    path.write_text("".join(page([("Large", threaded)], lambda *_: shown)))
    return time.process_time() - start, f"{path.stat().st_size / 1e6:.1f} MB page"


@main.command()
@click.option("--size", default=100_000, help="Invented messages.")
@click.option("--postgres", metavar="URL", help="A database in which to make a schema.")
def export(size: int, postgres: str | None) -> None:
    """Export, restore and the HTML page, beside parsing each line of the export and writing it again."""
    url, out = new_database(), scratch() / "export.jsonl"
    with closing(Database(url)) as database:
        database.migrate()
        fill(database, size)
    source, target = config_file(url), config_file(new_database())
    costs = {
        "export": unbraid("export", "--out", out, "--config", source),
        "restore": unbraid("import", out, "--config", target),
        "repeat": unbraid("import", out, "--config", target),
        "markdown": unbraid("export", "--format", "markdown", "--config", source),
    }
    if postgres:
        other = config_file(new_database(postgres))
        costs["restore, PostgreSQL"] = unbraid("import", out, "--config", other)
        costs["export, PostgreSQL"] = unbraid("export", "--config", other)
    if size <= MAX_MESSAGES:
        costs["page, once threaded"] = paging(size, out.with_name("page.html"))
    with out.open() as file:
        _, baseline = cpu(lambda: sum(len(json.dumps(json.loads(line))) for line in file))
    print(f"{size:,} messages, {out.stat().st_size / 1e6:.1f} MB; copying its JSON takes {baseline:.2f} s")
    for name, (seconds, space) in costs.items():
        print(f"  {name:20} {seconds:7.2f} s {seconds / baseline:7.1f}× {space}")


if __name__ == "__main__":
    main()
