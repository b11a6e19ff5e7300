"""The data of a comparison, checked so that nothing is scored on what it was trained on."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from models.errors import UnbraidError
from models.link.window import WINDOW
from models.message import Message
from models.research.labels.moves import Stretch
from models.research.labels.threads import LabelledLog

QUICK_LABELS = 2000
"""A quick run trains on about this many messages, and takes a tenth as many of each other log."""
_MOST_SHARED = 0.05
"""Two logs may have this share of messages in common by chance, as where IRC logs have no date."""


@dataclass(frozen=True)
class Study:
    elsewhere: Sequence[LabelledLog]
    """What the original models are trained on."""
    home: Sequence[LabelledLog]
    """More of the same channel, which shows whether each has learned it."""
    rooms: Sequence[LabelledLog]

    @classmethod
    def of(
        cls,
        elsewhere: Sequence[LabelledLog],
        home: Sequence[LabelledLog],
        rooms: Sequence[LabelledLog],
        *,
        quick: bool,
    ) -> "Study":
        _check_apart(elsewhere, rooms)
        if quick:
            elsewhere = elsewhere[:: math.ceil(sum(len(log.threads) for log in elsewhere) / QUICK_LABELS)]
            home, rooms = ([_beginning(log) for log in logs] for logs in (home[:2], rooms))
        return cls(_bare(elsewhere), _bare(home), _bare(rooms))

    def unscored(self, stretches: Sequence[Stretch]) -> list[Stretch]:
        """The stretches of coded sentences that hold no message which is scored here."""
        scored = {said for log in (*self.home, *self.rooms) for said in _labelled(log)}
        return [s for s in stretches if scored.isdisjoint(_said(placed.message) for placed in s.placed)]

    @cached_property
    def digest(self) -> str:
        """Differs between two studies whose logs or labels differ."""
        digest = hashlib.sha256()
        for logs in (self.elsewhere, self.home, self.rooms):
            for log in logs:
                links = [sorted(parents) for parents in log.links.values()]
                digest.update(ascii((log.name, log.messages, log.threads, links, log.samples)).encode())
            digest.update(b"\0")
        return digest.hexdigest()[:16]


def _check_apart(elsewhere: Sequence[LabelledLog], rooms: Sequence[LabelledLog]) -> None:
    if len(rooms) < 2:
        raise UnbraidError("Leaving each room out needs at least two rooms. Give more.")
    name, count = Counter(room.name for room in rooms).most_common(1)[0]
    if count > 1:
        raise UnbraidError(f"Two of the rooms are called {name}. Give each once, under a name of its own.")
    seen = {said: log.name for log in elsewhere for said in _labelled(log)}
    for room in rooms:
        own = _labelled(room)
        shared = Counter(seen[said] for said in own if said in seen)
        if shared.total() > _MOST_SHARED * len(own):
            raise UnbraidError(
                f"The room {room.name} repeats messages of {shared.most_common(1)[0][0]}, "
                "so it would be scored on what was trained on. Leave it out."
            )
        seen |= dict.fromkeys(own, room.name)


def _labelled(log: LabelledLog) -> set[tuple[float, str, str]]:
    return {_said(message) for message in log.messages if message.id in log.threads}


def _said(message: Message) -> tuple[float, str, str]:
    return message.time, message.sender, message.text


def _beginning(log: LabelledLog) -> LabelledLog:
    return replace(log, threads=dict(list(log.threads.items())[: QUICK_LABELS // 10]))


def _bare(logs: Iterable[LabelledLog]) -> list[LabelledLog]:
    """Without distant context, and without the replies and threads that only our design would honour."""
    bare = []
    for log in logs:
        if not (kept := log.trimmed(WINDOW // 2).messages):
            raise UnbraidError(f"The labels of {log.name} name none of its messages. Check the files.")
        bare.append(replace(log, messages=[replace(m, reply_to=None, root=None, thread=None) for m in kept]))
    return bare
