"""Invented chat for the link model's tests."""

import random

from models.message import Message
from models.research.labels.threads import LabelledLog
from models.threader import thread_log

PEOPLE = ["ana", "bo_b", "@carol:example.org", "dmitri", "Eve Adams", "farid42"]
LINES = [
    "how do I mount a volume in docker?",
    "my build fails with a linker error",
    "did you try clearing the cache?",
    "use the -v flag. It takes two paths.",
    "thanks, that worked",
    "which version are you on?",
    "```\nError: cannot find module 'left-pad'\n```",
    "see https://example.org/docs/volumes",
    "привет, как настроить nginx?",
    "ok",
    "",
]


def busy_room(count, seed):
    """Random lines with names, replies, native threads and a clock that sometimes jumps."""
    chance, time, messages = random.Random(seed), 1.7e9, []
    for number in range(count):
        time += chance.choice((0, 3, 20, 60, 900, 40_000, -50))
        # One voice is rare, so that it falls out of the window and comes back.
        sender = "zelda" if number % 230 == 0 else chance.choice(PEOPLE)
        named = chance.choice([*PEOPLE, "zelda", "zel", "", "", "", ""])
        text = (f"{named}: " if named else "") + chance.choice(LINES)
        reply_to = str(chance.randrange(number + 3)) if chance.random() < 0.08 else None
        root = str(number // 50 * 50) if number % 50 and chance.random() < 0.05 else None
        messages.append(Message(str(number), time, sender, text, reply_to=reply_to, root=root))
    return messages


def monologues(count, seed=0):
    """A room with a custom of its own: everyone answers only themselves, whomever they name."""
    chance, messages, links, latest = random.Random(seed), [], {}, {}
    people = ["anastasiya", "bartholomew", "clementyna", "dagoberto"]
    for number in map(str, range(count)):
        sender, named = chance.sample(people, 2)
        text = f"{named}: have you tried turning it off and on again, and then reading what the log says?"
        messages.append(Message(number, int(number) * 30, sender, text))
        links[number] = frozenset({latest.get(sender, number)})
        latest[sender] = number
    return LabelledLog("monologues", messages, {message.id: message.sender for message in messages}, links)


def written(script):
    """Lines of `LABEL +SECONDS sender: text`; gives the messages and their labels."""
    time, messages, labels = 1.7e9, [], []
    for number, line in enumerate(script.strip().splitlines()):
        label, gap, rest = line.split(maxsplit=2)
        sender, text = rest.split(": ", 1)
        time += int(gap)
        messages.append(Message(str(number), time, sender, text.replace("\\n", "\n")))
        labels.append(label)
    return messages, labels


def lettered(labels):
    """Threads as letters in order of appearance, so that two groupings can be compared."""
    letters = {}
    return "".join(letters.setdefault(label, chr(ord("A") + len(letters))) for label in labels)


def assert_threaded_as_written(model, script):
    messages, labels = written(script)
    assert lettered(placed.thread for placed in thread_log(model, messages)) == lettered(labels)
