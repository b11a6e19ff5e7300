"""What the summary's networks are trained to minimise on a batch of threads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from models.research.labels.summaries import Labels
from models.research.training.summary_network import BertEncoder, Tagger
from models.summary.features import TitleWords, message_features, pair_features, thread_passages
from models.summary.network import Role, TitleTag
from models.summary.tokens import TokenisedMessage
from models.summary.values import Category, PassageRole, State

_CHUNK_TOKENS = {"cpu": 640, "cuda": 2560}
"""Messages of like length are encoded together, so that little is spent on padding."""
_TITLE_WEIGHT, _POSTED_WEIGHT = 0.3, 0.08
_PASSAGE_WEIGHTS = dict(zip(PassageRole, (1.0, 1.0, 0.3, 0.6), strict=True))
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Example:
    thread: Sequence[TokenisedMessage]
    labels: Labels | None
    weight: float = 1.0
    title: TitleWords | None = None
    """None where the example teaches no title."""
    posted_title: str = ""
    teaches_passages: bool = False


def encode(encoder: BertEncoder, texts: Sequence[tuple[int, ...]]) -> dict[tuple[int, ...], Tensor]:
    """The token vectors of each distinct text."""
    waiting = sorted(set(texts), key=lambda tokens: (len(tokens), tokens))
    vectors, device = {}, next(encoder.parameters()).device
    while waiting:
        chunk = waiting[-max(1, _CHUNK_TOKENS[device.type] // len(waiting[-1])) :]
        del waiting[-len(chunk) :]
        tokens = pad_sequence([torch.tensor(each) for each in chunk], batch_first=True, padding_value=-1)
        encoded = encoder(tokens.clamp(min=0).to(device), (tokens < 0).to(device)).cpu().float()
        vectors.update({each: row[: len(each)] for each, row in zip(chunk, encoded.unbind(), strict=True)})
    return vectors


def batch_loss(encoder: BertEncoder, tagger: Tagger, batch: Sequence[Example]) -> Tensor:
    """The sum over the batch."""
    vectors = encode(encoder, [each.tokens for example in batch for each in example.thread])
    means = {tokens: each.mean(0) for tokens, each in vectors.items()}
    lengths = [len(example.thread) for example in batch]
    longest = max(lengths)
    pairs = [
        np.pad(pair_features(example.thread), [(0, longest - length), (0, longest - length), (0, 0)])
        for example, length in zip(batch, lengths, strict=True)
    ]
    categories, roles, context = tagger.tag_threads(
        pad_sequence(
            [torch.stack([means[each.tokens] for each in example.thread]) for example in batch], True
        ),
        pad_sequence([torch.from_numpy(message_features(example.thread)) for example in batch], True),
        torch.from_numpy(np.stack(pairs)),
        torch.tensor(lengths),
    )
    total = torch.zeros(())
    for example, its_categories, its_roles, its_context in zip(
        batch, categories, roles, context, strict=True
    ):
        if example.labels:
            ids = [each.message.id for each in example.thread]
            loss = _thread_loss(its_categories, its_roles[: len(ids)], ids, example.labels)
            total = total + example.weight * loss
        if title := example.title:
            tokens = torch.cat([vectors[each.tokens] for each in example.thread[: title.messages[-1] + 1]])
            tags = tagger.tag_words(
                tokens[title.tokens].mean(1), torch.from_numpy(title.features), its_context[title.messages]
            )
            total = total + _title_loss(tags, title, example)
    if taught := [pair for pair in zip(batch, context, strict=True) if pair[0].teaches_passages]:
        total = total + _passage_loss(tagger, taught, vectors)
    return total


def _passage_loss(
    tagger: Tagger, taught: Sequence[tuple[Example, Tensor]], vectors: Mapping[tuple[int, ...], Tensor]
) -> Tensor:
    found = [thread_passages(example.thread) for example, _ in taught]
    inputs = []
    for (example, context), passages in zip(taught, found, strict=True):
        tokens = torch.cat([vectors[each.tokens] for each in example.thread])
        starts, ends = torch.from_numpy(passages.tokens).T[..., None]
        inside = (starts <= torch.arange(len(tokens))) & (torch.arange(len(tokens)) < ends)
        means = inside.float() @ tokens / (ends - starts).clamp(min=1)
        opening = vectors[example.thread[0].tokens].mean(0, keepdim=True)
        inputs.append((means, opening, torch.from_numpy(passages.features), context[passages.messages]))
    means, opening, features, context = (pad_sequence(list(each), True) for each in zip(*inputs, strict=True))
    scores = tagger.tag_passages(
        means, opening, features, context, torch.tensor([len(each[0]) for each in inputs])
    )
    total = torch.zeros(())
    for (example, _), passages, its_scores in zip(taught, found, scores, strict=True):
        ids = [example.thread[position].message.id for position in passages.messages]
        for role, phrases in example.labels.phrases.items() if example.labels else ():
            # A passage shows a phrase if it holds about half of it or more.
            shows = torch.tensor(
                [
                    [
                        id_ == each.message
                        and 2.2 * (min(end, each.end) - max(start, each.start)) > each.end - each.start
                        for id_, (start, end, _) in zip(ids, passages.spans, strict=True)
                    ]
                    for each in phrases
                ]
            )
            right, own = shows.any(0), its_scores[: len(ids), role]
            each_of = functional.binary_cross_entropy_with_logits(own, right.float(), reduction="sum")
            loss = 0.7 * _one_of(own, right) + 0.4 * _one_of(own, shows[0]) + each_of / len(ids) ** 0.5
            total = total + _PASSAGE_WEIGHTS[role] * loss
    return total


def _thread_loss(categories: Tensor, roles: Tensor, ids: Sequence[str], labels: Labels) -> Tensor:
    def marks(right: Sequence[str]) -> Tensor:
        return torch.tensor([each in right for each in ids])

    def one_of(role: Role, right: Sequence[str]) -> Tensor:
        return _one_of(roles[:, role], marks(right))

    def each_of(role: Role, right: Sequence[str]) -> Tensor:
        """A long thread counts for more than a short one, but not in proportion."""
        losses = functional.binary_cross_entropy_with_logits(
            roles[:, role], marks(right).float(), reduction="none"
        )
        result: Tensor = losses.sum() / len(ids) ** 0.5
        return result

    fits = [labels.fits(each) for each in Category]
    same_state = [each.state is labels.state or labels.fits(each) for each in Category]
    loss = (_one_of(categories, torch.tensor(fits)) + _one_of(categories, torch.tensor(same_state))) / 2
    loss = loss * (0.6 if labels.unsure else 1) + each_of(Role.ANSWER, labels.answer)
    loss = loss + 0.5 * one_of(Role.QUESTION, labels.question)
    loss = loss + 0.7 * one_of(Role.BEST_ANSWER, labels.answer)
    loss = loss + 0.3 * one_of(Role.BEST_ANSWER, labels.answer[:1])
    # The labels of sentences count a discussion's ending among its points.
    if (labels.category or labels.state is State.RESOLVED) and PassageRole.POINT not in labels.phrases:
        loss = loss + 0.7 * each_of(Role.OUTCOME, labels.outcome)
    if labels.category is Category.DISCUSSION:
        loss = loss + 0.5 * each_of(Role.POINT, labels.points)
    if labels.category is Category.ANNOUNCEMENT:
        loss = loss + 0.5 * one_of(Role.STATEMENT, labels.points)
    return loss


def _one_of(scores: Tensor, right: Tensor) -> Tensor:
    """The negative log of the chance that a softmax picks a right one. Zero if none is right."""
    return scores.logsumexp(0) - scores[right].logsumexp(0) if right.any() else torch.zeros(())


def _title_loss(tags: Tensor, title: TitleWords, example: Example) -> Tensor:
    loss = torch.zeros(())
    if example.labels and (span := example.labels.title):
        inside = [
            number
            for number, (word, position) in enumerate(zip(title.words, title.messages, strict=True))
            if example.thread[position].message.id == span.message
            and word.start < span.end
            and span.start < word.end
        ]
        if inside:
            first, last = torch.from_numpy(title.spans).T
            sums = functional.pad(tags[:, TitleTag.INSIDE].cumsum(0), (1, 0))
            scores = tags[first, TitleTag.FIRST] + sums[last + 1] - sums[first] + tags[last, TitleTag.LAST]
            loss = _TITLE_WEIGHT * _one_of(scores, (first == inside[0]) & (last == inside[-1]))
    if posted := set(_WORD.findall(example.posted_title.lower())):
        terms = [_WORD.findall(word.text.lower()) for word in title.words]
        shares = torch.tensor([sum(term in posted for term in each) / max(len(each), 1) for each in terms])
        # A word of a short title adds more to the overlap than a word of a long one.
        worth = torch.tensor(11 / (len(posted) + 6))
        loss = loss + _POSTED_WEIGHT * functional.binary_cross_entropy_with_logits(
            tags[:, TitleTag.POSTED], shares, reduction="sum", pos_weight=worth
        )
    return loss
