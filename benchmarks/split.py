"""`unbraid split`, its steps and the readers of logs. Without a LOG, the chat is invented."""

import json
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np

from benchmarks.common import EXISTING, P, T, cpu, peak_megabytes, scratch, write_log
from bot.cli.records import message_line
from bot.cli.transcript import Transcript
from bot.history.readers import read_log
from models.hindsight.revising import LATER
from models.message import Message, ThreadedMessage
from models.model import Model
from models.negotiation.constraints import Choice, SequencingProblem
from models.negotiation.program import solve
from models.negotiation.search import search
from models.past import LogPast
from models.summary import Summariser, summarise
from models.threader import Threader, thread_log

main = click.Group(help=__doc__)


def report(name: str, seconds: float, messages: int, more: str = "") -> None:
    """The baseline is a network of the reference model's shape: 50 candidates, and two layers of 256."""
    inputs, weights = np.ones((50, 256), np.float32), np.full((256, 256), 0.001, np.float32)
    start = time.process_time()
    for _ in range(rounds := min(2000, 10 * messages)):
        np.tanh(np.tanh(inputs @ weights) @ weights)
    ratio = seconds / messages / ((time.process_time() - start) / rounds)
    print(f"{name:28}{messages / seconds:7,.0f} messages/s{ratio:6.2f}× the bare network{more}", flush=True)


def split(log: Path, *options: str) -> tuple[float, int]:
    """Wall-clock seconds and messages, from the start of the process to its end."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "bot", "split", str(log), "--format", "jsonl", *options]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.count(b"\n")
    return time.perf_counter() - start, lines


@main.command()
@click.argument("logs", nargs=-1, type=EXISTING)
@click.option("--size", default=10_000, help="Invented messages.")
@click.option("--long-room", default=0, help="Also thread the logs over and over, up to this many messages.")
def speed(logs: Sequence[Path], size: int, long_room: int) -> None:
    """The whole command, and whether cost and memory stay flat in a very long room."""
    logs, tiny, runs = logs or [write_log(size)], scratch() / "tiny", []
    tiny.write_text("[10:00] <ana> how do I start?\n")
    print(f"Starts and threads one message in {min(split(tiny)[0] for _ in range(3)):.2f} s")
    for log in logs:
        runs.append(split(log))
        report(log.name, *runs[-1])
        report("  with --first-pass", *split(log, "--first-pass"))
    report("all", sum(seconds for seconds, _ in runs), sum(count for _, count in runs))
    source = cycle([message for log in logs for message in read_log(str(log))])
    threader, past, done = Threader(Model.load()), LogPast(), 0
    for mark in sorted({long_room // part for part in (100, 10, 2, 1)} - {0}):
        start = time.process_time()
        for at in range(done, mark, 250):
            numbered = enumerate(islice(source, min(250, mark - at)), at)
            threader.place([replace(message, id=str(number)) for number, message in numbered], past)
            list(past.release(LATER))
        report(
            f"up to message {mark:,}", time.process_time() - start, mark - done, f"{peak_megabytes():6.0f} MB"
        )
        done = mark


@main.command()
@click.argument("logs", nargs=-1, type=EXISTING)
@click.option("--size", default=10_000, help="Invented messages.")
def steps(logs: Sequence[Path], size: int) -> None:
    """The CPU time of each step beside that of threading, and how often the solver is needed."""
    model, summariser, count = Model.load(), Summariser.load(), 0
    costs = defaultdict[str, list[float]](list)

    def timed(step: str, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        result, seconds = cpu(work, *args, **kwargs)
        costs[step].append(seconds)
        return result

    def decode(problem: SequencingProblem) -> list[Choice]:
        return search(problem) or timed("of that, solve", solve, problem)

    negotiator = replace(model.negotiator, decode=decode)

    def negotiate(message: Message, earlier: list[ThreadedMessage]) -> None:
        negotiator.decide(message, negotiator.read(message.text), earlier, 0)

    for log in logs or [write_log(size)]:
        placements = timed("thread", list, thread_log(model, timed("read", read_log, str(log))))
        threads = defaultdict[int, list[ThreadedMessage]](list)
        for each in placements:
            timed("negotiate", negotiate, each.message, threads[each.thread])
            threads[each.thread].append(each)
        shown = [
            (thread, timed("summarise", lambda one: summarise(one, summariser.analyse(one)), thread))
            for thread in threads.values()
        ]
        timed("print jsonl", list, map(message_line, placements))
        timed("print text", list, Transcript(colour=True, width=100).of(shown))
        count += len(placements)
    for step, times in costs.items():
        print(
            f"{step:15}{1e6 * sum(times) / count:8.1f} µs a message{sum(times) / sum(costs['thread']):7.2f}×"
        )
    print(f"{count:,} messages, {len(costs['of that, solve'])} solves")
    print(f"The median thread is summarised in {1e3 * statistics.median(costs['summarise']):.2f} ms")
    long = Message("long", 0, "ana", "Does it fail? It does. Thanks! Try again. " * 125)
    print(f"One message of 500 sentences: {1e3 * cpu(negotiate, long, [])[1]:.0f} ms")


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


# A bare process, so that the memory is the reader's alone.
_READ = """
import pathlib, sys, time
from bot.history.readers import read_sources
from bot.history.readers.sources import find_sources
start = time.process_time()
with read_sources(find_sources([pathlib.Path(sys.argv[1])])) as reading:
    count = sum(1 for room in reading.rooms for _ in room.messages)
print(count, time.process_time() - start, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@main.command()
@click.option("--size", default=1_000_000, help="Messages in each log.")
def readers(size: int) -> None:
    """CPU time and peak memory of reading each format, beside a log of a tenth the size."""
    path = scratch() / "room"
    for form in (native, gitter, irc, element):
        costs = []
        for count in (size // 10, size):
            with path.open("w") as file:
                file.writelines(form(n, f"user{n % 5000}", TEXT.format(n)) for n in range(count))
                file.write("]}" if form is element else "")
            found, seconds, peak = map(
                float, subprocess.check_output([sys.executable, "-c", _READ, path]).split()
            )
            assert found == count
            costs.append(seconds)
        each, growth = 1e6 * costs[1] / size, costs[1] / costs[0]
        print(f"{form.__name__:8}{each:6.1f} µs a message{growth:6.1f}×{peak / 1e3:6.0f} MB")


if __name__ == "__main__":
    main()
