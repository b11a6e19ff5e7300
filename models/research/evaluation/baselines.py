"""Rules that cut a chat into runs of messages (Kummerfeld et al. 2019; Mayfield et al. 2012, §5.2)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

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

    def title(self, setting: int) -> str:
        """As in "Pause Length (600 s)"."""
        return f"{self.name} ({setting} {self.unit})" if self.unit else self.name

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


def tune(baseline: Baseline, logs: Sequence[LabelledLog]) -> int:
    """The setting that suits these very logs best, which flatters the rule.

    Best is by DLD for logs made of samples and by one-to-one otherwise.
    """

    def score(setting: int) -> float:
        scores = Scores(logs, [baseline.decide(log.messages, setting) for log in logs])
        return scores.values["dld" if scores.by_sample else "one_to_one"]

    return max(baseline.settings, key=score) if baseline.unit else baseline.settings[0]
