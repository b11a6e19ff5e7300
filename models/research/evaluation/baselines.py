"""Rules that cut a chat into runs of messages (Kummerfeld et al. 2019; Mayfield et al. 2012, §5.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from models.message import Message
from models.research.evaluation.scores import Decision, Decisions, Scores
from models.research.labels.threads import LabelledLog


@dataclass(frozen=True)
class Baseline:
    name: str
    cuts: Callable[[int, Message, Message, int], bool]
    """Whether a new run starts, given a message's place, the one before it, itself and the setting."""
    settings: Sequence[int] = (0,)
    unit: str = ""

    def runs(self, messages: Sequence[Message], setting: int) -> list[int]:
        """The number of each message's run. Pass a message once for each sentence to cut sentences."""
        cuts = (self.cuts(place, *pair, setting) for place, pair in enumerate(pairwise(messages), 1))
        return list(accumulate(cuts, initial=0))[: len(messages)]

    def decide(self, messages: Sequence[Message], setting: int) -> Decisions:
        """Each message answers the one before it, unless it starts a run."""
        runs = self.runs(messages, setting)
        return {
            message.id: Decision(run, messages[place - 1].id if place and runs[place - 1] == run else None)
            for place, (message, run) in enumerate(zip(messages, runs, strict=True))
        }


_MINUTES = (1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90)
_HOURS = (2, 3, 4, 5, 6, 8, 12, 18, 24, 48)

PREVIOUS = Baseline("Previous", lambda place, before, message, setting: False)
SPEAKER_SHIFT = Baseline("Speaker Shift", lambda place, before, message, _: message.sender != before.sender)
TURN_WINDOWS = Baseline(
    "Turn Windows",
    lambda place, before, message, turns: place % turns == 0,
    (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 60, 100),
    "turns",
)
PAUSE_LENGTH = Baseline(
    "Pause Length",
    lambda place, before, message, seconds: message.time - before.time > seconds,
    (0, 5, 10, 20, 30, *(60 * minutes for minutes in _MINUTES), *(3600 * hours for hours in _HOURS)),
    "s",
)
BASELINES = (PREVIOUS, SPEAKER_SHIFT, TURN_WINDOWS, PAUSE_LENGTH)


class Tuned(NamedTuple):
    name: str
    """With its setting, as in "Pause Length (600 s)"."""
    decided: list[Decisions]
    setting: int


def tune(baseline: Baseline, logs: Sequence[LabelledLog]) -> Tuned:
    """The rule at the setting that suits these very logs best, which flatters it.

    Best is by DLD for logs made of samples and by one-to-one otherwise.
    """

    def decide(setting: int) -> list[Decisions]:
        return [baseline.decide(log.messages, setting) for log in logs]

    def score(setting: int) -> float:
        scores = Scores(logs, decide(setting))
        return scores.values["dld" if scores.by_sample else "one_to_one"]

    if not baseline.unit:
        return Tuned(baseline.name, decide(baseline.settings[0]), baseline.settings[0])
    best = max(baseline.settings, key=score)
    return Tuned(f"{baseline.name} ({best} {baseline.unit})", decide(best), best)
