"""Fine-tunes the summary's encoder together with its tagger, and writes both as ONNX files."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers import logging

from models.message import Message
from models.research.labels.summaries import LabelledThread
from models.research.progress import Track, silently
from models.research.training.optimising import seed_torch
from models.research.training.summary_calibration import calibrate
from models.research.training.summary_losses import Example, batch_loss
from models.research.training.summary_network import (
    PRETRAINED,
    BertEncoder,
    Tagger,
    export_encoder,
    export_tagger,
    plain_tokenizer,
)
from models.research.training.summary_variants import (
    earlier_stage,
    other_alphabet,
    other_ending,
    other_language,
)
from models.summary.features import message_features, pair_features, thread_passages, title_words
from models.summary.network import ENCODER_FILE, TAGGER_FILE, TAGGER_INPUTS
from models.summary.tokens import tokenise_thread

_VARIANT_WEIGHT = 0.4
_OTHER_ENDING_SHARE, _OTHER_ALPHABET_SHARE = 0.6, 0.05
_PARTIAL_LABELS_WEIGHT = 0.6
_TITLE_ONLY_MESSAGES = 2
"""Of a thread that has only its poster's title, so few are encoded."""
_WARM_UP = 0.05
_PLACEHOLDERS = {"[<-CODE->]": "\n```\ncode\n```\n", "[<-LINK->]": "https://example.org", "[<-ISSUE->]": "#1"}
"""The Gitter corpus has these in place of what people wrote."""


@dataclass(frozen=True)
class SummarySettings:
    base: str = PRETRAINED
    """A BERT model, by its name on the Hugging Face hub or its folder."""
    epochs: int = 3
    batch: int = 16
    encoder_rate: float = 1.5e-4
    layer_decay: float = 0.85
    """Each layer learns at this share of the rate of the one above it."""
    frozen_layers: int = 0
    tagger_rate: float = 1e-3


class Networks(NamedTuple):
    tokenizer: Tokenizer
    encoder: BertEncoder
    tagger: Tagger

    def export(self, out: Path) -> None:
        export_encoder(self.encoder, self.tokenizer, out / ENCODER_FILE)
        export_tagger(self.tagger, _sample_inputs(self.tokenizer, self.encoder.width), out / TAGGER_FILE)


def train_summaries(
    threads: Sequence[LabelledThread],
    held_out: Sequence[LabelledThread],
    out: Path,
    seed: int,
    track: Track = silently,
    settings: SummarySettings | None = None,
) -> None:
    """Write the summary's files into `out`. The threads that are held out serve for calibration."""
    trained_networks(threads, settings or SummarySettings(), seed, track).export(out)
    calibrate(out, held_out, track)


def _untrained_networks(base: str, seed: int) -> Networks:
    seed_torch(seed)
    logging.disable_progress_bar()  # type: ignore[no-untyped-call,unused-ignore]
    tokenizer, encoder = plain_tokenizer(base), BertEncoder(base)
    sizes = dict(zip(TAGGER_INPUTS, _sample_inputs(tokenizer, encoder.width), strict=True))
    names = "features", "pairs", "word_features", "passage_features"
    tagger = Tagger(encoder.width, *(sizes[name].shape[-1] for name in names))
    return Networks(tokenizer, encoder, tagger)


def _sample_inputs(tokenizer: Tokenizer, width: int) -> list[Tensor]:
    """What the tagger is given for a small thread, which tells the size of each input."""
    thread = tokenise_thread([Message(name, 0, name, "two words") for name in "abc"], tokenizer)
    title, passages = title_words(thread), thread_passages(thread)
    return [
        torch.zeros(len(thread), width),
        torch.from_numpy(message_features(thread)),
        torch.from_numpy(pair_features(thread)),
        torch.zeros(len(title.words), width),
        torch.from_numpy(title.features),
        torch.from_numpy(title.messages),
        torch.zeros(len(passages.spans), width),
        torch.from_numpy(passages.features),
        torch.from_numpy(passages.messages),
    ]


