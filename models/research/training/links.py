"""Trains the link network: which examples it sees, how often, and in how many rounds."""

import copy
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import Encoder
from models.link.network import Network
from models.negotiation.negotiator import Negotiator
from models.research.labels.threads import Corpora, LabelledLog
from models.research.progress import Track
from models.research.training.link_examples import Examples, examples_of
from models.research.training.link_network import LinkNetwork, Settings, fit
from models.research.training.optimising import seed_torch
from models.research.training.synthetic_rooms import Conversation, RoomStyle, conversations_of, synthetic_room

# How many messages of each style of synthetic room are made for each real one.
_FROM_LINKED = {RoomStyle(600): 0.6, RoomStyle(20, lively=True): 0.2}
_FROM_THREADED = {
    RoomStyle(600): 0.6,
    RoomStyle(20, lively=True): 0.2,
    RoomStyle(300, remarks=True): 0.2,
    RoomStyle(20, lively=True, remarks=True): 0.35,
}
_FROM_TOPICS = {RoomStyle(600): 0.25, RoomStyle(20, lively=True): 0.05}
_DRAFT_SETTINGS = Settings(widths=(32, 128, 64), decay=0.5)
_DRAFT_MESSAGES = 5000
"""The first network sees this many messages of each room with topics."""


class Sampling(NamedTuple):
    """How often training shows an example."""

    epochs: float
    depth: float = inf
    """A thread's later messages are shown less often: message `2 * depth` half as often, and so on.

    Most labelled messages lie deep in long threads that drift from subject to subject. At full weight
    they teach the network that no conversation ever ends.
    """


_LINKED = Sampling(16, depth=25)
_THREADED = Sampling(8, depth=4)
_SAMPLED = Sampling(12, depth=12)
_TOPICS = Sampling(10, depth=15)
_SYNTHETIC = Sampling(2.4, depth=15)


class TrainingSet(NamedTuple):
    """The examples of one log."""

    examples: Examples
    sampling: Sampling


def prepare_lessons(
    corpora: Corpora, encoder: Encoder, negotiator: Negotiator, seed: int, track: Track
) -> list[TrainingSet]:
    """A quick first network learns from rule-made threads, and then threads the logs for the real one."""
    read = cache(negotiator.read)

    def threaded(
        groups: Iterable[tuple[Sequence[LabelledLog], Sampling]], network: Network | None, stage: str
    ) -> list[TrainingSet]:
        logs = [(log, sampling) for group, sampling in groups for log in group]
        return [
            TrainingSet(examples_of(log, encoder, read, network), sampling)
            for log, sampling in track(logs, stage)
        ]

    synthetic = list(_synthetic_rooms(corpora, encoder, random.Random(seed)))
    draft = (
        (corpora.linked, Sampling(3)),
        (corpora.threaded[::2], Sampling(2, depth=12)),
        (
            [replace(log, messages=log.messages[:_DRAFT_MESSAGES]) for log in corpora.topics],
            Sampling(3, depth=12),
        ),
        (synthetic[::8], Sampling(1)),
    )
    first = fitted(threaded(draft, None, "Threading by rule"), _DRAFT_SETTINGS, seed, track).served()
    whole = (
        (corpora.linked, _LINKED),
        (corpora.threaded, _THREADED),
        (corpora.sampled, _SAMPLED),
        (corpora.topics, _TOPICS),
        (synthetic, _SYNTHETIC),
    )
    return threaded(whole, first, "Threading with a first network")


def fitted(
    sets: Sequence[TrainingSet], settings: Settings, seed: int, track: Track, start: LinkNetwork | None = None
) -> LinkNetwork:
    """A new network, or a fine-tuned copy of `start`."""
    seed_torch(seed)
    examples = Examples.joined([each.examples for each in sets])
    network = LinkNetwork(examples, settings.widths) if start is None else copy.deepcopy(start)
    fit(
        network,
        examples,
        training_order([(each.examples.depths, each.sampling) for each in sets], seed),
        settings,
        track,
    )
    return network


def training_order(sets: Sequence[tuple[NDArray[np.integer], Sampling]], seed: int) -> NDArray[np.int64]:
    """Places among the joined examples, whose depths are given. Repeats are spread evenly over the run."""
    chance = np.random.default_rng(seed)
    wanted = np.concatenate(
        [sampling.epochs * np.minimum(1, sampling.depth / depths) for depths, sampling in sets]
    )
    repeats = (wanted + chance.random(len(wanted))).astype(np.int64)
    shown = np.repeat(np.arange(len(repeats)), repeats)
    repeat = np.arange(len(shown)) - np.repeat(repeats.cumsum() - repeats, repeats)
    order: NDArray[np.int64] = shown[((repeat + chance.random(len(shown))) / repeats[shown]).argsort()]
    return order


def _synthetic_rooms(corpora: Corpora, encoder: Encoder, chance: random.Random) -> Iterator[LabelledLog]:
    def rooms(
        conversations: Sequence[Conversation], shares: Mapping[RoomStyle, float], strangers: bool = False
    ) -> Iterator[LabelledLog]:
        for style, share in shares.items():
            for _ in range(round(share * sum(map(len, conversations)) / style.size)):
                if (room := synthetic_room(conversations, style, chance, strangers)).messages:
                    yield room

    # The linked logs lie months apart, so their threads are pooled and given a common cast.
    pooled = [conversation for log in corpora.linked for conversation in conversations_of(log, encoder)]
    yield from rooms(pooled, _FROM_LINKED, strangers=True)
    for logs, shares in ((corpora.threaded, _FROM_THREADED), (corpora.topics, _FROM_TOPICS)):
        for log in logs:
            yield from rooms(conversations_of(log, encoder), shares)
