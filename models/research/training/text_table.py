"""Fits the static table of WordPiece vectors to a sentence transformer's vectors of chat messages."""

import random
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn import functional
from transformers import AutoModel, logging

from models.link.encoder import shortened, words_of
from models.model import TEXT_FILE, TOKENIZER_FILE
from models.research.progress import Track
from models.research.training.optimising import seed_torch
from models.research.training.summary_network import PRETRAINED, plain_tokenizer

_WIDTH = 128
_TAUGHT = 50_000
_LONGEST = 96
_EPOCHS = 4
_BATCH = 500


def fit_text_table(texts: Sequence[str], out: Path, seed: int, track: Track) -> None:
    """Write the tokenizer and the table into `out`."""
    seed_torch(seed)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call,unused-ignore]
    tokenizer = plain_tokenizer(PRETRAINED)
    pieces_of = cache(lambda word: tokenizer.encode(word, add_special_tokens=False).ids)
    messages = [[piece for word in words_of(shortened(text)) for piece in pieces_of(word)] for text in texts]
    messages = [pieces for pieces in messages if pieces]
    size = tokenizer.get_vocab_size()
    counts = np.bincount([piece for pieces in messages for piece in set(pieces)], minlength=size)
    rarities = np.log(len(messages) / (counts + 1)).astype(np.float32)

    worthwhile = [pieces[:_LONGEST] for pieces in messages if len(pieces) > 3]
    taught = random.Random(seed).sample(worthwhile, min(_TAUGHT, len(worthwhile)))
    # An empty text has only the two tokens that open and close every text.
    ends = tokenizer.encode("").ids
    vectors = _teach([[piece] for piece in range(size)] + taught, ends, track)
    alone, targets = (part - part.mean(0) for part in (vectors[:size], vectors[size:]))
    # Axes that suit the whole vocabulary as well as our chat, since other rooms talk of other things.
    both = torch.cat([alone, targets])
    axes = torch.linalg.eigh(both.T @ both).eigenvectors[:, -_WIDTH:]
    start = functional.normalize(alone @ axes) * torch.from_numpy(rarities).clamp(max=9)[:, None] / 9
    table = _imitate(start, taught, functional.normalize(targets @ axes), track).numpy()

    scales = np.abs(table).max(1) / 127
    arrays = {
        "table": np.round(table / scales[:, None]).astype(np.int8),
        "scales": scales,
        "rarities": rarities,
    }
    save_file(arrays, out / TEXT_FILE)
    tokenizer.save(str(out / TOKENIZER_FILE), pretty=False)


@torch.no_grad()
def _teach(messages: list[list[int]], ends: list[int], track: Track) -> torch.Tensor:
    """The teacher's unit vector for each message."""
    teacher = AutoModel.from_pretrained(PRETRAINED).eval()
    by_length: dict[int, list[int]] = {}
    for place, pieces in enumerate(messages):
        by_length.setdefault(len(pieces), []).append(place)
    batches = [same[at : at + 64] for same in by_length.values() for at in range(0, len(same), 64)]
    vectors = torch.zeros(len(messages), teacher.config.hidden_size)
    for batch in track(batches, "Reading chat with the sentence transformer"):
        pieces_in = torch.tensor([[ends[0], *messages[place], ends[1]] for place in batch])
        vectors[batch] = functional.normalize(teacher(pieces_in).last_hidden_state.mean(1))
    return vectors


def _imitate(
    start: torch.Tensor, messages: list[list[int]], targets: torch.Tensor, track: Track
) -> torch.Tensor:
    table = torch.nn.EmbeddingBag(len(start), _WIDTH, mode="sum", sparse=True, _weight=start)
    optimiser: torch.optim.Optimizer = torch.optim.SparseAdam(table.parameters(), lr=0.004)
    batches = [batch for _ in range(_EPOCHS) for batch in torch.split(torch.randperm(len(messages)), _BATCH)]
    for batch in track(batches, "Fitting word vectors"):
        chosen = [messages[place] for place in batch.tolist()]
        offsets = torch.tensor([0, *map(len, chosen[:-1])]).cumsum(0)
        sums = table(torch.tensor([piece for pieces in chosen for piece in pieces]), offsets)
        optimiser.zero_grad()
        torch.autograd.backward(-functional.cosine_similarity(sums, targets[batch]).mean())
        optimiser.step()
    return table.weight.detach()
