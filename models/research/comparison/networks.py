"""The rivals that need no pretrained transformer: FF, and BiLSTM, E2E and PtrNet, which read by LSTM."""

from functools import cache

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from models.link.encoder import Encoder, words_of
from models.model import SHIPPED, TEXT_FILE
from models.research.comparison.features import handcrafted, with_mention_memory
from models.research.comparison.rival import (
    ABSENT,
    IMPOSSIBLE,
    Batch,
    Choice,
    Head,
    Rival,
    Schedule,
    gathered,
    link_loss,
    log_loss,
)
from models.research.training.link_examples import Truth

_PIECES = 24
_WIDTH, _FF_WIDTH = 64, 256
_NOISE = 0.05
"""The share of messages that E2E's training puts in the wrong session, as in Jiang et al., §3.1."""


class FeedForward(Rival):
    """FF (Kummerfeld et al. 2019): handcrafted features through two softsign layers."""

    reach = 49
    training_schedule = Schedule(epochs=3, rate=5e-3, batch=64)
    retraining_schedule = Schedule(epochs=8, rate=5e-3, batch=64)
    # Jiang et al., §3.3: FF alone is trained on the new data directly.
    fine_tuned = False
    features = staticmethod(handcrafted)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.layers = nn.Sequential(
            nn.Linear(self.feature_count, _FF_WIDTH),
            nn.Softsign(),
            nn.Linear(_FF_WIDTH, _FF_WIDTH),
            nn.Softsign(),
            nn.Linear(_FF_WIDTH, 1),
        )

    def score(self, choice: Choice) -> Tensor:
        scores: Tensor = self.layers(choice.features)
        return scores.squeeze(-1).float()


@cache
def _word_vectors() -> Tensor:
    """The product's table stands in for GloVe. It was fitted to chat, but to no labels."""
    table = load_file(SHIPPED / TEXT_FILE)["table"].float()
    table[0] = 0
    return functional.normalize(table) * 4


