"""The speed of `unbraid split`, and whether cost and memory stay flat in a very long room.

python -m benchmarks.threading_speed LOG... [--messages 1000000]

Each figure is also a ratio to a baseline of the same run: a bare feed-forward network of the reference
model's shape (50 candidates, two layers of 256), in NumPy, with no features to compute.
"""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from bot.history.readers import read_log
from models.model import Model
from models.threader import LogPast, Threader


def bare_network():
    """Seconds for one message."""
    inputs, weights = np.ones((50, 256), np.float32), np.full((256, 256), 0.001, np.float32)
    start = time.process_time()
    for _ in range(2000):
        np.tanh(np.tanh(inputs @ weights) @ weights)
    return (time.process_time() - start) / 2000


def split(log):
    """Wall-clock seconds and messages, from the start of the process to its end."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "bot", "split", log, "--format", "jsonl"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.count(b"\n")
    return time.perf_counter() - start, lines


def report(name, seconds, messages, more=""):
    ratio = seconds / messages / bare_network()
    print(f"{name:28}{messages / seconds:7,.0f} messages/s{ratio:6.2f}× the bare network{more}", flush=True)


def long_room(logs, count):
    """The logs, over and over, as one room."""
    messages = [message for log in logs for message in read_log(log)]
    threader, past = Threader(Model.load()), LogPast()
    source, done = cycle(messages), 0
    for mark in (10_000, count // 10, count // 2, count):
        start = time.process_time()
        for at in range(done, mark, 250):
            numbered = enumerate(islice(source, 250), at)
            threader.place_all([replace(message, id=str(number)) for number, message in numbered], past)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        report(f"up to message {mark:,}", time.process_time() - start, mark - done, f"{megabytes:6.0f} MB")
        done = mark


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument(
        "--messages", type=int, default=0, help="also thread one room of this many (over 100,000)"
    )
    options = parser.parse_args()
    with tempfile.NamedTemporaryFile("w") as tiny:
        print("[10:00] <ana> how do I start?", file=tiny, flush=True)
        print(f"Starts and threads one message in {min(split(tiny.name)[0] for _ in range(3)):.2f} s")
    runs = []
    for log in options.logs:
        runs.append(split(log))
        report(log.name, *runs[-1])
    report("all", *map(sum, zip(*runs, strict=True)))
    if options.messages > 100_000:
        long_room(options.logs, options.messages)
