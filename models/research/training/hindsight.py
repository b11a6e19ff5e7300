"""Trains the second pass on the choices that it meets when the training logs are threaded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from models.hindsight.features import Choices
from models.hindsight.network import HindsightNetwork
from models.link.encoder import Floats
from models.model import Model
from models.research.labels.threads import Corpora, LabelledLog
from models.research.progress import Track
from models.research.training.hindsight_network import Example, fit
from models.research.training.links import Sampling, training_order
from models.research.training.optimising import seed_torch
from models.threader import HISTORY, thread_log

_SAMPLINGS = {
    "linked": Sampling(10, inf),
    "threaded": Sampling(6, 15),
    "sampled": Sampling(6, inf),
    "topics": Sampling(10, 10),
}
_NEARLY_AS_GOOD = 0.4
"""A thread is right if it fits the message at least this well, as a share of the best one's fit."""


@dataclass
class Lesson:
    """Stands in for the network while a log is threaded. It notes each choice, and changes nothing."""

    log: LabelledLog
    sampling: Sampling
    examples: list[Example] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._threads, sizes = self.log.threads_with_parents(), Counter[str]()
        self._depths = {}
        for id_, thread in self.log.threads.items():
            sizes[thread] += 1
            self._depths[id_] = sizes[thread]

    def probabilities(self, choices: Choices) -> Floats:
        entries, pools, samples = choices.window.entries, choices.pools, self.log.samples
        row = choices.rows[pools[0, 0].argmax()]
        own = entries[row].message.id
        # A sample may begin in the middle of a conversation.
        if own in self._depths and samples.get(own) == samples.get(entries[max(row - 2, 0)].message.id):
            same = np.array(
                [self._threads.get(entries[at].message.id) == self._threads[own] for at in choices.rows]
            )
            shared, earlier = pools[1:, 0] @ same, pools[1:, 0].sum(1)
            fits = shared * (shared / np.maximum(earlier, 1) + pools[1:, 3] @ same)
            right = (fits >= _NEARLY_AS_GOOD * fits.max()) & (shared > 0)
            self.examples.append(Example.of(choices, [not right.any(), *right]))
            self.depths.append(self._depths[own])
        return np.array([choice == choices.current for choice in range(len(pools))], np.float32)


def prepare_lessons(corpora: Corpora, model: Model, track: Track) -> list[Lesson]:
    lessons = [
        Lesson(log, sampling) for name, sampling in _SAMPLINGS.items() for log in getattr(corpora, name)
    ]
    for lesson in track(lessons, "Threading for the second pass"):
        list(thread_log(replace(model, hindsight=lesson), lesson.log.trimmed(HISTORY // 2).messages))
    return lessons


def fitted(lessons: Sequence[Lesson], seed: int, track: Track) -> HindsightNetwork:
    seed_torch(seed)
    order = training_order([(np.array(each.depths), each.sampling) for each in lessons], seed)
    return fit([example for each in lessons for example in each.examples], order, track).served()
