"""Invented chat with habits that a model can learn."""

import random

from models.message import Message
from models.research.labels.threads import LabelledLog

PEOPLE = ["anastasiya", "bartholomew", "clementyna", "dagoberto"]
OPENERS, REPLIES = ["help", "problem"], ["yes", "okay"]


def chat(name, count):
    """A speaker goes on with their own thread, unless they say an opening word."""
    chance, messages, threads, links, latest = random.Random(name), [], {}, {}, {}
    for number in range(count):
        sender, own = chance.choice(PEOPLE), str(number)
        starts = sender not in latest or number - int(latest[sender]) > 8 or chance.random() < 0.4
        parent = own if starts else latest[sender]
        time = 1e9 + sum(name.encode()) * 1e6 + 90 * number
        messages.append(Message(own, time, sender, chance.choice(OPENERS if starts else REPLIES)))
        threads[own], links[own], latest[sender] = threads.get(parent, own), frozenset({parent}), own
    return LabelledLog(name, messages, threads, links)


def share_right(model, log):
    decided = zip(log.messages, model.thread(log.messages), strict=True)
    return sum((said.parent or message.id) in log.links[message.id] for message, said in decided) / len(
        log.links
    )
