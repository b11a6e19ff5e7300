"""Times export, restore and the HTML page on invented chat, beside a plain copy of the same lines.

python -m benchmarks.export [MESSAGES...] [--restore-to POSTGRESQL_URL]

Each command runs in a process of its own; its CPU time includes starting Python. The URL must name an empty
database, and is used for the last size.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path

from benchmarks.synthetic import BOT, chat
from bot.cli.demo.processes import BotProcess
from bot.web.single_page import MAX_MESSAGES, page
from models.summary import Summariser


def config(folder: Path, url: str | None = None) -> Path:
    matrix = {"homeserver": "http://127.0.0.1:1", "user_id": BOT}
    return BotProcess(folder, matrix=matrix, storage={"url": url or "sqlite:///unbraid.db"}).config_file


def unbraid(*arguments: object) -> tuple[float, str]:
    """CPU seconds, and the most memory."""
    command = [sys.executable, "-m", "bot", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, f"{usage.ru_maxrss / 1024:.0f} MB of memory"


def copying(path: Path) -> float:
    """The baseline: parse each line and write it as JSON again."""
    start = time.process_time()
    with path.open() as file:
        for line in file:
            json.dumps(json.loads(line))
    return time.process_time() - start


def paging(count: int, path: Path) -> tuple[float, str]:
    threaded = list(islice(chat(1, 1.6e9), count))
    start = time.process_time()
    path.write_text("".join(page([("Large", threaded)], Summariser.load())))
    return time.process_time() - start, f"{path.stat().st_size / 1e6:.1f} MB page"


def measure(count: int, folder: Path, url: str | None) -> None:
    source, out = config(folder / "source"), folder / "export.jsonl"
    # This process stays small, since a child's memory counts from that of its parent.
    filling = ["-m", "benchmarks.synthetic", f"sqlite:///{source.parent}/unbraid.db", str(count)]
    subprocess.run([sys.executable, *filling], check=True)
    target = config(folder / "target")
    costs = {
        "export": unbraid("export", "--out", out, "--config", source),
        "restore": unbraid("import", out, "--config", target),
        "repeat": unbraid("import", out, "--config", target),
        "markdown": unbraid("export", "--format", "markdown", "--config", source),
    }
    if url:
        other = config(folder / "postgresql", url)
        costs["restore, PostgreSQL"] = unbraid("import", out, "--config", other)
        costs["export, PostgreSQL"] = unbraid("export", "--config", other)
    if count <= MAX_MESSAGES:
        with ProcessPoolExecutor(1) as pool:
            costs["page, once threaded"] = pool.submit(paging, count, folder / "page.html").result()
    baseline = copying(out)
    print(f"{count:,} messages, {out.stat().st_size / 1e6:.1f} MB; copying its JSON takes {baseline:.2f} s")
    for name, (seconds, size) in costs.items():
        print(f"  {name:20} {seconds:7.2f} s {seconds / baseline:7.1f}× {size}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1000, 100_000])
    parser.add_argument("--restore-to")
    given = parser.parse_args()
    for size in given.sizes:
        with tempfile.TemporaryDirectory() as name:
            measure(size, Path(name), given.restore_to if size == given.sizes[-1] else None)