class _Recurrent(Rival):
    retraining_schedule = Schedule(epochs=3, rate=2e-3, batch=64, run=32)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.words = nn.LSTM(encoder.width, _WIDTH // 2, batch_first=True, bidirectional=True)

    def pieces(self, text: str) -> list[int]:
        pieces = [piece for word in words_of(text)[:_PIECES] for piece in self.encoder.word(word).pieces]
        return (pieces + [0] * _PIECES)[:_PIECES]

    def read(self, pieces: Tensor) -> Tensor:
        """A state for each piece, and zeros for the padding."""
        states: Tensor = self.words(functional.embedding(pieces, _word_vectors()))[0]
        return states * (pieces != 0)[..., None]

    def encode(self, pieces: Tensor) -> Tensor:
        return self.read(pieces).amax(1)


def _side_by_side(choice: Choice) -> Tensor:
    own = choice.own[:, None].expand_as(choice.candidates)
    return torch.cat((own, choice.candidates, own * choice.candidates), -1)


class BiLstm(_Recurrent):
    """Mehri and Carenini 2017: two messages are encoded apart, and a classifier tells if one is a reply."""

    reach = 31
    training_schedule = Schedule(epochs=4, rate=8e-3, batch=128, run=32)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.head = Head(3 * _WIDTH, self.feature_count)

    def score(self, choice: Choice) -> Tensor:
        return self.head.forward(_side_by_side(choice), choice.features)


class SessionState(_Recurrent):
    """E2E (Liu et al. 2020): a message joins a session, whose state it then updates, or opens one.

    A session's state is kept with its latest message, which stands for it among the candidates.
    """

    reach = 31
    training_schedule = Schedule(epochs=3, rate=8e-3, batch=128, run=64)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.sessions = nn.GRU(_WIDTH, _WIDTH, batch_first=True)
        self.head = Head(3 * _WIDTH, 2 * self.feature_count)

    def remember(self, code: Tensor, parent: Tensor | None) -> Tensor:
        state: Tensor = self.sessions(code[None], None if parent is None else parent[None])[1]
        return state[0]

    def score(self, choice: Choice) -> Tensor:
        together = choice.threads[:, :, None] == choice.threads[:, None]
        # No feature is negative, so this is the most that any message of the session has of each.
        anywhere = (together[..., None] * choice.features[:, None]).amax(2)
        scores = self.head.forward(_side_by_side(choice), torch.cat((choice.features, anywhere), -1))
        return scores.masked_fill(together.triu(1).any(2), IMPOSSIBLE)

    def choice(self, batch: Batch) -> Choice:
        sessions = batch.threads
        if self.training:
            sessions = torch.where(torch.rand(len(sessions)) < _NOISE, sessions.roll(1), sessions)
        codes = self.encode(batch.pieces)
        own = gathered(codes, batch.candidates[:, -1])
        earlier = gathered(self._states(codes, sessions), batch.candidates[:, :-1])
        threads = sessions[batch.candidates].masked_fill(batch.truths == Truth.UNKNOWN, ABSENT)
        threads[:, -1] = sessions.max() + 1
        return Choice(own, torch.cat((earlier, own[:, None]), 1), batch.features, threads)

    def loss(self, batch: Batch) -> Tensor:
        choice = self.choice(batch)
        right = choice.threads == batch.threads[batch.candidates[:, -1:]]
        right[:, -1] = ~right.any(1)
        return log_loss(self.score(choice), right, choice.threads != ABSENT)

    def _states(self, codes: Tensor, sessions: Tensor) -> Tensor:
        """The state of each message's session once it has joined: `remember` for many at a time."""
        row = torch.unique(sessions, return_inverse=True)[1]
        turn = (row[:, None] == row).tril(-1).sum(1)
        by_session = codes.new_zeros(int(row.max()) + 1, int(turn.max()) + 1, _WIDTH)
        by_session[row, turn] = codes
        lengths = torch.bincount(row)
        packed = nn.utils.rnn.pack_padded_sequence(by_session, lengths, True, enforce_sorted=False)
        states = nn.utils.rnn.pad_packed_sequence(self.sessions(packed)[0], batch_first=True)[0]
        return states[row, turn].to(codes.dtype)


class Pointer(_Recurrent):
    """PtrNet (Yu and Joty 2020): attention points at the parent, by time, mentions and aligned words.

    It learns jointly to tell whether two messages are of one thread.
    """

    reach = 31
    training_schedule = Schedule(epochs=2, rate=8e-3, batch=64, run=32)
    features = staticmethod(with_mention_memory)

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self.head = Head(4 * _WIDTH, self.feature_count, outputs=2)

    def encode(self, pieces: Tensor) -> Tensor:
        return self.read(pieces)

    def score(self, choice: Choice) -> Tensor:
        return self._link_and_thread(choice)[..., 0]

    def loss(self, batch: Batch) -> Tensor:
        link, thread = self._link_and_thread(self.choice(batch)).unbind(-1)
        truths = batch.truths[:, :-1]
        same, known = (truths >= Truth.SAME_THREAD).float(), (truths != Truth.UNKNOWN).float()
        paired = functional.binary_cross_entropy_with_logits(thread[:, :-1], same, known)
        return link_loss(link, batch.truths) + paired

    def _link_and_thread(self, choice: Choice) -> Tensor:
        own, others = choice.own, choice.candidates
        mine, theirs = own[..., 0] != 0, others[..., 0] != 0
        # By example, candidate, the candidate's piece and the message's piece.
        alike = torch.unflatten(others.flatten(1, 2) @ own.mT, 1, others.shape[1:3])
        attention = (alike + IMPOSSIBLE * ~theirs[..., None]).softmax(2)
        aligned = attention.mT @ others
        my_length, their_length = mine.sum(1).clamp(min=1)[:, None, None], theirs.sum(2).clamp(min=1)
        shares = (mine[:, None, None] / my_length[..., None]).to(aligned.dtype)
        matched = (shares @ (aligned * own[:, None])).squeeze(2)
        differs = (shares @ (aligned - own[:, None]).abs()).squeeze(2)
        means = own.amax(1)[:, None].expand_as(matched), others.sum(2) / their_length[..., None]
        return self.head.forward(torch.cat((*means, matched, differs), -1), choice.features)
