"""Turns labelled logs into training examples, by threading them as the bot would."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.link.encoder import FREQUENT, MAX_CUES, Encoder
from models.link.features import CANDIDATES, CONTEXT_NAMES, PAIR_NAMES
from models.link.linker import Link, Linker
from models.link.network import Network
from models.link.window import WINDOW, EncodedMessage, Window
from models.negotiation.cues import ScoredText
from models.research.labels.threads import LabelledLog


class Truth(IntEnum):
    """What a candidate is to a message."""

    UNKNOWN = 0
    OTHER_THREAD = 1
    SAME_THREAD = 2
    PARENT = 3


@dataclass(frozen=True)
class Examples:
    """One example for each labelled message. Short lists of candidates are padded in front."""

    pairs: NDArray[np.float16]
    context: NDArray[np.float16]
    cues: NDArray[np.int32]
    truths: NDArray[np.int8]
    messages: NDArray[np.int64]
    """For each candidate, its row in `vectors` and `openers`."""
    vectors: NDArray[np.float16]
    openers: NDArray[np.int64]
    depths: NDArray[np.int32]
    """Each message's place in its true thread, from 1."""

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        arrays: dict[str, list[Any]] = {
            f.name: [getattr(part, f.name) for part in parts] for f in fields(cls)
        }
        offsets = np.cumsum([0, *(len(part.vectors) for part in parts[:-1])])
        arrays["messages"] = [part.messages + offset for part, offset in zip(parts, offsets, strict=True)]
        return cls(**{name: np.concatenate(pieces) for name, pieces in arrays.items()})


def examples_of(
    log: LabelledLog, encoder: Encoder, read: Callable[[str], ScoredText], network: Network | None
) -> Examples:
    """Thread features come from the network's own placements, so that they hold realistic mistakes.

    Without a network, a rule of thumb places the messages.
    """
    messages = log.trimmed(WINDOW // 2).messages
    ids, limit = [message.id for message in messages], len(log.threads)
    pairs = np.zeros((limit, CANDIDATES, len(PAIR_NAMES)), np.float16)
    context = np.zeros((limit, len(CONTEXT_NAMES)), np.float16)
    cues = np.full((limit, MAX_CUES), -1, np.int32)
    truths = np.zeros((limit, CANDIDATES), np.int8)
    positions = np.zeros((limit, CANDIDATES), np.int64)
    vectors, openers = np.zeros((len(ids), encoder.width), np.float16), np.zeros(len(ids), np.int64)
    depths = np.zeros(limit, np.int32)
    sizes: Counter[str | None] = Counter()
    linker, count = Linker(encoder, network or _blank(encoder.width)), 0
    for position, message in enumerate(messages):
        incoming = linker.receive(message, read(message.text).probabilities)
        vectors[position], openers[position] = incoming.text.vector, incoming.text.ranks[0]
        sizes[log.threads.get(message.id)] += 1
        if burst := linker.burst(incoming):
            # The network is never asked about these.
            linker.append(incoming, linker.window.entries[-1].thread, burst.parent)
            continue
        features = linker.features(incoming)
        candidates = features.rows + linker.window.dropped
        if truth := truths_of(log, [ids[candidate] for candidate in candidates.tolist()]):
            filled = slice(-len(truth), None)
            pairs[count, filled], context[count] = features.pairs.T, features.context
            truths[count, filled], positions[count, filled] = truth, candidates
            cues[count, : len(features.cues)] = features.cues
            depths[count] = sizes[log.threads[message.id]]
            count += 1
        link = linker.choose(features) if network else _rule_of_thumb(linker.window, incoming)
        linker.append(incoming, position if link.thread is None else link.thread, link.parent)
    return Examples(
        pairs[:count],
        context[:count],
        cues[:count],
        truths[:count],
        positions[:count],
        vectors,
        openers,
        depths[:count],
    )


def truths_of(log: LabelledLog, candidates: list[str]) -> list[Truth] | None:
    """None where the labels do not say what is right for the message, the last of the candidates."""
    *earlier, own = candidates
    thread = log.threads.get(own)
    if thread is None:
        return None
    sample = log.samples.get(own)
    if sample is not None and (len(earlier) < 2 or log.samples.get(earlier[-2]) != sample):
        # A sample may begin in the middle of a conversation.
        return None
    parents = log.links.get(own, frozenset())
    truths = [
        Truth.PARENT
        if candidate in parents
        else Truth.SAME_THREAD
        if log.threads.get(candidate) == thread and own not in parents
        else Truth.OTHER_THREAD
        for candidate in earlier
    ]
    if Truth.PARENT not in truths and Truth.SAME_THREAD not in truths:
        return [*truths, Truth.PARENT]
    if sample is not None:
        known = (log.samples.get(candidate) == sample for candidate in earlier)
        truths = [truth if is_known else Truth.UNKNOWN for truth, is_known in zip(truths, known, strict=True)]
    return [*truths, Truth.OTHER_THREAD]


def _blank(vector_width: int) -> Network:
    """A network that knows nothing, for filling a window while something else places the messages."""
    shapes = {"text": (vector_width, 1), "openers": (FREQUENT, 1), "projections": (1, 1)}
    return Network({name: np.zeros(shape, np.float32) for name, shape in shapes.items()})


def _rule_of_thumb(window: Window, incoming: EncodedMessage) -> Link:
    """Follow the addressee, else oneself or whoever spoke last, unless it is a new question."""
    message, recent = incoming.message, window.entries[:-30:-1]
    wanted = incoming.addressees[0].sender if incoming.addressees else message.sender
    parent = next((entry for entry in recent if entry.message.sender == wanted), None)
    if not incoming.addressees and (parent is None or message.time - parent.message.time > 900):
        parent = recent[0] if recent and incoming.traits.asks < 0.5 else None
    return Link(None, None, 1) if parent is None else Link(parent.message.id, parent.thread, 1)
