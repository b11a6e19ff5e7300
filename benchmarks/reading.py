"""CPU time and peak memory of reading invented logs, as ratios to a log of a tenth the size.

python -m benchmarks.reading [MESSAGES]
"""

import json
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

START = 1_600_000_000
TEXT = "does anyone know why the build fails on the second run, but never on the first one? It is number {}"


def stamp(number: int, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
    return time.strftime(form, time.gmtime(START + 30 * number))


def native(number: int, who: str, text: str) -> str:
    return json.dumps({"id": str(number), "time": stamp(number), "sender": who, "text": text}) + "\n"


def gitter(number: int, who: str, text: str) -> str:
    return f"{'5' * 24}\torg/room\t{stamp(-number)}\t{'6' * 24}\t{who}\t{number:024x}\t{text}\n"


def element(number: int, who: str, text: str) -> str:
    event = {
        "type": "m.room.message",
        "event_id": f"${number:043}",
        "sender": f"@{who}:example.org",
        "origin_server_ts": (START + 30 * number) * 1000,
        "content": {"msgtype": "m.text", "body": text},
    }
    return ("," if number else '{"room_name": "Build", "messages": [') + json.dumps(event)


def irc(number: int, who: str, text: str) -> str:
    return f"[{stamp(number, '%H:%M:%S')}] <{who}> {text}\n"


def read(path: Path) -> tuple[int, float, float]:
    """Messages, seconds and megabytes, in a process of its own."""
    from bot.history.readers import read_sources
    from bot.history.readers.sources import find_sources

    start = time.process_time()
    with read_sources(find_sources([path])) as reading:
        count = sum(1 for room in reading.rooms for _ in room.messages)
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return count, time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure(record: Callable[[int, str, str], str], count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        path = Path(folder, "room")
        with path.open("w") as file:
            file.writelines(record(n, f"user{n % 5000}", TEXT.format(n)) for n in range(count))
            file.write("]}" if record is element else "")
        found, seconds, megabytes = pool.submit(read, path).result()
    assert found == count
    return seconds, megabytes


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    for form in (native, gitter, irc, element):
        (small, _), (large, peak) = measure(form, size // 10), measure(form, size)
        print(f"{form.__name__:8}{1e6 * large / size:6.1f} µs a message{large / small:6.1f}×{peak:6.0f} MB")
