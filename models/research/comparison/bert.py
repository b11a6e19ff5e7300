"""BERT (Li et al. 2020): a pretrained encoder reads each pair together, and an LSTM runs over the pairs."""

import torch
from torch import Tensor, nn
from transformers import AutoTokenizer, BertModel, logging

from models.errors import UnbraidError
from models.link.encoder import Encoder
from models.research.comparison.rival import ABSENT, Choice, Head, Rival, Schedule

_PIECES = 15
_WIDTH = 64


class Bert(Rival):
    reach = 15
    training_schedule = Schedule(epochs=0.5, rate=5e-3, batch=16)
    retraining_schedule = Schedule(epochs=1, rate=2e-3, batch=16)

    def __init__(self, encoder: Encoder, pretrained: str) -> None:
        super().__init__(encoder)
        logging.disable_progress_bar()  # type: ignore[no-untyped-call,unused-ignore]
        logging.set_verbosity_error()  # type: ignore[no-untyped-call,unused-ignore]
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(pretrained)
            # Each message is seen about once, so dropout would only cost time.
            self.pretrained = BertModel.from_pretrained(
                pretrained, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, add_pooling_layer=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UnbraidError(f"Cannot load the BERT {pretrained}: {cause}") from error
        if self.tokenizer.pad_token_id != 0 or self.pretrained.config.model_type != "bert":
            raise UnbraidError(f"{pretrained} is not a BERT. Name one that is.")
        self.pretrained.embeddings.word_embeddings.requires_grad_(False)
        width = self.pretrained.config.hidden_size
        self.context = nn.LSTM(width, _WIDTH // 2, batch_first=True, bidirectional=True)
        self.head = Head(width + _WIDTH, self.feature_count)

    def pieces(self, text: str) -> list[int]:
        pieces: list[int] = self.tokenizer.encode(text[: 20 * _PIECES], add_special_tokens=False)
        return (pieces + [0] * _PIECES)[:_PIECES]

    def score(self, choice: Choice) -> Tensor:
        others = choice.candidates.flatten(0, 1)
        own = choice.own.repeat_interleave(choice.candidates.shape[1], 0)
        start, end = (
            others.new_full((len(others), 1), piece)
            for piece in (self.tokenizer.cls_token_id, self.tokenizer.sep_token_id)
        )
        pairs = torch.cat((start, others, end, own, end), 1)
        present = pairs != 0
        states = self.pretrained(
            pairs,
            attention_mask=present,
            token_type_ids=(torch.arange(pairs.shape[1]) > _PIECES + 1).long().expand_as(pairs),
            # The padding between the two texts takes up no positions.
            position_ids=present.cumsum(1) - 1,
        ).last_hidden_state
        matches = states[:, 0].unflatten(0, choice.threads.shape) * (choice.threads != ABSENT)[..., None]
        return self.head.forward(torch.cat((matches, self.context(matches)[0]), -1), choice.features)
