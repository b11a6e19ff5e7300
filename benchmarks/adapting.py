"""What learning a room gains on its second half, for labels of each kind, and what it costs.

python -m benchmarks.adapting LABELLED... [--replies LOG] [--seeds 5]
"""

import argparse
import os
import random
import statistics
import time
from collections import Counter
from dataclasses import replace

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from bot.history.readers import read_log
from bot.history.readers.labelled import read_labelled
from models.adapt import adapt
from models.adapt.evidence import Evidence
from models.labelled import LabelledLog
from models.measures.scores import Scores, decisions
from models.model import Model
from models.threader import thread_log


def sparse_replies(messages, chance):
    """One near link in 25 becomes an explicit reply, and half of the far ones."""
    earlier = {}
    for place, message in enumerate(messages):
        thread = earlier.setdefault(message.thread, [])
        others = [before for before in thread if messages[before].sender != message.sender]
        thread.append(place)
        parent = (others[-1] if chance.random() < 0.7 else chance.choice(others)) if others else None
        share = 0 if parent is None else 0.04 if place - parent < 3 else 0.25 if place - parent < 8 else 0.5
        yield replace(message, thread=None, reply_to=messages[parent].id if chance.random() < share else None)


def labellings(messages, chance):
    threads = [message.thread for message in messages]
    some = set(chance.sample(sorted(set(threads)), len(set(threads)) // 10))

    def labelled(labels):
        return [replace(message, thread=label) for message, label in zip(messages, labels, strict=True)]

    return {
        "All": messages,
        "A tenth of the messages": labelled([each if chance.random() < 0.1 else None for each in threads]),
        "A tenth of the threads": labelled([each if each in some else None for each in threads]),
        "The last tenth": messages[-len(messages) // 10 :],
        "Shuffled": labelled(chance.sample(threads, len(threads))),
        "Sparse replies": list(sparse_replies(messages, chance)),
    }


def on_labelled(base, log, seeds):
    half = len(log.messages) // 2
    first = [replace(message, thread=log.threads.get(message.id)) for message in log.messages[:half]]
    rest = log.messages[half:]
    second = LabelledLog(
        log.name, rest, {each.id: log.threads[each.id] for each in rest if each.id in log.threads}
    )

    def measured(model):
        values = Scores([second], [decisions(thread_log(model, rest))]).values
        return 100 * values["one_to_one"], 100 * values["exact_f"]

    start = time.process_time()
    before = measured(base)
    threading = time.process_time() - start
    print("| Labels | New model taken | One-to-one | Exact F | Time over threading |\n" + "| --- " * 5 + "|")
    print(f"| None | | {before[0]:.1f} | {before[1]:.1f} | {threading:.1f} s |")
    draws = [labellings(first, random.Random(seed)) for seed in range(seeds)]
    for name in draws[0]:
        cases = [draw[name] for draw in draws]
        cases = cases[:1] if cases[0] == cases[-1] else cases
        start = time.process_time()
        networks = [adapt(base, messages).network for messages in cases]
        cost = (time.process_time() - start) / len(cases) / threading
        scores = [measured(base.with_network(network)) if network else before for network in networks]
        worst = " | ".join(f"{min(column):.1f}" for column in zip(*scores, strict=True))
        print(f"| {name} | {sum(map(bool, networks))} of {len(cases)} | {worst} | {cost:.1f}× |", flush=True)


def on_replies(base, messages):
    adaptation = adapt(base, messages)
    print(f"\n{sum(adaptation.labels.values())} labels from {adaptation.people} people. {adaptation.reason}")
    after = base.with_network(adaptation.network) if adaptation.network else base
    hidden = list(Evidence(messages, (), {}).hidden())
    print(
        "| Model | Replies | Threads | Mean size | Median | Largest | Of one message |\n" + "| --- " * 7 + "|"
    )
    for shown, log in ("Used", messages), ("Hidden", hidden):
        for name, model in ("Before", base), ("After", after):
            sizes = list(Counter(placed.thread for placed in thread_log(model, log)).values())
            print(
                f"| {name} | {shown} | {len(sizes)} | {statistics.mean(sizes):.1f} "
                f"| {statistics.median(sizes):.0f} | {max(sizes)} | {sizes.count(1)} |"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", nargs="+", help="labelled logs, or folders of them")
    parser.add_argument("--replies", help="a log with real replies")
    parser.add_argument("--seeds", type=int, default=5, help="draws of each random kind; the worst is shown")
    arguments = parser.parse_args()
    for path in arguments.labelled:
        for log in read_labelled(path):
            print(f"\n{log.name}, learned from {len(log.messages) // 2:,} messages\n")
            on_labelled(Model.load(), log, arguments.seeds)
    if arguments.replies:
        on_replies(Model.load(), read_log(arguments.replies))
