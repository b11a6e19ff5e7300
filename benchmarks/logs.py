"""CPU time of reading, printing and summarising a log, as ratios to threading it in the same run.

python -m benchmarks.logs LOG...
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def measure(path: str) -> None:
    from bot.cli.records import message_line
    from bot.cli.transcript import Transcript
    from bot.history.readers import read_log
    from models.message import ThreadedMessage
    from models.model import Model
    from models.summary import Summariser, summarise
    from models.threader import thread_log

    model, summariser = Model.load(), Summariser.load()
    messages, reading = timed(lambda: read_log(path))
    placements, threading = timed(lambda: list(thread_log(model, messages)))
    threads: dict[int, list[ThreadedMessage]] = {}
    for threaded in placements:
        threads.setdefault(threaded.thread, []).append(threaded)
    summaries, each = [], []
    for thread in threads.values():
        summary, seconds = timed(lambda thread=thread: summarise(thread, summariser.analyse(thread)))
        summaries.append(summary)
        each.append(seconds)
    shown = zip(threads.values(), summaries, strict=True)
    steps = {
        "thread": threading,
        "read": reading,
        "print jsonl": timed(lambda: list(map(message_line, placements)))[1],
        "print text": timed(lambda: list(Transcript(colour=True, width=100).of(shown)))[1],
        "summarise": sum(each),
    }
    print(f"{path}: {len(messages):,} messages, {len(threads):,} threads")
    for step, seconds in steps.items():
        print(f"  {step:12}{1e6 * seconds / len(messages):7.1f} µs a message{seconds / threading:7.2f}×")
    print(f"  the median thread is summarised in {1e3 * statistics.median(each):.2f} ms")


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for log in sys.argv[1:]:
        measure(log)
