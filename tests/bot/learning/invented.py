"""An invented room with a habit that the shipped model does not expect, and ways to put it in a database."""

import random
import time

from bot.ingest.events import MessageEvent
from bot.ingest.recorder import Recorder
from models.adapt import Adaptation
from models.adapt.evidence import Source
from models.link.network import Network
from models.message import Message

_OPENINGS = ("How do I restart the {}?", "Why is the {} so slow today?", "Can anyone help me with the {}?")
_FOLLOWING = ("Hi all, is the {} down?", "Hello, what about the {}?", "New question: does the {} work?")
_THINGS = ("printer", "kernel", "proxy", "backup", "compiler", "cache", "router", "scheduler", "mirror")


def slow_chat(count, seed=1):
    """People go on with a thread hours later, in words that sound like a new one. Each thread is native."""
    chance, said = random.Random(seed), []
    moment = time.time() - count * 4 * 3600
    while len(said) < count:
        pair, root = chance.sample(range(30), 2), f"$slow{seed}-{len(said)}"
        for turn in range(chance.randint(4, 7)):
            moment += chance.uniform(1, 3) * 3600
            text = chance.choice(_FOLLOWING if turn else _OPENINGS).format(chance.choice(_THINGS))
            sender, event = f"@person{pair[turn % 2]}:test", f"$slow{seed}-{len(said)}"
            said.append(Message(event, moment, sender, text, root=root if turn else None))
    return said[:count]


def store(services, room_id, said, matrix_room=None):
    def record(connection):
        recorder = Recorder(connection, services.threaders, room_id)
        for message in said:
            recorder.add(MessageEvent(message, message.sender.rpartition(" via ")[2], "shared"), matrix_room)
        recorder.close()

    services.transact(record)


def better(model, strength=1):
    """As if an attempt had succeeded. Each strength gives another model, which scores in reverse."""
    arrays = model.network.arrays
    network = Network({"projections": arrays["projections"], "score": -strength * arrays["score"]})
    return Adaptation(network, "It is better.", {Source.REPLY: 120, Source.RATING: 7}, 9, 25, 0.6, 0.8)


NO_BETTER = Adaptation(None, "It is no better.", {Source.REPLY: 120}, 9, 25, 0.6, 0.56)