def trained_networks(
    threads: Sequence[LabelledThread], settings: SummarySettings, seed: int, track: Track = silently
) -> Networks:
    tokenizer, encoder, tagger = networks = _untrained_networks(settings.base, seed)
    random = Random(seed)
    threads = [_without_placeholders(thread) for thread in threads]

    # Only the encoder is large enough to gain from a GPU.
    encoder.requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
    groups = [{"params": list(tagger.parameters()), "lr": settings.tagger_rate}]
    for depth, layer in enumerate(reversed(encoder.layers[settings.frozen_layers :])):
        rate = settings.encoder_rate * settings.layer_decay**depth
        groups.append({"params": list(layer.requires_grad_().parameters()), "lr": rate})
    optimiser = torch.optim.AdamW(groups, weight_decay=0.05, fused=True)
    rates = [group["lr"] for group in optimiser.param_groups]
    # The passes run on a copy in bfloat16, which is several times as fast. Updates keep full precision.
    fast = copy.deepcopy(encoder).bfloat16()
    twins = [
        pair for pair in zip(encoder.parameters(), fast.parameters(), strict=True) if pair[0].requires_grad
    ]

    for epoch in range(settings.epochs):
        shown = random.sample(threads, len(threads))
        for start in track(range(0, len(shown), settings.batch), f"Summaries, epoch {epoch + 1}"):
            batch = [
                example
                for thread in shown[start : start + settings.batch]
                for example in _examples(thread, tokenizer, random)
                if example.thread
            ]
            if not batch:
                continue
            (batch_loss(fast, tagger, batch) / settings.batch).backward()  # type: ignore[no-untyped-call]
            for exact, rounded in twins:
                exact.grad, rounded.grad = None if rounded.grad is None else rounded.grad.float(), None
            torch.nn.utils.clip_grad_norm_([*encoder.parameters(), *tagger.parameters()], 2.0)
            done = (epoch + (start + settings.batch / 2) / (len(shown) + settings.batch)) / settings.epochs
            for group, rate in zip(optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
            optimiser.step()
            optimiser.zero_grad()
            for exact, rounded in twins:
                rounded.data.copy_(exact.data)
    encoder.cpu()
    tagger.eval()
    return networks


def _examples(thread: LabelledThread, tokenizer: Tokenizer, random: Random) -> Iterator[Example]:
    """The thread and its variants. They share most messages, which a batch encodes only once."""
    if thread.labellings and random.random() < _OTHER_ALPHABET_SHARE:
        thread = other_alphabet(thread, random)
    elif thread.labellings and random.random() < _OTHER_ALPHABET_SHARE:
        thread = other_language(random)
    whole = tokenise_thread(thread.messages, tokenizer)
    if not whole:
        return
    if not thread.labellings:
        start = whole[:_TITLE_ONLY_MESSAGES]
        yield Example(start, None, 1, title_words(whole, len(start)), thread.posted_title)
        return
    labels = thread.labellings[0]
    weight = 1 if labels.category else _PARTIAL_LABELS_WEIGHT
    title = title_words(whole) if labels.title or thread.posted_title else None
    yield Example(whole, labels, weight, title, thread.posted_title, bool(labels.phrases))
    if stage := earlier_stage(thread, random):
        ids = {message.id for message in stage.messages}
        start = [each for each in whole if each.message.id in ids]
        yield Example(start, stage.labellings[0], weight * _VARIANT_WEIGHT)
    if random.random() < _OTHER_ENDING_SHARE and (ending := other_ending(thread, random)):
        yield Example(
            tokenise_thread(ending.messages, tokenizer), ending.labellings[0], weight * _VARIANT_WEIGHT
        )


def _without_placeholders(thread: LabelledThread) -> LabelledThread:
    def restored(message: Message) -> Message:
        text = message.text
        for placeholder, stand_in in _PLACEHOLDERS.items():
            text = text.replace(placeholder, stand_in)
        return replace(message, text=text)

    return replace(thread, messages=[restored(message) for message in thread.messages])
