"""The time of the Negotiation model beside that of the whole path, and how often it needs the solver.

python -m benchmarks.negotiation LOG...
"""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bot.history.readers import read_log
from models.message import Message, ThreadedMessage
from models.model import Model
from models.negotiation.constraints import Choice, SequencingProblem
from models.negotiation.negotiator import Negotiator
from models.negotiation.program import solve
from models.negotiation.search import search
from models.threader import thread_log

LONG = "Does it fail? It does. Thanks! Try again. " * 125


def decide_again(negotiator: Negotiator, log: Sequence[ThreadedMessage]) -> float:
    """CPU seconds to read and decide every message of a threaded log."""
    threads: dict[int, list[ThreadedMessage]] = defaultdict(list)
    start = time.process_time()
    for placed in log:
        earlier = threads[placed.thread]
        negotiator.decide(placed.message, negotiator.read(placed.message.text), earlier, 0)
        earlier.append(placed)
    return time.process_time() - start


def main(paths: Sequence[str]) -> None:
    model = Model.load()
    solves: list[float] = []

    def counting(problem: SequencingProblem) -> list[Choice]:
        if chosen := search(problem):
            return chosen
        start = time.process_time()
        chosen = solve(problem)
        solves.append(time.process_time() - start)
        return chosen

    count, whole, own = 0, 0.0, 0.0
    for path in paths:
        messages = read_log(path)
        start = time.process_time()
        log = list(thread_log(model, messages))
        whole += time.process_time() - start
        own += decide_again(replace(model.negotiator, decode=counting), log)
        count += len(log)
    print(f"{count} messages: {own / count * 1e6:.0f} µs each, {own / whole:.0%} of the whole path")
    mean = sum(solves) / max(1, len(solves))
    print(f"{len(solves)} solves ({len(solves) / count:.2%} of messages), {mean * 1e3:.1f} ms each")
    start = time.process_time()
    model.negotiator.decide(Message("long", 0, "ana", LONG), model.negotiator.read(LONG), [], 0)
    print(f"One message of 500 sentences: {(time.process_time() - start) * 1e3:.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
