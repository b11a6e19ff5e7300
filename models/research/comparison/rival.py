"""What the five rival models share: each scores a message's candidates, and the best one is its parent."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from models.link.encoder import Encoder
from models.message import Message
from models.research.comparison.features import Line, basics, lines_of
from models.research.evaluation.scores import Decision
from models.research.training.link_examples import Truth

IMPOSSIBLE = -1e4
ABSENT = -1
"""The thread of a candidate that only pads a short list."""


class Schedule(NamedTuple):
    epochs: float
    rate: float
    batch: int
    run: int = 1
    """So many neighbours go into a batch together, since they share most of their candidates."""


class Batch(NamedTuple):
    """Some messages in the order of their logs, and examples that point into them.

    `pieces` and `threads` are by message, the rest by example. Short lists are padded in front.
    """

    pieces: Tensor
    threads: Tensor
    candidates: Tensor
    features: Tensor
    truths: Tensor

    def part(self, chosen: Tensor) -> "Batch":
        messages, candidates = torch.unique(self.candidates[chosen], return_inverse=True)
        features, truths = self.features[chosen].float(), self.truths[chosen]
        return Batch(self.pieces[messages], self.threads[messages], candidates, features, truths)


class Choice(NamedTuple):
    """By example, and but for `own` by candidate. The last candidate is the message itself."""

    own: Tensor
    candidates: Tensor
    features: Tensor
    threads: Tensor


class Rival(nn.Module, ABC):
    reach: ClassVar[int]
    """How many earlier messages are candidates."""
    training_schedule: ClassVar[Schedule]
    retraining_schedule: ClassVar[Schedule]
    fine_tuned: ClassVar[bool] = True
    """Whether retraining goes on from the original weights."""
    features = staticmethod(basics)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.feature_count = len(self.features(list(lines_of([Message("", 0, "", "")], encoder)))[0])

    def pieces(self, text: str) -> list[int]:
        """A text's word pieces, cut or padded with zeros to the model's one length."""
        return []

    def encode(self, pieces: Tensor) -> Tensor:
        """All that can be worked out from each message alone."""
        return pieces

    def remember(self, code: Tensor, parent: Tensor | None) -> Tensor:
        """What later messages see of one that has been placed."""
        return code

    @abstractmethod
    def score(self, choice: Choice) -> Tensor: ...

    def choice(self, batch: Batch) -> Choice:
        codes = self.encode(batch.pieces)
        threads = batch.threads[batch.candidates].masked_fill(batch.truths == Truth.UNKNOWN, ABSENT)
        candidates = gathered(codes, batch.candidates)
        return Choice(candidates[:, -1], candidates, batch.features, threads)

    def loss(self, batch: Batch) -> Tensor:
        return link_loss(self.score(self.choice(batch)), batch.truths)

    def thread(self, messages: Iterable[Message]) -> Iterator[Decision]:
        """Places each message as it comes, from the earlier ones alone."""
        lines: deque[Line] = deque(maxlen=self.reach + 1)
        codes: deque[Tensor] = deque(maxlen=self.reach)
        threads: deque[int] = deque(maxlen=self.reach)
        for position, line in enumerate(lines_of(messages, self.encoder)):
            lines.append(line)
            with torch.inference_mode():
                own = self.encode(torch.tensor([self.pieces(line.body)], dtype=torch.int64))
                candidates = torch.cat([*codes, own])[None]
                features = torch.tensor([self.features(list(lines))], dtype=torch.float32)
                choice = Choice(own, candidates, features, torch.tensor([[*threads, position]]))
                best = int(self.score(choice).argmax())
                starts = best == len(codes)
                codes.append(self.remember(own, None if starts else codes[best]))
            threads.append(position if starts else threads[best])
            yield Decision(threads[-1], None if starts else lines[best].message.id)


class Head(nn.Module):
    """Weighs what a model made of a pair's text together with the pair's features."""

    def __init__(self, text_width: int, feature_count: int, outputs: int = 1) -> None:
        super().__init__()
        self.text = nn.Linear(text_width, 64, bias=False)
        self.features = nn.Linear(feature_count, 64)
        self.layers = nn.Sequential(nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, text: Tensor, features: Tensor) -> Tensor:
        scores: Tensor = self.layers(self.text(text) + self.features(features))
        return scores.squeeze(-1).float()


def gathered(codes: Tensor, rows: Tensor) -> Tensor:
    """`codes[rows]`, with a far quicker gradient."""
    return codes.index_select(0, rows.flatten()).reshape(*rows.shape, *codes.shape[1:])


def log_loss(scores: Tensor, right: Tensor, known: Tensor) -> Tensor:
    everything, wanted = (scores.masked_fill(~kept, IMPOSSIBLE).logsumexp(1) for kept in (known, right))
    return (everything - wanted).mean()


def link_loss(scores: Tensor, truths: Tensor) -> Tensor:
    """Where no parent is labelled or in reach, it is the latest message of the true thread."""
    parents, same = truths == Truth.PARENT, truths == Truth.SAME_THREAD
    latest = same & (same.cumsum(1) == same.sum(1, keepdim=True))
    right = torch.where(parents.any(1, keepdim=True), parents, latest)
    return log_loss(scores, right, truths != Truth.UNKNOWN)
